/** A Redkey's PersistentVolumeClaims: their owner, their size, and the record of which data files they hold. */
import type { JsonObject } from "../../../../formats/json.ts";
import { compareQuantities } from "../../../../formats/quantity.ts";
import type { StatefulSet } from "../../../../kube/objects/kinds.ts";
import {
  dataVolume,
  ordinalOf,
  podNameLabel,
  primaryAnnotation,
  restoredLabel,
  storageAnnotation,
} from "../../api/names.ts";
import { isEphemeral } from "../../api/revision-spec.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observed } from "../../observe/observed.ts";
import type { PersistentVolumeClaim } from "../../observe/watched.ts";
import { type DataFiles, dataFilesIn } from "../../redis-conf/data-files.ts";
import { quoted } from "../../redis-conf/syntax.ts";
import { type Action, deleteAction, patchAction } from "../common/decision.ts";
import { liveConf } from "./config-map.ts";
import { pvcSizeIn } from "./stateful-set-manifest.ts";

/** The redis.conf lines that name the data files. They are on the PVCs, which outlive the revisions and the Redkey. */
const dataFilesAnnotation = "keelson.dev/data-files";

/** Turning `deletePVC` off takes effect at once, even while that edit is still queued. */
export function deletesPvcs({ redkey, spec }: Observed): boolean {
  return spec.deletePVC === true && redkey.spec?.deletePVC === true && !isEphemeral(spec);
}

/** With `deletePVC` the Redkey owns the PVCs. The StatefulSet never does, since anyone may delete or scale it. */
export function updatePvcMetadata(observed: Observed): Action[] {
  if (isEphemeral(observed.spec)) return [];
  return observed.pvcs.flatMap((pvc) => {
    const annotations = { ...dataFilesFor(pvc, observed), ...primaryFor(pvc, observed), ...restoreFor(pvc, observed) };
    const metadata = { ...ownersFor(pvc, observed), ...(Object.keys(annotations).length > 0 && { annotations }) };
    return pvc.metadata.deletionTimestamp || Object.keys(metadata).length === 0 ? [] : [patchAction(pvc, { metadata })];
  });
}

/** A Redkey takes ownership only once it has a StatefulSet. Before that, the PVCs hold someone else's data. */
function ownersFor(pvc: PersistentVolumeClaim, observed: Observed): JsonObject | undefined {
  const { apiVersion, kind, metadata } = observed.redkey;
  const owners = (pvc.metadata.ownerReferences ?? []) as unknown as JsonObject[];
  const others = owners.filter(({ uid }) => uid !== metadata.uid);
  const isOwned = others.length < owners.length;
  if (!deletesPvcs(observed)) return isOwned ? { ownerReferences: others } : undefined;
  const ours = { apiVersion, kind, name: metadata.name, uid: metadata.uid };
  return isOwned || !observed.objects.statefulSet ? undefined : { ownerReferences: [...others, ours] };
}

/** Only `appendonly` can change while a server runs, so the other recorded values are never updated. */
function dataFilesFor({ metadata }: PersistentVolumeClaim, observed: Observed): JsonObject | undefined {
  const conf = liveConf(observed);
  const isInUse = observed.reachable.some(({ ordinal }) => ordinal === ordinalOf(metadata.name));
  if (conf === undefined || !isInUse || observed.isPaused) return undefined;
  const recorded = metadata.annotations?.[dataFilesAnnotation];
  const files = { ...dataFilesIn(recorded ?? conf), appendonly: dataFilesIn(conf).appendonly };
  const lines = Object.entries(files).map(([name, value]) => `${name} ${quoted(Buffer.from(value, "latin1"))}\n`);
  return lines.join("") === recorded ? undefined : { [dataFilesAnnotation]: lines.join("") };
}

/** It outlives the Service, so that servers which start again on these volumes do not all follow a stale one. */
function primaryFor({ metadata }: PersistentVolumeClaim, observed: Observed): JsonObject | undefined {
  const recorded = metadata.annotations?.[primaryAnnotation];
  const pod = observed.objects.service?.spec?.selector?.[podNameLabel];
  const isKept = ordinalOf(metadata.name) === 0 && (observed.spec.mode === "replication" || recorded !== undefined);
  return isKept && pod !== undefined && pod !== recorded ? { [primaryAnnotation]: pod } : undefined;
}

function restoreFor({ metadata }: PersistentVolumeClaim, { redkey }: Observed): JsonObject | undefined {
  const { phase, from } = redkey.status?.restore ?? {};
  const isNew = ordinalOf(metadata.name) === 0 && metadata.annotations?.[restoredLabel] !== from;
  return phase === "Complete" && isNew ? { [restoredLabel]: from } : undefined;
}

/** Read from pod 0's PVC, since the PVC of a pod that was scaled away may be out of date. */
export function recordedDataFiles(pvcs: readonly PersistentVolumeClaim[]): DataFiles | undefined {
  const first = pvcs.find(({ metadata }) => ordinalOf(metadata.name) === 0 && !metadata.deletionTimestamp);
  const lines = first?.metadata.annotations?.[dataFilesAnnotation];
  return lines === undefined ? undefined : dataFilesIn(lines);
}

/** Call it only once the cluster is healthy, when the PVCs of removed pods hold no keys. */
export function deleteUnusedPvcs(observed: Observed): Action[] {
  const { pvcs, objects, pods } = observed;
  const size = Math.max(objects.statefulSet?.spec.replicas ?? Number.POSITIVE_INFINITY, pods.length);
  const spare = deletesPvcs(observed) ? pvcs.filter(({ metadata }) => ordinalOf(metadata.name) >= size) : [];
  return spare.flatMap((pvc) => deleteAction(pvc));
}

/** Includes the PVCs of pods that were scaled away. */
export function expandPvcs({ redkey, spec: { storage }, pvcs }: Observed): Action[] {
  return pvcs.flatMap((pvc): Action[] => {
    const { metadata, spec, status } = pvc;
    const isData = metadata.name === `${dataVolume}-${redkey.metadata.name}-${ordinalOf(metadata.name)}`;
    const isSmall = status?.phase === "Bound" && isSmaller(spec?.resources?.requests?.storage, storage);
    return storage && isData && isSmall && !metadata.deletionTimestamp ? [{ do: "expand", object: pvc, storage }] : [];
  });
}

/** `volumeClaimTemplates` is immutable, so such a StatefulSet must be recreated for new pods to get the new size. */
export function hasSmallerPvcTemplate(statefulSet: StatefulSet, { storage, override }: RevisionSpec): boolean {
  const isOverridden = (override?.statefulSet as { spec?: { volumeClaimTemplates?: unknown[] } } | undefined)?.spec
    ?.volumeClaimTemplates?.length;
  const size = statefulSet.metadata.annotations?.[storageAnnotation] ?? pvcSizeIn(statefulSet);
  return !isOverridden && isSmaller(size, storage);
}

function isSmaller(size: unknown, wanted: string | undefined): boolean {
  return size !== undefined && wanted !== undefined && (compareQuantities(String(size), wanted) ?? 0) < 0;
}
