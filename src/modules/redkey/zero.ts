import { StatefulSet } from "../../kube/kinds.ts";
import { claimsOf } from "./claims.ts";
import { authSuffix, budgetSuffix } from "./objects/layout.ts";
import { askToKeepRoles } from "./reload.ts";
import type { Progress, Turn } from "./turn.ts";
import { Budgets, ConfigMaps, Secrets, Services, StatefulSets } from "./watched.ts";
import { orphansOf } from "./workload.ts";

const status = "ScalingToZero";

export async function scaleToZero(turn: Turn): Promise<Progress> {
  const { spec, owned, context } = turn;
  const deleting = { is: "waiting", status, substatus: "DeletingResources" } as const;
  const statefulSet = owned.get(StatefulSets);
  if (statefulSet !== undefined) {
    // The same edit may have turned deletePVC off, while the claims are still set to go with the StatefulSet.
    if (!spec.deletePVC && !spec.ephemeral && statefulSet.metadata.deletionTimestamp === undefined) {
      const policy = statefulSet.spec.persistentVolumeClaimRetentionPolicy;
      if (policy?.whenDeleted === "Delete" || policy?.whenScaled === "Delete") {
        const persistentVolumeClaimRetentionPolicy = { whenDeleted: "Retain", whenScaled: "Retain" };
        await context.client.patch(StatefulSet, statefulSet.metadata, "merge", {
          spec: { persistentVolumeClaimRetentionPolicy },
        });
      }
      const isTied = (await claimsOf(turn)).some(({ metadata }) =>
        metadata.ownerReferences?.some(({ uid }) => uid === statefulSet.metadata.uid),
      );
      if (isTied)
        return { ...deleting, reason: "ReleasingClaims", message: "the claims still belong to the StatefulSet" };
    }
    if (spec.ephemeral || spec.deletePVC) announceWipe(turn);
    else if (statefulSet.metadata.deletionTimestamp === undefined) await askToKeepRoles(turn);
    await owned.delete(statefulSet, "Foreground");
    return deleting;
  }
  for (const pod of orphansOf(turn)) await owned.delete(pod);
  const others = [
    owned.get(Services),
    owned.get(ConfigMaps),
    owned.get(Budgets, budgetSuffix),
    owned.get(Secrets, authSuffix),
  ];
  for (const object of others) if (object !== undefined) await owned.delete(object);
  const claims = spec.deletePVC && !spec.ephemeral ? await claimsOf(turn) : [];
  if (claims.length > 0) announceWipe(turn);
  for (const claim of claims) await owned.delete(claim);
  return claims.length > 0
    ? { is: "waiting", status, substatus: "DeletingPVCs" }
    : { is: "done", status, substatus: "" };
}

function announceWipe({ spec, active, context }: Turn): void {
  const message = `Every key is about to be lost: revision ${spec.sequence} scales to zero`;
  context.notify({ type: "Warning", reason: "WipingData", message, once: active.metadata.uid });
}
