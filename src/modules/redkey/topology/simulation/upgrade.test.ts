import fc from "fast-check";
import { expect, test } from "vitest";
import { type Goal, slotCount } from "../model/types.ts";
import { plan } from "../plan.ts";
import { upgradeProgressOf } from "../upgrade-progress.ts";
import { SimulatedCluster } from "./cluster.test-support.ts";
import {
  assertReached,
  behaviours,
  formWithKeys,
  goals,
  keys,
  ownersOf,
  runPlanner,
  runs,
} from "./simulation.test-support.ts";

const small = goals.map((goal) => ({ ...goal, primaries: Math.ceil(goal.primaries / 2) }));
const rolling = small.map((goal): Goal => ({ ...goal, upgrade: "RollingNPlusOne" }));
const failingOver = small.map(
  (goal): Goal => ({ ...goal, replicasPerPrimary: goal.replicasPerPrimary || 1, upgrade: "Failover" }),
);
const either = fc.oneof(rolling, failingOver);

function outdated(kind, goal: Goal) {
  const cluster = new SimulatedCluster(kind);
  formWithKeys(goal, cluster);
  cluster.template++;
  return cluster;
}

test("a rolling upgrade keeps every key in all its copies, replaces each pod once, and can be run again", () => {
  const property = fc.property(behaviours, rolling, (kind, goal) => {
    const cluster = outdated(kind, goal);
    const size = cluster.pods.length;
    for (const round of [1, 2]) {
      const firstUids = new Set(cluster.pods.map(({ uid }) => uid));
      for (
        let steps = runPlanner(goal, cluster, keys, 1);
        steps.length > 0;
        steps = runPlanner(goal, cluster, keys, 1)
      ) {
        const [step] = steps;
        expect(step.do).not.toBe("failover");
        if (step.do === "recycle") for (const { uid } of step.nodes) expect(firstUids).toContain(uid);
        if (step.do !== "move") continue;
        for (const { to } of step.moves) {
          const copies = cluster.servers.filter(({ primaryId, isSynced }) => primaryId === to.id && isSynced);
          expect(copies.length).toBeGreaterThanOrEqual(goal.replicasPerPrimary);
        }
        expect(cluster.pods).toHaveLength(size + 1 + goal.replicasPerPrimary);
      }
      assertReached(goal, cluster);
      expect(cluster.slotsMoved).toBeLessThanOrEqual(round * (slotCount + Math.ceil(slotCount / goal.primaries)));
      cluster.template++;
    }
  });
  fc.assert(property, { ...runs, numRuns: runs.numRuns / 2 });
});

test("a rolling upgrade goes through Redkey Operator's steps, from the highest partition down", () => {
  const goal = { primaries: 3, replicasPerPrimary: 1, isEphemeral: true, upgrade: "RollingNPlusOne" } as const;
  const cluster = outdated({ seed: 1, keepsPvcs: false, movesAtomically: true }, goal);
  const reported: string[] = [];
  const observe = cluster.observe.bind(cluster);
  cluster.observe = () => {
    const observed = observe();
    const next = plan(goal, observed);
    const { substatus, partition } = upgradeProgressOf(goal, observed, next);
    if (next.stage !== "pods" && reported.at(-1) !== `${substatus} ${partition}`)
      reported.push(`${substatus} ${partition}`);
    return observed;
  };
  runPlanner(goal, cluster, keys);
  expect([...new Set(reported)]).toEqual([
    "AddingExtraNode 2",
    ...[2, 1, 0].flatMap((partition) => [`DrainingNode ${partition}`, `RollingUpdate ${partition}`]),
    "MovingLastSlots 0",
    "RemovingExtraNode 0",
  ]);
});

test("a failover upgrade moves no slot, adds no pod, and never has two copies away at once", () => {
  const property = fc.property(behaviours, failingOver, (kind, goal) => {
    const cluster = outdated(kind, goal);
    const size = cluster.pods.length;
    while (runPlanner(goal, cluster, keys, 1).length > 0) {
      expect(cluster.pods).toHaveLength(size);
      const spare = cluster.servers.filter(({ slots, primaryId }) => slots.length === 0 && !primaryId);
      expect(spare.length).toBeLessThanOrEqual(1);
    }
    assertReached(goal, cluster);
    expect(cluster.slotsMoved).toBe(0);
  });
  fc.assert(property, { ...runs, numRuns: runs.numRuns / 2 });
});

test("an upgrade that is given up midway, for an older or a newer template or another shape, loses no key", () => {
  const abandonedGoals = fc.array(fc.tuple(either, fc.integer({ min: 1, max: 30 }), fc.nat(2)), {
    minLength: 1,
    maxLength: 3,
  });
  const property = fc.property(
    behaviours,
    small,
    abandonedGoals,
    either,
    fc.nat(2),
    (kind, first, abandoned, last, template) => {
      const cluster = outdated(kind, first);
      for (const [goal, limit, interim] of abandoned) {
        cluster.template = interim;
        runPlanner(goal, cluster, keys, limit);
      }
      cluster.template = template;
      runPlanner(last, cluster, keys);
      assertReached(last, cluster);
    },
  );
  fc.assert(property, runs);
});

test("a pod that is lost at any step of an upgrade costs no key, if it had a volume or a replica", () => {
  const property = fc.property(behaviours, either, fc.nat(40), fc.nat(), (kind, upgrade, limit, pick) => {
    const goal = { ...upgrade, isEphemeral: !kind.keepsPvcs };
    const cluster = outdated(kind, goal);
    runPlanner(goal, cluster, keys, limit);
    const ordinal = pick % cluster.pods.length;
    const victim = cluster.servers[ordinal];
    const failoverTargets = cluster.servers.filter(({ primaryId, isSynced }) => primaryId === victim.id && isSynced);
    // A server that is told to stop lets its replicas catch up first.
    for (const failoverTarget of failoverTargets) failoverTarget.keys = new Set(victim.keys);
    fc.pre(
      kind.keepsPvcs ||
        failoverTargets.length > 0 ||
        victim.primaryId !== undefined ||
        (!ownersOf(cluster).includes(victim) && victim.keys.size === 0),
    );
    cluster.replace(ordinal);
    runPlanner(goal, cluster, keys);
    assertReached(goal, cluster);
  });
  fc.assert(property, runs);
});
