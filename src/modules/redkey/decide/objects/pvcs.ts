/** A Redkey's PersistentVolumeClaims: whose they are, how large, and which files they hold. */
import type { JsonObject } from "../../../../formats/json.ts";
import { compareQuantities } from "../../../../formats/quantity.ts";
import type { StatefulSet } from "../../../../kube/objects/kinds.ts";
import { dataVolume, storageAnnotation } from "../../api/names.ts";
import { isEphemeral } from "../../api/revision-spec.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observed } from "../../observe/observed.ts";
import { ordinalOf } from "../../observe/pods.ts";
import type { PersistentVolumeClaim } from "../../observe/watched.ts";
import { type DataFiles, dataFilesIn } from "../../redis-conf/data-files.ts";
import { quoted } from "../../redis-conf/syntax.ts";
import { type Action, deleteAction, patchAction } from "../common/decision.ts";
import { liveConf } from "./config-map.ts";
import { pvcSizeIn } from "./stateful-set-manifest.ts";

/** It is on the claims, since they outlast both the revisions and the Redkey. Lines of redis.conf. */
const dataFilesAnnotation = "keelson.dev/data-files";

/** Turning it off counts at once, even while that edit is queued. */
export function deletesPvcs({ redkey, spec }: Observed): boolean {
  return spec.deletePVC === true && redkey.spec?.deletePVC === true && !isEphemeral(spec);
}

/** With `deletePVC` they belong to the Redkey, and not to the StatefulSet, which anyone may delete or scale. */
export function updatePvcMetadata(observed: Observed): Action[] {
  if (isEphemeral(observed.spec)) return [];
  return observed.pvcs.flatMap((pvc) => {
    const metadata = { ...ownersFor(pvc, observed), ...dataFilesFor(pvc, observed) };
    return pvc.metadata.deletionTimestamp || Object.keys(metadata).length === 0 ? [] : [patchAction(pvc, { metadata })];
  });
}

/** A Redkey that is refused before it has a StatefulSet has never used the claims that it finds. */
function ownersFor(pvc: PersistentVolumeClaim, observed: Observed): JsonObject | undefined {
  const { apiVersion, kind, metadata } = observed.redkey;
  const owners = (pvc.metadata.ownerReferences ?? []) as unknown as JsonObject[];
  const others = owners.filter(({ uid }) => uid !== metadata.uid);
  const isOwned = others.length < owners.length;
  if (!deletesPvcs(observed)) return isOwned ? { ownerReferences: others } : undefined;
  const ours = { apiVersion, kind, name: metadata.name, uid: metadata.uid };
  return isOwned || !observed.objects.statefulSet ? undefined : { ownerReferences: [...others, ours] };
}

/** Only `appendonly` can change under a running server, so an edit of the ConfigMap by hand changes nothing else. */
function dataFilesFor({ metadata }: PersistentVolumeClaim, observed: Observed): JsonObject | undefined {
  const conf = liveConf(observed);
  const isInUse = observed.reachable.some(({ ordinal }) => ordinal === ordinalOf(metadata.name));
  if (conf === undefined || !isInUse || observed.isPaused) return undefined;
  const recorded = metadata.annotations?.[dataFilesAnnotation];
  const files = { ...dataFilesIn(recorded ?? conf), appendonly: dataFilesIn(conf).appendonly };
  const lines = Object.entries(files).map(([name, value]) => `${name} ${quoted(Buffer.from(value, "latin1"))}\n`);
  return lines.join("") === recorded ? undefined : { annotations: { [dataFilesAnnotation]: lines.join("") } };
}

/** As the first pod's server last ran with them. The claim of a pod that has been scaled away may be behind. */
export function recordedDataFiles(pvcs: readonly PersistentVolumeClaim[]): DataFiles | undefined {
  const first = pvcs.find(({ metadata }) => ordinalOf(metadata.name) === 0 && !metadata.deletionTimestamp);
  const lines = first?.metadata.annotations?.[dataFilesAnnotation];
  return lines === undefined ? undefined : dataFilesIn(lines);
}

/** For a cluster that is whole, so that the claims of the pods which have gone hold nothing. */
export function deleteUnusedPvcs(observed: Observed): Action[] {
  const { pvcs, objects, pods } = observed;
  const size = Math.max(objects.statefulSet?.spec.replicas ?? Number.POSITIVE_INFINITY, pods.length);
  const spare = deletesPvcs(observed) ? pvcs.filter(({ metadata }) => ordinalOf(metadata.name) >= size) : [];
  return spare.flatMap((pvc) => deleteAction(pvc));
}

/** Those of pods that have been scaled away too. */
export function expandPvcs({ redkey, spec: { storage }, pvcs }: Observed): Action[] {
  return pvcs.flatMap((pvc): Action[] => {
    const { metadata, spec, status } = pvc;
    const isData = metadata.name === `${dataVolume}-${redkey.metadata.name}-${ordinalOf(metadata.name)}`;
    const isSmall = status?.phase === "Bound" && isSmaller(spec?.resources?.requests?.storage, storage);
    return storage && isData && isSmall && !metadata.deletionTimestamp ? [{ do: "expand", object: pvc, storage }] : [];
  });
}

/** Its claim template cannot be edited, so it has to be made again for later pods to get the new size. */
export function hasSmallerPvcTemplate(statefulSet: StatefulSet, { storage, override }: RevisionSpec): boolean {
  const isOverridden = (override?.statefulSet as { spec?: { volumeClaimTemplates?: unknown[] } } | undefined)?.spec
    ?.volumeClaimTemplates?.length;
  const size = statefulSet.metadata.annotations?.[storageAnnotation] ?? pvcSizeIn(statefulSet);
  return !isOverridden && isSmaller(size, storage);
}

function isSmaller(size: unknown, wanted: string | undefined): boolean {
  return size !== undefined && wanted !== undefined && (compareQuantities(String(size), wanted) ?? 0) < 0;
}
