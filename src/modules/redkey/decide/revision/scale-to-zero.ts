import type { StatefulSet } from "../../../../kube/objects/kinds.ts";
import { isEphemeral } from "../../api/revision-spec.ts";
import type { Observation } from "../../observe/observed.ts";
import { ordinalOf, servingOrdinal } from "../../observe/pods.ts";
import { ownsSlots } from "../../topology/model/cluster-state.ts";
import { type Decision, deleting, patching, wipeWarning } from "../common/decision.ts";
import { sizeOf } from "../common/spec-change.ts";
import { deletesClaims } from "../objects/pvcs.ts";
import { keepRoles } from "../servers/server-settings.ts";
import { repair } from "./repair.ts";

const status = "ScalingToZero";
const removing = { is: "waiting", status, substatus: "DeletingResources", isPlanned: true } as const;

export function scaleToZero(observation: Observation): Decision {
  const { spec, objects, orphans, claims } = observation;
  const { statefulSet, ...others } = objects;
  const warning = wipeWarning(observation, `revision ${spec.sequence} scales to zero`);
  const isWipe = isEphemeral(spec) || deletesClaims(observation);
  if (statefulSet?.metadata.deletionTimestamp !== undefined) return { ...removing, actions: [] };
  if (statefulSet !== undefined) {
    const preparation = isWipe ? warning : keepRoles(observation);
    const keeping = isWipe ? undefined : (bringKeysHome(observation) ?? releaseClaims(observation, statefulSet));
    return keeping ?? { ...removing, actions: [...preparation, ...deleting(statefulSet, "Foreground")] };
  }
  const doomed = deletesClaims(observation) ? claims : [];
  const actions = [...orphans, ...Object.values(others), ...doomed].flatMap((object) => deleting(object));
  if (doomed.length === 0) return { is: "done", status, substatus: "", actions };
  return { ...removing, substatus: "DeletingPVCs", actions: [...warning, ...actions] };
}

/** It returns from zero at the size last applied, so no key may be left on the claim of an extra pod. */
function bringKeysHome(observation: Observation): Decision | undefined {
  const { before, active, reachable } = observation;
  if (before === undefined) return undefined;
  const extra = Object.keys(active.status?.nodes ?? {}).filter((name) => ordinalOf(name) >= sizeOf(before));
  const isAway =
    before.mode === "standalone"
      ? servingOrdinal(observation) > 0
      : reachable.some(({ ordinal, node }) => ordinal >= sizeOf(before) && ownsSlots(node)) ||
        extra.some((name) => active.status?.nodes[name]?.slots);
  if (!isAway) return undefined;
  const repairing = repair({ ...observation, abandoned: [] });
  const reason = repairing.is === "done" ? "Evacuating" : repairing.reason;
  return { ...repairing, is: "waiting", reason, status, substatus: "DrainingPrimaries", isPlanned: true };
}

/** An override, or Redkey Operator, may have set the claims to go with the StatefulSet. */
function releaseClaims({ claims }: Observation, statefulSet: StatefulSet): Decision | undefined {
  const { whenDeleted, whenScaled } = statefulSet.spec.persistentVolumeClaimRetentionPolicy ?? {};
  const persistentVolumeClaimRetentionPolicy = { whenDeleted: "Retain", whenScaled: "Retain" };
  const deletes = whenDeleted === "Delete" || whenScaled === "Delete";
  const isTied = claims.some(({ metadata }) =>
    metadata.ownerReferences?.some(({ uid }) => uid === statefulSet.metadata.uid),
  );
  if (!deletes && !isTied) return undefined;
  const actions = deletes ? [patching(statefulSet, { spec: { persistentVolumeClaimRetentionPolicy } })] : [];
  return { ...removing, actions, reason: "ReleasingClaims", message: "the claims still belong to the StatefulSet" };
}
