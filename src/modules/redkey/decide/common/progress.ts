/** What a revision says of its stage, and of what it waits for. */
import type { Observation } from "../../observe/observed.ts";
import { missingPods } from "../../observe/pods.ts";
import type { Stage as PlanStage, Step } from "../../topology/model/types.ts";
import type { Decision, Stage } from "./decision.ts";
import { directionOf, wipesOf } from "./spec-change.ts";

const substatuses: Readonly<Record<PlanStage, string>> = {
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

/** A StatefulSet makes a pod at once, unless a quota or an admission policy refuses it. */
const podCreationMs = 10_000;

export function stageOf(observation: Observation, stage: PlanStage): Stage {
  const { spec, before, isApplied, active } = observation;
  if (isApplied) return { status: "Ready", substatus: "Remediating" };
  const { upgrade, substatus } = active.status ?? {};
  if (upgrade !== undefined)
    return { status: "Upgrading", substatus: substatus?.status ?? "", partition: substatus?.upgradingPartition };
  if (before === undefined) return { status: stage === "pods" ? "Initializing" : "Configuring", substatus: "" };
  if (wipesOf(observation) !== undefined)
    return { status: "Upgrading", substatus: stage === "pods" ? "FastUpgrading" : "FormingCluster" };
  const status = directionOf(before, spec) ?? "Upgrading";
  return {
    status,
    substatus: status === "ScalingDown" && stage === "moving" ? "DrainingPrimaries" : substatuses[stage],
  };
}

export function substatusOf(stage: PlanStage): string {
  return substatuses[stage];
}

export function waitingForPods(observation: Observation): Decision {
  return { is: "waiting", ...stageOf(observation, "pods"), actions: [], reason: "WaitingForPods" };
}

export function waiting(observation: Observation, step: Extract<Step, { do: "wait" }>, words: Stage): Decision {
  const { spec, pods, isApplied, active } = observation;
  const silent = pods.find(({ silence }) => silence !== undefined);
  const message = silent ? `${step.message} (${silent.name}: ${silent.silence})` : step.message;
  const decision = { is: "waiting", ...words, actions: [], reason: step.reason, message, isPlanned: true } as const;
  // A bad image or config shows at once, so that its correction need not wait for the timeout.
  const failure = pods.find((pod) => pod.failure !== undefined && !pod.isOutdated)?.failure;
  if (!isApplied && silent && failure) return { ...decision, refusal: { reason: "PodNotStarting", message: failure } };
  const noRoom =
    step.reason === "WaitingForPods" || step.reason === "NodesUnreachable" ? lackOfRoom(observation) : undefined;
  if (noRoom === undefined) return decision;
  const failover = spec.replicasPerPrimary ? "Failover, which needs none, or to " : "";
  const offer = `The upgrade needs more room; or set upgradeStrategy to ${failover}Recreate, which loses the keys in memory. `;
  const isRolling = !isApplied && active.status?.upgrade === "RollingNPlusOne";
  const isRefused = noRoom === observation.failedCreate;
  const cause = { reason: isRefused ? "PodRefused" : "WaitingForRoom", message: `${isRolling ? offer : ""}${noRoom}` };
  // A node may be on its way, but only a person lifts a quota or a policy.
  return { ...decision, ...cause, refusal: isRefused && !isApplied ? cause : undefined };
}

/** Why a pod that the StatefulSet should have is nowhere to be run. */
export function lackOfRoom(observation: Observation): string | undefined {
  const { redkey, objects, pods, labelledPods, failedCreate, stillMs } = observation;
  const homeless = pods.findLast(({ noRoom }) => noRoom !== undefined);
  if (homeless) return `No node has room for ${homeless.name}: ${homeless.noRoom}`;
  if (stillMs <= podCreationMs || missingPods(objects.statefulSet, labelledPods).length === 0) return undefined;
  return (
    failedCreate ?? `A pod cannot be made, as under a quota; see the Events of StatefulSet ${redkey.metadata.name}`
  );
}
