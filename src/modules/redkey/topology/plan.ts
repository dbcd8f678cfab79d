import { topologyHealthOf } from "./health.ts";
import { type ClusterState, clusterStateOf, isOwner, namesOf } from "./model/cluster-state.ts";
import { findDisagreement } from "./model/gossip.ts";
import type { Goal, ObservedCluster, Plan } from "./model/types.ts";
import { awaitEvacuation, evacuate, scaleBackToDeletedOwners } from "./rules/evacuation.ts";
import { giveUpLostOwner, replaceRestartedPrimary, takeOver } from "./rules/lost-primaries.ts";
import { correctOwnAddresses, forgetStaleMembers, meet, resetNodesFromOldVolumes } from "./rules/membership.ts";
import { awaitMigrations, closeOpenSlots, finishOpenSlots, rebuildMarkedReplica } from "./rules/open-slots.ts";
import { recycleBlankPods, upgradeByFailover } from "./rules/pod-replacement.ts";
import { awaitMembers, awaitNewPods, dropUnusedPods, growStatefulSet } from "./rules/pods.ts";
import { awaitPodTermination, forgetLeavingNodes, resetLeavingNodes, shrinkStatefulSet } from "./rules/removal.ts";
import { attachReplicas, awaitSync, spreadReplicas } from "./rules/replicas.ts";
import { awaitKeyDeletion, failOverLeavingPrimaries, freeReplica, moveSlots } from "./rules/resharding.ts";
import { drainExtraShard, rollingUpgrade } from "./rules/rolling-upgrade.ts";
import { firstMatch, type Rule, wait } from "./rules/rule.ts";
import { assignUnownedSlots, formCluster, resolveSlotConflict } from "./rules/slot-coverage.ts";

/** Past these, every pod answers, the core servers know each other, and each slot is closed and has one owner. */
const repairRules: readonly Rule[] = [
  scaleBackToDeletedOwners,
  replaceRestartedPrimary,
  takeOver,
  evacuate,
  dropUnusedPods,
  awaitMembers,
  growStatefulSet,
  awaitNewPods,
  awaitMigrations,
  resetNodesFromOldVolumes,
  recycleBlankPods,
  meet,
  giveUpLostOwner,
  formCluster,
  assignUnownedSlots,
  finishOpenSlots,
  closeOpenSlots,
  resolveSlotConflict,
];

const removalRules: readonly Rule[] = [resetLeavingNodes, forgetLeavingNodes, shrinkStatefulSet, awaitPodTermination];

/** These change who holds what, so their steps are given only while the core servers agree on how things stand. */
const scalingRules: readonly Rule[] = [
  forgetStaleMembers,
  correctOwnAddresses,
  awaitKeyDeletion,
  rollingUpgrade,
  drainExtraShard,
  failOverLeavingPrimaries,
  freeReplica,
  moveSlots,
  attachReplicas,
  rebuildMarkedReplica,
  awaitSync,
  // Past here leavers hold no slot, no leaving primary holds a key, and every shard that stays has all its copies.
  ...removalRules,
  upgradeByFailover,
  spreadReplicas,
];

/** While a pod may be evicted at any moment, only those rules apply that give no slot to any server. */
const drainRules: readonly Rule[] = [
  awaitEvacuation,
  forgetStaleMembers,
  correctOwnAddresses,
  awaitKeyDeletion,
  attachReplicas,
  awaitSync,
  (cluster) => (cluster.leaving.some(isOwner) ? undefined : firstMatch(removalRules, cluster)),
  awaitEviction,
];

/**
 * The next step towards the goal: that of the first rule that has one. Nothing is remembered between calls, so a step
 * may be cut short and the goal may change at any time.
 */
export function plan(goal: Goal, observed: ObservedCluster): Plan {
  const cluster = clusterStateOf(goal, observed);
  const rules = cluster.servers.some(({ isBeingDrained }) => isBeingDrained) ? drainRules : scalingRules;
  return firstMatch(repairRules, cluster) ?? onceGossipAgrees(firstMatch(rules, cluster) ?? verify(cluster), cluster);
}

/** Keeps the keys safe and in reach, whatever the shape, for while an operation can neither go on nor be taken back. */
export function planRepairOnly(goal: Goal, observed: ObservedCluster): Plan | undefined {
  return firstMatch(
    repairRules.filter((rule) => rule !== growStatefulSet && rule !== dropUnusedPods),
    clusterStateOf(goal, observed),
  );
}

/** For an operation that still has pods to replace or slots to move. */
function awaitEviction({ goal, observed, servers, leaving }: ClusterState): Plan | undefined {
  const { slotsBalanced, replicasBalanced } = topologyHealthOf(goal, observed);
  const hasWorkLeft =
    !slotsBalanced || !replicasBalanced || leaving.length > 0 || servers.some(({ isOutdated }) => isOutdated);
  const drained = namesOf(servers.filter(({ isBeingDrained }) => isBeingDrained));
  return goal.isNew && hasWorkLeft ? wait("pods", "Evacuating", `Waiting for ${drained} to be evicted`) : undefined;
}

function onceGossipAgrees(next: Plan, { core }: ClusterState): Plan {
  const disagreement = findDisagreement(core);
  if (disagreement) return wait(next.stage, "ViewsDisagree", `Waiting for gossip: ${disagreement}`);
  const down =
    next.step.do === "move" || next.step.do === "done" ? core.find(({ nodeState }) => nodeState.isDown) : undefined;
  return down ? wait(next.stage, "ClusterDown", `Pod ${down.ref.name} does not take writes`) : next;
}

function verify({ goal, observed }: ClusterState): Plan {
  const failed = Object.entries(topologyHealthOf(goal, observed)).flatMap(([check, holds]) => (holds ? [] : [check]));
  if (failed.length > 0) return wait("verifying", "SomeChecksFailed", `Checks that fail: ${failed.join(", ")}`);
  return { stage: "verifying", step: { do: "done" } };
}
