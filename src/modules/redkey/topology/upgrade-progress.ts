import { clusterStateOf, isSlotOwner } from "./model/cluster-state.ts";
import type { Goal, ObservedCluster, Plan } from "./model/types.ts";

export interface UpgradeProgress {
  readonly substatus: string;
  /** The shard being worked on, counted down from the number of primaries less one. */
  readonly partition: number;
}

/** The substatus of an upgrade, under Redkey Operator's names. It is only reported, and no decision reads it. */
export function upgradeProgressOf(goal: Goal, observed: ObservedCluster, { step, stage }: Plan): UpgradeProgress {
  const { owners, leaving, isRolling } = clusterStateOf(goal, observed);
  const left = owners.filter(({ isOutdated }) => isOutdated).length;
  const at = (substatus: string, partition: number): UpgradeProgress => ({
    substatus,
    partition: Math.max(0, Math.min(partition, goal.primaries - 1)),
  });
  if (goal.upgrade === "Failover") return at(stage === "failingOver" ? "FailingOver" : "RollingUpdate", left - 1);
  const isDraining = step.do === "move" || owners.length > goal.primaries;
  if (isRolling && isDraining) return at("DrainingNode", left - 1);
  if (isRolling) return left === owners.length ? at("AddingExtraNode", goal.primaries - 1) : at("RollingUpdate", left);
  if (!leaving.some(isSlotOwner)) return at("RemovingExtraNode", 0);
  return at(isDraining ? "MovingLastSlots" : "RollingUpdate", 0);
}
