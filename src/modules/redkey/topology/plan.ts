import { healthOf } from "./health.ts";
import { isOwner, namesOf, type Survey, survey } from "./model/cluster-state.ts";
import { findDisagreement } from "./model/gossip.ts";
import type { Goal, Observed, Plan } from "./model/types.ts";
import { awaitEvacuation, evacuate, regainOwners } from "./rules/evacuation.ts";
import { giveUpLostOwner, replaceEmptiedPrimary, takeOver } from "./rules/lost-primaries.ts";
import { clearReturningClaims, correctOwnAddresses, forgetStaleMembers, meet } from "./rules/membership.ts";
import { awaitMigrations, closeOpenSlots, finishOpenSlots, rebuildMarkedReplica } from "./rules/open-slots.ts";
import { recycleBlankPods, upgradeByFailover } from "./rules/pod-replacement.ts";
import { awaitMembers, awaitNewPods, dropUnusedPods, grow } from "./rules/pods.ts";
import { awaitDeparture, forgetLeavers, resetLeavers, shrink } from "./rules/removal.ts";
import { attachReplicas, awaitSync, spreadReplicas } from "./rules/replicas.ts";
import { awaitEmptied, freeReplica, handOver, moveSlots } from "./rules/resharding.ts";
import { drainExtraShard, roll } from "./rules/rolling-upgrade.ts";
import { firstMatch, type Rule, wait } from "./rules/rule.ts";
import { coverSlots, form, settleContest } from "./rules/slot-coverage.ts";

/** Past these, every pod answers, the core servers know each other, and each slot is closed and has one owner. */
const settling: readonly Rule[] = [
  regainOwners,
  replaceEmptiedPrimary,
  takeOver,
  evacuate,
  dropUnusedPods,
  awaitMembers,
  grow,
  awaitNewPods,
  awaitMigrations,
  clearReturningClaims,
  recycleBlankPods,
  meet,
  giveUpLostOwner,
  form,
  coverSlots,
  finishOpenSlots,
  closeOpenSlots,
  settleContest,
];

const removal: readonly Rule[] = [resetLeavers, forgetLeavers, shrink, awaitDeparture];

/** These change who holds what, so their steps are given only while the core servers agree on how things stand. */
const reshaping: readonly Rule[] = [
  forgetStaleMembers,
  correctOwnAddresses,
  awaitEmptied,
  roll,
  drainExtraShard,
  handOver,
  freeReplica,
  moveSlots,
  attachReplicas,
  rebuildMarkedReplica,
  awaitSync,
  // Past here leavers hold no slot, no leaving primary holds a key, and every shard that stays has all its copies.
  ...removal,
  upgradeByFailover,
  spreadReplicas,
];

/** While a pod may be evicted at any moment, only those rules apply that give no slot to any server. */
const whileDeparting: readonly Rule[] = [
  awaitEvacuation,
  forgetStaleMembers,
  correctOwnAddresses,
  awaitEmptied,
  attachReplicas,
  awaitSync,
  (cluster) => (cluster.leaving.some(isOwner) ? undefined : firstMatch(removal, cluster)),
  awaitEviction,
];

/**
 * The next step towards the goal: that of the first rule that has one. Nothing is remembered between calls, so a step
 * may be cut short and the goal may change at any time.
 */
export function plan(goal: Goal, observed: Observed): Plan {
  const cluster = survey(goal, observed);
  const rules = cluster.servers.some(({ isDeparting }) => isDeparting) ? whileDeparting : reshaping;
  return firstMatch(settling, cluster) ?? onceAgreed(firstMatch(rules, cluster) ?? verify(cluster), cluster);
}

/** Keeps the keys safe and in reach, whatever the shape, for while an operation can neither go on nor be taken back. */
export function planRescue(goal: Goal, observed: Observed): Plan | undefined {
  return firstMatch(
    settling.filter((rule) => rule !== grow && rule !== dropUnusedPods),
    survey(goal, observed),
  );
}

/** For an operation that still has pods to replace or slots to move. */
function awaitEviction({ goal, observed, servers, leaving }: Survey): Plan | undefined {
  const { slotsBalanced, replicasBalanced } = healthOf(goal, observed);
  const hasWorkLeft =
    !slotsBalanced || !replicasBalanced || leaving.length > 0 || servers.some(({ isOutdated }) => isOutdated);
  const departing = namesOf(servers.filter(({ isDeparting }) => isDeparting));
  return goal.isNew && hasWorkLeft ? wait("pods", "Evacuating", `Waiting for ${departing} to be evicted`) : undefined;
}

function onceAgreed(next: Plan, { core }: Survey): Plan {
  const disagreement = findDisagreement(core);
  if (disagreement) return wait(next.stage, "ViewsDisagree", `Waiting for gossip: ${disagreement}`);
  const down = next.step.do === "move" || next.step.do === "done" ? core.find(({ view }) => view.isDown) : undefined;
  return down ? wait(next.stage, "ClusterDown", `Pod ${down.ref.name} does not take writes`) : next;
}

function verify({ goal, observed }: Survey): Plan {
  const failed = Object.entries(healthOf(goal, observed)).flatMap(([check, holds]) => (holds ? [] : [check]));
  if (failed.length > 0) return wait("verifying", "SomeChecksFailed", `Checks that fail: ${failed.join(", ")}`);
  return { stage: "verifying", step: { do: "done" } };
}
