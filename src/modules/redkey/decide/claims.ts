/** A Redkey's PersistentVolumeClaims: whose they are, how large, and which files they hold. */
import type { JsonObject } from "../../../formats/json.ts";
import { compareQuantities } from "../../../formats/quantity.ts";
import type { StatefulSet } from "../../../kube/kinds.ts";
import type { RevisionSpec } from "../api.ts";
import { type DataFiles, dataFilesIn } from "../objects/data-files.ts";
import { dataVolume } from "../objects/layout.ts";
import { isEphemeral } from "../objects/revision-spec.ts";
import type { Observation } from "../observe/observation.ts";
import { ordinalOf } from "../observe/pods.ts";
import type { Claim } from "../observe/watched.ts";
import { type Action, deleting, patching } from "./decision.ts";
import { liveConf } from "./objects.ts";

/** It is on the claims, since they outlast both the revisions and the Redkey. Lines of redis.conf. */
const dataFilesAnnotation = "keelson.dev/data-files";

/** Turning it off counts at once, even while that edit is queued. */
export function deletesClaims({ redkey, spec }: Observation): boolean {
  return spec.deletePVC === true && redkey.spec?.deletePVC === true && !isEphemeral(spec);
}

/** With `deletePVC` they belong to the Redkey, and not to the StatefulSet, which anyone may delete or scale. */
export function markClaims(observation: Observation): Action[] {
  const { redkey, spec, claims, reachable } = observation;
  if (isEphemeral(spec)) return [];
  const { apiVersion, kind, metadata } = redkey;
  const conf = liveConf(observation);
  const files =
    conf &&
    Object.entries(dataFilesIn(conf))
      .map(([name, value]) => `${name} ${JSON.stringify(value)}\n`)
      .join("");
  return claims.flatMap((claim) => {
    const { name, annotations, ownerReferences: owners = [], deletionTimestamp } = claim.metadata;
    const others = owners.filter(({ uid }) => uid !== metadata.uid);
    const isOwned = others.length < owners.length;
    const isInUse = reachable.some(({ ordinal }) => ordinal === ordinalOf(name));
    const ours = deletesClaims(observation) ? [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }] : [];
    const changes = {
      ...(isOwned !== deletesClaims(observation) && { ownerReferences: [...others, ...ours] }),
      ...(files &&
        isInUse &&
        annotations?.[dataFilesAnnotation] !== files && { annotations: { [dataFilesAnnotation]: files } }),
    };
    return deletionTimestamp || Object.keys(changes).length === 0
      ? []
      : [patching(claim, { metadata: changes as JsonObject })];
  });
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
export function hasSmallTemplate({ spec }: StatefulSet, { storage, override }: RevisionSpec): boolean {
  const isOverridden = (override?.statefulSet as { spec?: { volumeClaimTemplates?: unknown[] } } | undefined)?.spec
    ?.volumeClaimTemplates?.length;
  const template = spec.volumeClaimTemplates?.find(({ metadata }) => metadata?.name === dataVolume);
  return !isOverridden && isSmaller(template?.spec?.resources?.requests?.storage, storage);
}

function isSmaller(size: unknown, wanted: string | undefined): boolean {
  return size !== undefined && wanted !== undefined && (compareQuantities(String(size), wanted) ?? 0) < 0;
}
