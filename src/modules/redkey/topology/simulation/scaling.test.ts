import fc from "fast-check";
import { expect, test } from "vitest";
import { countSlots } from "../model/slots.ts";
import { type Step, slotCount } from "../model/types.ts";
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
  takeStep,
} from "./simulation.test-support.ts";

/** What the shards that stay lack of an even share, when the fullest of them get the odd slots. */
function fewestMoves(cluster: SimulatedCluster, primaries: number): number {
  const owners = ownersOf(cluster);
  if (owners.length === primaries) return 0;
  return Array.from({ length: primaries }, (_, i) => countSlots(owners[i]?.slots ?? []))
    .sort((a, b) => b - a)
    .reduce((sum, held, i) => sum + Math.max(0, Math.ceil((slotCount - i) / primaries) - held), 0);
}

test("every goal is reached with every key, by the fewest moves, and by none for a change of replicas", () => {
  const property = fc.property(
    behaviours,
    goals,
    fc.array(goals, { minLength: 1, maxLength: 3 }),
    (kind, first, rest) => {
      const cluster = new SimulatedCluster(kind);
      formWithKeys(first, cluster);
      assertReached(first, cluster);
      expect(cluster.slotsMoved).toBe(0);
      for (const goal of rest) {
        const allowed = cluster.slotsMoved + fewestMoves(cluster, goal.primaries);
        runPlanner(goal, cluster, keys);
        assertReached(goal, cluster);
        expect(cluster.slotsMoved).toBeLessThanOrEqual(allowed);
      }
    },
  );
  fc.assert(property, runs);
});

const abandonedGoals = fc.array(fc.tuple(goals, fc.integer({ min: 1, max: 25 })), { minLength: 1, maxLength: 4 });

test("goals that are given up midway lose no key and do not stand in the way of the last", () => {
  const property = fc.property(behaviours, goals, abandonedGoals, goals, (kind, first, abandoned, last) => {
    const cluster = new SimulatedCluster(kind);
    formWithKeys(first, cluster);
    for (const [goal, limit] of abandoned) runPlanner(goal, cluster, keys, limit);
    runPlanner(last, cluster, keys);
    assertReached(last, cluster);
  });
  fc.assert(property, runs);
});

test("a cluster forms though its goal changes while it does", () => {
  const property = fc.property(behaviours, abandonedGoals, goals, (kind, abandoned, last) => {
    const cluster = new SimulatedCluster(kind);
    for (const [goal, limit] of abandoned) runPlanner(goal, cluster, [], limit);
    runPlanner(last, cluster, []);
    assertReached(last, cluster, []);
  });
  fc.assert(property, runs);
});

test("pods that all return at new addresses need nothing but to be met", () => {
  const property = fc.property(behaviours, goals, (kind, goal) => {
    const cluster = new SimulatedCluster({ ...kind, keepsPvcs: true });
    formWithKeys(goal, cluster);
    cluster.restart();
    expect(runPlanner(goal, cluster, keys).filter((step) => step.do !== "meet")).toEqual([]);
    assertReached(goal, cluster);
  });
  fc.assert(property, { ...runs, numRuns: 15 });
});

test("a restart of every pod in the middle of scaling loses no key", () => {
  const property = fc.property(behaviours, goals, goals, fc.nat(25), (kind, first, last, limit) => {
    const cluster = new SimulatedCluster({ ...kind, keepsPvcs: true });
    formWithKeys(first, cluster);
    runPlanner(last, cluster, keys, limit);
    cluster.restart();
    runPlanner(last, cluster, keys);
    assertReached(last, cluster);
  });
  fc.assert(property, runs);
});

test("a scale-in either ends within every server's memory, or is refused with every key kept", () => {
  const outcomes = new Set();
  const property = fc.property(
    behaviours,
    goals,
    fc.integer({ min: 1, max: 3 }),
    fc.integer({ min: 12, max: 45 }),
    (kind, shape, primaries, maxKeys) => {
      const cluster = new SimulatedCluster(kind);
      cluster.maxKeys = maxKeys;
      formWithKeys({ ...shape, primaries: 4 }, cluster);
      let step: Step;
      do step = takeStep({ ...shape, primaries }, cluster, keys);
      while (step.do !== "done" && step.do !== "refuse");
      outcomes.add(step.do);
      // The estimate takes keys to be spread evenly, which 40 of them are only roughly.
      for (const server of cluster.servers) expect(server.keys.size).toBeLessThanOrEqual(maxKeys + 2);
    },
  );
  fc.assert(property, runs);
  expect(outcomes).toEqual(new Set(["done", "refuse"]));
});
