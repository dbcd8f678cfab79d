import type { DaemonSet } from "../../../kube/objects/kinds.ts";
import { isStatefulSet, type Workload } from "./workload.ts";

/** The counts of a Deployment, a StatefulSet or a DaemonSet, under one set of names. */
export interface Rollout {
  /** The counts are about the spec as it is now. */
  readonly isObserved: boolean;
  readonly desired: number;
  readonly total: number;
  readonly updated: number;
  readonly available: number;
}

export function rolloutOf(workload: Workload | DaemonSet): Rollout {
  const isObserved = workload.status?.observedGeneration === workload.metadata.generation;
  if (workload.kind === "DaemonSet") {
    const { status } = workload as DaemonSet;
    return {
      isObserved,
      desired: status?.desiredNumberScheduled ?? 0,
      total: status?.currentNumberScheduled ?? 0,
      updated: status?.updatedNumberScheduled ?? 0,
      available: status?.numberAvailable ?? 0,
    };
  }
  const { spec, status } = workload as Workload;
  return {
    isObserved,
    desired: spec.replicas ?? 1,
    total: status?.replicas ?? 0,
    updated: status?.updatedReplicas ?? 0,
    available: status?.availableReplicas ?? 0,
  };
}

/** No pod of an earlier revision is left, but for those that are terminating. */
export function hasOnlyNewPods({ isObserved, total, updated }: Rollout): boolean {
  return isObserved && updated === total;
}

export function isRolledOut(rollout: Rollout): boolean {
  return hasOnlyNewPods(rollout) && rollout.available >= rollout.desired;
}

/** All pods are available and no rollout will restart them. A partition or `OnDelete` keeps old pods on purpose. */
export function isAvailable(workload: Workload): boolean {
  const rollout = rolloutOf(workload);
  const strategy = isStatefulSet(workload) ? workload.spec.updateStrategy : undefined;
  const kept = strategy?.type === "OnDelete" ? rollout.total : (strategy?.rollingUpdate?.partition ?? 0);
  const { isObserved, desired, total, updated, available } = rollout;
  return isObserved && desired > 0 && available >= desired && updated + kept >= total;
}

/** If this is true, the gate holds none of the workload's pods. */
export function allPodsAvailable(workload: Workload | DaemonSet): boolean {
  const { desired, total, available } = rolloutOf(workload);
  return available >= Math.max(desired, total);
}

export function isServing(workload: Workload): boolean {
  return rolloutOf(workload).available > 0;
}
