import type { StatefulSet } from "../../../../kube/objects/kinds.ts";
import { isSharded } from "../../api/features.ts";
import { ordinalOf } from "../../api/names.ts";
import { isEphemeral, podCountOf } from "../../api/revision-spec.ts";
import type { Observed } from "../../observe/observed.ts";
import { servingOrdinal } from "../../observe/pods.ts";
import { ownsSlots } from "../../topology/model/cluster-state.ts";
import { type Decision, deleteAction, patchAction, wipeWarning } from "../common/decision.ts";
import { deletesPvcs } from "../kubernetes/pvcs.ts";
import { disableFailoverOnShutdown } from "../servers/server-settings.ts";
import { repair } from "./repair.ts";

const status = "ScalingToZero";
const removing = { is: "waiting", status, substatus: "DeletingResources", isPlanned: true } as const;

export function scaleToZero(observed: Observed): Decision {
  const { spec, objects, orphans, pvcs, podServices } = observed;
  // The authority stays, since clients trust it.
  const { statefulSet, issuerSecret: _issuer, clientSecret: _client, ...others } = objects;
  const warning = wipeWarning(observed, `revision ${spec.sequence} scales to zero`);
  const isWipe = isEphemeral(spec) || deletesPvcs(observed);
  if (statefulSet?.metadata.deletionTimestamp !== undefined) return { ...removing, actions: [] };
  if (statefulSet !== undefined) {
    const preparation = isWipe ? warning : disableFailoverOnShutdown(observed);
    const keeping = isWipe ? undefined : (moveKeysOffExtraPods(observed) ?? retainPvcs(observed, statefulSet));
    return keeping ?? { ...removing, actions: [...preparation, ...deleteAction(statefulSet, "Foreground")] };
  }
  const pvcsToDelete = deletesPvcs(observed) ? pvcs : [];
  const actions = [...orphans, ...Object.values(others), ...(podServices?.values() ?? []), ...pvcsToDelete].flatMap(
    (object) => deleteAction(object),
  );
  if (pvcsToDelete.length === 0) return { is: "done", status, substatus: "", actions };
  return { ...removing, substatus: "DeletingPVCs", actions: [...warning, ...actions] };
}

/** The Redkey returns from zero at its last applied size, so no key may stay on the PVC of an extra pod. */
function moveKeysOffExtraPods(observed: Observed): Decision | undefined {
  const { previousSpec, active, reachable } = observed;
  if (previousSpec === undefined) return undefined;
  const extra = Object.keys(active.status?.nodes ?? {}).filter((name) => ordinalOf(name) >= podCountOf(previousSpec));
  const hasKeysOnExtraPods = !isSharded(previousSpec)
    ? servingOrdinal(observed) >= podCountOf(previousSpec)
    : reachable.some(({ ordinal, node }) => ordinal >= podCountOf(previousSpec) && ownsSlots(node)) ||
      extra.some((name) => active.status?.nodes[name]?.slots);
  if (!hasKeysOnExtraPods) return undefined;
  const repairing = repair({ ...observed, abandoned: [] });
  const reason = repairing.is === "done" ? "Evacuating" : repairing.reason;
  return { ...repairing, is: "waiting", reason, status, substatus: "DrainingPrimaries", isPlanned: true };
}

/** An override, or Redkey Operator, may have set the PVCs to be deleted with the StatefulSet. */
function retainPvcs({ pvcs }: Observed, statefulSet: StatefulSet): Decision | undefined {
  const { whenDeleted, whenScaled } = statefulSet.spec.persistentVolumeClaimRetentionPolicy ?? {};
  const persistentVolumeClaimRetentionPolicy = { whenDeleted: "Retain", whenScaled: "Retain" };
  const deletes = whenDeleted === "Delete" || whenScaled === "Delete";
  const isOwnedByStatefulSet = pvcs.some(({ metadata }) =>
    metadata.ownerReferences?.some(({ uid }) => uid === statefulSet.metadata.uid),
  );
  if (!deletes && !isOwnedByStatefulSet) return undefined;
  const actions = deletes ? [patchAction(statefulSet, { spec: { persistentVolumeClaimRetentionPolicy } })] : [];
  return { ...removing, actions, reason: "ReleasingClaims", message: "the claims still belong to the StatefulSet" };
}
