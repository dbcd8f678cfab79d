/** A Redkey's PersistentVolumeClaims: whose they are, how large, and which files they hold. */
import type { JsonObject } from "../../../../formats/json.ts";
import { compareQuantities } from "../../../../formats/quantity.ts";
import type { StatefulSet } from "../../../../kube/objects/kinds.ts";
import { dataVolume, storageAnnotation } from "../../api/names.ts";
import { isEphemeral } from "../../api/revision-spec.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observation } from "../../observe/observed.ts";
import { ordinalOf } from "../../observe/pods.ts";
import type { Claim } from "../../observe/watched.ts";
import { type DataFiles, dataFilesIn } from "../../redis-conf/data-files.ts";
import { quoted } from "../../redis-conf/syntax.ts";
import { type Action, deleting, patching } from "../common/decision.ts";
import { liveConf } from "./config-map.ts";
import { claimSizeIn } from "./stateful-set-manifest.ts";

/** It is on the claims, since they outlast both the revisions and the Redkey. Lines of redis.conf. */
const dataFilesAnnotation = "keelson.dev/data-files";

/** Turning it off counts at once, even while that edit is queued. */
export function deletesClaims({ redkey, spec }: Observation): boolean {
  return spec.deletePVC === true && redkey.spec?.deletePVC === true && !isEphemeral(spec);
}

/** With `deletePVC` they belong to the Redkey, and not to the StatefulSet, which anyone may delete or scale. */
export function markClaims(observation: Observation): Action[] {
  if (isEphemeral(observation.spec)) return [];
  return observation.claims.flatMap((claim) => {
    const metadata = { ...ownersFor(claim, observation), ...dataFilesFor(claim, observation) };
    return claim.metadata.deletionTimestamp || Object.keys(metadata).length === 0
      ? []
      : [patching(claim, { metadata })];
  });
}

/** A Redkey that is refused before it has a StatefulSet has never used the claims that it finds. */
function ownersFor(claim: Claim, observation: Observation): JsonObject | undefined {
  const { apiVersion, kind, metadata } = observation.redkey;
  const owners = (claim.metadata.ownerReferences ?? []) as unknown as JsonObject[];
  const others = owners.filter(({ uid }) => uid !== metadata.uid);
  const isOwned = others.length < owners.length;
  if (!deletesClaims(observation)) return isOwned ? { ownerReferences: others } : undefined;
  const ours = { apiVersion, kind, name: metadata.name, uid: metadata.uid };
  return isOwned || !observation.objects.statefulSet ? undefined : { ownerReferences: [...others, ours] };
}

/** Only `appendonly` can change under a running server, so an edit of the ConfigMap by hand changes nothing else. */
function dataFilesFor({ metadata }: Claim, observation: Observation): JsonObject | undefined {
  const conf = liveConf(observation);
  const isInUse = observation.reachable.some(({ ordinal }) => ordinal === ordinalOf(metadata.name));
  if (conf === undefined || !isInUse || observation.isHeld) return undefined;
  const recorded = metadata.annotations?.[dataFilesAnnotation];
  const files = { ...dataFilesIn(recorded ?? conf), appendonly: dataFilesIn(conf).appendonly };
  const lines = Object.entries(files).map(([name, value]) => `${name} ${quoted(Buffer.from(value, "latin1"))}\n`);
  return lines.join("") === recorded ? undefined : { annotations: { [dataFilesAnnotation]: lines.join("") } };
}

/** As the first pod's server last ran with them. The claim of a pod that has been scaled away may be behind. */
export function recordedDataFiles(claims: readonly Claim[]): DataFiles | undefined {
  const first = claims.find(({ metadata }) => ordinalOf(metadata.name) === 0 && !metadata.deletionTimestamp);
  const lines = first?.metadata.annotations?.[dataFilesAnnotation];
  return lines === undefined ? undefined : dataFilesIn(lines);
}

/** For a cluster that is whole, so that the claims of the pods which have gone hold nothing. */
export function deleteSpareClaims(observation: Observation): Action[] {
  const { claims, objects, pods } = observation;
  const size = Math.max(objects.statefulSet?.spec.replicas ?? Number.POSITIVE_INFINITY, pods.length);
  const spare = deletesClaims(observation) ? claims.filter(({ metadata }) => ordinalOf(metadata.name) >= size) : [];
  return spare.flatMap((claim) => deleting(claim));
}

/** Those of pods that have been scaled away too. */
export function expandClaims({ redkey, spec: { storage }, claims }: Observation): Action[] {
  return claims.flatMap((claim): Action[] => {
    const { metadata, spec, status } = claim;
    const isData = metadata.name === `${dataVolume}-${redkey.metadata.name}-${ordinalOf(metadata.name)}`;
    const isSmall = status?.phase === "Bound" && isSmaller(spec?.resources?.requests?.storage, storage);
    return storage && isData && isSmall && !metadata.deletionTimestamp
      ? [{ do: "expand", object: claim, storage }]
      : [];
  });
}

/** Its claim template cannot be edited, so it has to be made again for later pods to get the new size. */
export function hasSmallTemplate(statefulSet: StatefulSet, { storage, override }: RevisionSpec): boolean {
  const isOverridden = (override?.statefulSet as { spec?: { volumeClaimTemplates?: unknown[] } } | undefined)?.spec
    ?.volumeClaimTemplates?.length;
  const size = statefulSet.metadata.annotations?.[storageAnnotation] ?? claimSizeIn(statefulSet);
  return !isOverridden && isSmaller(size, storage);
}

function isSmaller(size: unknown, wanted: string | undefined): boolean {
  return size !== undefined && wanted !== undefined && (compareQuantities(String(size), wanted) ?? 0) < 0;
}
