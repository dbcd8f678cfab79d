/** The volumes whose data a change would delete. */
import { valueAt } from "../../../formats/field-path.ts";
import { hasCode } from "../../../kube/errors.ts";
import { PersistentVolumeClaim, StatefulSet } from "../../../kube/objects/kinds.ts";
import { groupKind } from "../../../kube/objects/known-kinds.ts";
import { keyOf, type Resource } from "../../../kube/objects/object.ts";
import type { StoredObject } from "../../overlay/objects.ts";
import type { Overlay } from "../../overlay/overlay.ts";
import { deletes, type Finding, type Ledger, plannedObjectOf, titleOf, type Write } from "../ledger.ts";
import type { Planner } from "../planner.ts";

const PersistentVolume: Resource = {
  apiVersion: "v1",
  kind: "PersistentVolume",
  plural: "persistentvolumes",
  namespaced: false,
};

export const volumePlanner: Planner = {
  async assess(ledger): Promise<void> {
    for (const { before, writes } of ledger.changesOf(PersistentVolumeClaim as Resource, PersistentVolume)) {
      const cause = writes.find(deletes);
      if (before === undefined || cause === undefined) continue;
      const object = plannedObjectOf(before);
      const outcome = await ledger.attempt(titleOf(object), (fork) => outcomeOf(fork, before as StoredObject));
      if (outcome !== undefined) ledger.findings.add({ ...outcome, object, cause });
    }
  },
};

async function outcomeOf(overlay: Overlay, deleted: StoredObject): Promise<Finding | undefined> {
  const title = titleOf(plannedObjectOf(deleted));
  const name =
    deleted.kind === PersistentVolume.kind ? deleted.metadata.name : valueAt(deleted, ["spec", "volumeName"]);
  if (typeof name !== "string" || valueAt(deleted, ["status", "phase"]) === "Available") return undefined;
  const read = (from: Overlay): Promise<StoredObject | undefined> => from.get(PersistentVolume, { name });
  // The change may set Retain after the claim has gone, so both policies count. One that cannot be read counts as Delete.
  const volumes = await Promise.all([overlay.baseline(), overlay].map(read)).catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
    return [];
  });
  const policies = volumes.flatMap((volume) => valueAt(volume, ["spec", "persistentVolumeReclaimPolicy"]) ?? []);
  return policies.length > 0 && policies.every((policy) => policy === "Retain")
    ? { severity: "Attention", reason: "VolumeRetained", summary: `${title} leaves its data behind, in volume ${name}` }
    : { severity: "DataLoss", reason: "VolumeDeleted", summary: `${title} loses the data in its volume` };
}

/** The claims that a StatefulSet's retention policy deletes, when this write deletes it or scales it in. */
export async function claimsDeletedWith(ledger: Ledger, write: Write): Promise<readonly StoredObject[]> {
  if (groupKind(write.entry.resource) !== groupKind(StatefulSet) || write.before === undefined) return [];
  const before = write.before as unknown as StatefulSet;
  const after = deletes(write) ? undefined : (write.entry.object as unknown as StatefulSet);
  const { whenDeleted, whenScaled } = (after ?? before).spec.persistentVolumeClaimRetentionPolicy ?? {};
  if ((after ? whenScaled : whenDeleted) !== "Delete") return [];
  const has = ({ spec }: StatefulSet, ordinal: number): boolean =>
    ordinal >= (spec.ordinals?.start ?? 0) && ordinal < (spec.ordinals?.start ?? 0) + (spec.replicas ?? 1);
  const { namespace, name } = before.metadata;
  const stems = (before.spec.volumeClaimTemplates ?? []).map(({ metadata }) => `${metadata?.name}-${name}`);
  const claims = await ledger.attempt(`the claims of StatefulSet ${keyOf(before.metadata)}`, (fork) =>
    fork.list(PersistentVolumeClaim, { namespace }),
  );
  return (claims ?? []).filter(({ metadata }) => {
    const [, stem = "", ordinal] = /^(.*)-(\d+)$/.exec(metadata.name) ?? [];
    return stems.includes(stem) && has(before, Number(ordinal)) && !(after && has(after, Number(ordinal)));
  });
}
