/** Translates the planner's stage and waits to the revision's status and substatus. */
import type { Observed } from "../../observe/observed.ts";
import { missingPods } from "../../observe/pods.ts";
import type { Stage as PlanStage, Step } from "../../topology/model/types.ts";
import type { Decision, Stage } from "./decision.ts";
import { podsToRecreate, scalingDirection } from "./spec-change.ts";

export const substatuses: Readonly<Record<PlanStage, string>> = {
  pods: "WaitingForPods",
  meeting: "InitializingNodes",
  forming: "InitializingNodes",
  moving: "Rebalancing",
  attaching: "AttachingReplicas",
  removing: "RemovingNodes",
  shrinking: "ShrinkingStatefulSet",
  recycling: "RollingUpdate",
  failingOver: "FailingOver",
  verifying: "Verifying",
};

/** A pod that is still missing after this long has been rejected by a quota or an admission policy. */
const podCreationMs = 10_000;

export function stageOf(observed: Observed, stage: PlanStage): Stage {
  const { spec, previousSpec, isApplied, active } = observed;
  if (isApplied) return { status: "Ready", substatus: "Remediating" };
  const { upgrade, substatus } = active.status ?? {};
  if (upgrade !== undefined)
    return { status: "Upgrading", substatus: substatus?.status ?? "", partition: substatus?.upgradingPartition };
  if (previousSpec === undefined) return { status: stage === "pods" ? "Initializing" : "Configuring", substatus: "" };
  if (podsToRecreate(observed) !== undefined)
    return { status: "Upgrading", substatus: stage === "pods" ? "FastUpgrading" : "FormingCluster" };
  const status = scalingDirection(previousSpec, spec) ?? "Upgrading";
  return {
    status,
    substatus: status === "ScalingDown" && stage === "moving" ? "DrainingPrimaries" : substatuses[stage],
  };
}

export function waitingForPods(observed: Observed): Decision {
  return { is: "waiting", ...stageOf(observed, "pods"), actions: [], reason: "WaitingForPods" };
}

export function decisionToWait(observed: Observed, step: Extract<Step, { do: "wait" }>, stageFields: Stage): Decision {
  const { spec, pods, isApplied, active } = observed;
  const unreachable = pods.find(({ unreachableReason }) => unreachableReason !== undefined);
  const message = unreachable
    ? `${step.message} (${unreachable.name}: ${unreachable.unreachableReason})`
    : step.message;
  const decision = {
    is: "waiting",
    ...stageFields,
    actions: [],
    reason: step.reason,
    message,
    isPlanned: true,
  } as const;
  // A bad image or config shows at once, so that its correction need not wait for the timeout.
  const startFailure = pods.find((pod) => pod.startFailure !== undefined && !pod.isOutdated)?.startFailure;
  if (!isApplied && unreachable && startFailure)
    return { ...decision, refusal: { reason: "PodNotStarting", message: startFailure } };
  const unschedulableMessage =
    step.reason === "WaitingForPods" || step.reason === "NodesUnreachable" ? whyPodIsNotPlaced(observed) : undefined;
  if (unschedulableMessage === undefined) return decision;
  const failover = spec.replicasPerPrimary ? "Failover, which needs none, or to " : "";
  const offer = `The upgrade needs more room; or set upgradeStrategy to ${failover}Recreate, which loses the keys in memory. `;
  const isRolling = !isApplied && active.status?.upgrade === "RollingNPlusOne";
  const isRefused = unschedulableMessage === observed.failedCreate;
  const cause = {
    reason: isRefused ? "PodRefused" : "WaitingForRoom",
    message: `${isRolling ? offer : ""}${unschedulableMessage}`,
  };
  // An autoscaler may add a node, but only a person lifts a quota or a policy, so only that is an Error.
  return { ...decision, ...cause, refusal: isRefused && !isApplied ? cause : undefined };
}

/** Why one of the StatefulSet's pods is unschedulable or has not been created. */
export function whyPodIsNotPlaced(observed: Observed): string | undefined {
  const { redkey, objects, pods, labelledPods, failedCreate, unchangedMs } = observed;
  const unschedulable = pods.findLast(({ unschedulableMessage }) => unschedulableMessage !== undefined);
  if (unschedulable) return `No node has room for ${unschedulable.name}: ${unschedulable.unschedulableMessage}`;
  if (unchangedMs <= podCreationMs || missingPods(objects.statefulSet, labelledPods).length === 0) return undefined;
  return (
    failedCreate ?? `A pod cannot be made, as under a quota; see the Events of StatefulSet ${redkey.metadata.name}`
  );
}
