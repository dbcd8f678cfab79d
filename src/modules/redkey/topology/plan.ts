/** The cluster planner: ordered lists of rules, of which the first that has a step wins. It is pure. */
import { topologyHealthOf } from "./health.ts";
import { type ClusterState, clusterStateOf, isSlotOwner, namesOf } from "./model/cluster-state.ts";
import { findDisagreement } from "./model/gossip.ts";
import type { Goal, ObservedCluster, Plan } from "./model/types.ts";
import { awaitEvacuation, evacuate, scaleBackToDeletedOwners } from "./rules/evacuation.ts";
import { giveUpLostOwner, replaceRestartedPrimary, takeOver } from "./rules/lost-primaries.ts";
import { correctOwnAddresses, forgetStaleMembers, meet, resetNodesFromOldVolumes } from "./rules/membership.ts";
import { awaitMigrations, closeOpenSlots, finishOpenSlots, rebuildMarkedReplica } from "./rules/open-slots.ts";
import { replaceEmptyPods, upgradeByFailover } from "./rules/pod-replacement.ts";
import { awaitMembers, awaitNewPods, dropUnusedPods, growStatefulSet } from "./rules/pods.ts";
import { awaitPodTermination, forgetLeavingNodes, resetLeavingNodes, shrinkStatefulSet } from "./rules/removal.ts";
import { attachReplicas, awaitSync, spreadReplicas } from "./rules/replicas.ts";
import { awaitKeyDeletion, failOverLeavingPrimaries, freeReplica, moveSlots } from "./rules/resharding.ts";
import { drainExtraShard, rollingUpgrade } from "./rules/rolling-upgrade.ts";
import { firstMatch, type Rule, wait } from "./rules/rule.ts";
import { assignUnownedSlots, formCluster, resolveSlotConflict } from "./rules/slot-coverage.ts";

/** Once none of these matches, every pod answers, the core servers know each other, and each slot has one owner. */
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
  replaceEmptyPods,
  meet,
  giveUpLostOwner,
  formCluster,
  assignUnownedSlots,
  finishOpenSlots,
  closeOpenSlots,
  resolveSlotConflict,
];

const removalRules: readonly Rule[] = [resetLeavingNodes, forgetLeavingNodes, shrinkStatefulSet, awaitPodTermination];

/** These move slots and replicas, so their steps are taken only while the core servers agree. */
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
  // From here on, leaving nodes own no slot, no leaving primary holds a key, and every shard has its replicas.
  ...removalRules,
  upgradeByFailover,
  spreadReplicas,
];

/** While a pod may be evicted at any moment, only the rules that move no slots apply. */
const drainRules: readonly Rule[] = [
  awaitEvacuation,
  forgetStaleMembers,
  correctOwnAddresses,
  awaitKeyDeletion,
  attachReplicas,
  awaitSync,
  (cluster) => (cluster.leaving.some(isSlotOwner) ? undefined : firstMatch(removalRules, cluster)),
  awaitEviction,
];

/** The next step towards the goal. It keeps no state, so a step may be interrupted and the goal may change. */
export function plan(goal: Goal, observed: ObservedCluster): Plan {
  const cluster = clusterStateOf(goal, observed);
  const rules = cluster.servers.some(({ isBeingDrained }) => isBeingDrained) ? drainRules : scalingRules;
  return firstMatch(repairRules, cluster) ?? onceGossipAgrees(firstMatch(rules, cluster) ?? verify(cluster), cluster);
}

/** Repairs without scaling, for an operation that can neither continue nor be undone. */
export function planRepairOnly(goal: Goal, observed: ObservedCluster): Plan | undefined {
  return firstMatch(
    repairRules.filter((rule) => rule !== growStatefulSet && rule !== dropUnusedPods),
    clusterStateOf(goal, observed),
  );
}

/** Makes an operation with pods to replace or slots to move wait until the drained pods are gone. */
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
  const down = next.step.do === "move" || next.step.do === "done" ? core.find(({ node }) => node.isDown) : undefined;
  return down ? wait(next.stage, "ClusterDown", `Pod ${down.ref.name} does not take writes`) : next;
}

function verify({ goal, observed }: ClusterState): Plan {
  const failed = Object.entries(topologyHealthOf(goal, observed)).flatMap(([check, holds]) => (holds ? [] : [check]));
  if (failed.length > 0) return wait("verifying", "SomeChecksFailed", `Checks that fail: ${failed.join(", ")}`);
  return { stage: "verifying", step: { do: "done" } };
}
