import assert from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import { SimulatedCluster } from "./cluster.test-support.ts";
import { type Goal, type Step, slotCount } from "./contract.ts";
import { healthOf } from "./health.ts";
import { plan } from "./plan.ts";
import { countSlots, hasSlot } from "./slots.ts";
import { commandsOf } from "./steps.test-support.ts";

const keys = Array.from({ length: 40 }, (_, i) => i * 419);
const runs = { seed: 16384, numRuns: 40 };

const goals = fc.record({
  primaries: fc.integer({ min: 1, max: 7 }),
  replicasPerPrimary: fc.integer({ min: 0, max: 2 }),
  isEphemeral: fc.constant(false),
});
const traits = fc.record({
  seed: fc.noShrink(fc.nat()),
  keepsClaims: fc.boolean(),
  movesAtomically: fc.boolean(),
  demotesWhenDrained: fc.boolean(),
  gossipsBans: fc.boolean(),
});

function ownersOf(cluster: SimulatedCluster) {
  return cluster.servers.filter(({ slots }) => slots.length > 0);
}

/** Follows the plan until it is done or `limit` steps have acted, cutting a third of them short. */
function pursue(goal: Goal, cluster: SimulatedCluster, stored: readonly number[], limit = Infinity): Step[] {
  const taken: Step[] = [];
  for (let looks = 0; taken.length < limit; looks++) {
    const { step } = plan(goal, cluster.observe());
    if (step.do === "refuse" || looks > 600) assert.fail(`stuck at ${JSON.stringify(step)}`);
    if (step.do === "done") break;
    if (step.do !== "wait") taken.push(step);
    if (step.do === "resize") {
      for (const { slots, keys, known } of cluster.servers.slice(step.size)) {
        assert.equal(slots.length + keys.size + known.size, 0, "shrank away a server that is not blank");
      }
      cluster.resize(step.size);
    } else if (step.do !== "wait") {
      const commands = commandsOf(step, cluster);
      for (const command of commands.slice(0, cluster.roll(3) ? undefined : cluster.roll(commands.length))) command();
    }
    if (step.do === "wait" || cluster.roll(2)) cluster.tick();
    const lost = stored.filter(
      (key) => !cluster.servers.some((it) => it.keys.has(key) && (hasSlot(it.slots, key) || it.open.has(key))),
    );
    assert.deepEqual(lost, [], `keys lost by ${step.do}`);
  }
  return taken;
}

function formWithKeys(goal: Goal, cluster: SimulatedCluster): void {
  pursue(goal, cluster, []);
  for (const owner of ownersOf(cluster)) owner.keys = new Set(keys.filter((key) => hasSlot(owner.slots, key)));
  cluster.tick();
}

function expectReached(goal: Goal, cluster: SimulatedCluster): void {
  const owners = ownersOf(cluster);
  const copies = owners.map(({ id }) => cluster.servers.filter((it) => it.primaryId === id && it.isSynced).length);
  expect(copies).toEqual(Array(goal.primaries).fill(goal.replicasPerPrimary));
  expect(cluster.servers).toHaveLength(goal.primaries * (1 + goal.replicasPerPrimary));
  expect(countSlots(owners.flatMap(({ slots }) => slots))).toBe(slotCount);
  expect(Object.values(healthOf(goal, cluster.observe()))).not.toContain(false);
}

/** What the shards that stay lack of an even share, when the fullest of them get the odd slots. */
function fewestMoves(cluster: SimulatedCluster, primaries: number): number {
  const owners = ownersOf(cluster);
  if (owners.length === primaries) return 0;
  return Array.from({ length: primaries }, (_, i) => countSlots(owners[i]?.slots ?? []))
    .sort((a, b) => b - a)
    .reduce((sum, held, i) => sum + Math.max(0, Math.ceil((slotCount - i) / primaries) - held), 0);
}

test("every goal is reached with every key, by the fewest moves, and by none for a change of replicas", () => {
  const property = fc.property(traits, goals, fc.array(goals, { minLength: 1, maxLength: 3 }), (kind, first, rest) => {
    const cluster = new SimulatedCluster(kind);
    formWithKeys(first, cluster);
    expectReached(first, cluster);
    expect(cluster.slotsMoved).toBe(0);
    for (const goal of rest) {
      const allowed = cluster.slotsMoved + fewestMoves(cluster, goal.primaries);
      pursue(goal, cluster, keys);
      expectReached(goal, cluster);
      expect(cluster.slotsMoved).toBeLessThanOrEqual(allowed);
    }
  });
  fc.assert(property, runs);
});

const detours = fc.array(fc.tuple(goals, fc.integer({ min: 1, max: 25 })), { minLength: 1, maxLength: 4 });

test("goals that are given up midway lose no key and do not stand in the way of the last", () => {
  const property = fc.property(traits, goals, detours, goals, (kind, first, abandoned, last) => {
    const cluster = new SimulatedCluster(kind);
    formWithKeys(first, cluster);
    for (const [goal, limit] of abandoned) pursue(goal, cluster, keys, limit);
    pursue(last, cluster, keys);
    expectReached(last, cluster);
  });
  fc.assert(property, runs);
});

test("a cluster forms though its goal changes while it does", () => {
  const property = fc.property(traits, detours, goals, (kind, abandoned, last) => {
    const cluster = new SimulatedCluster(kind);
    for (const [goal, limit] of abandoned) pursue(goal, cluster, [], limit);
    pursue(last, cluster, []);
    expectReached(last, cluster);
  });
  fc.assert(property, runs);
});

test("pods that all return at new addresses need nothing but to be met", () => {
  const property = fc.property(traits, goals, (kind, goal) => {
    const cluster = new SimulatedCluster({ ...kind, keepsClaims: true });
    formWithKeys(goal, cluster);
    cluster.restart();
    expect(pursue(goal, cluster, keys).filter((step) => step.do !== "meet")).toEqual([]);
    expectReached(goal, cluster);
  });
  fc.assert(property, { ...runs, numRuns: 15 });
});

test("a restart of every pod in the middle of scaling loses no key", () => {
  const property = fc.property(traits, goals, goals, fc.nat(25), (kind, first, last, limit) => {
    const cluster = new SimulatedCluster({ ...kind, keepsClaims: true });
    formWithKeys(first, cluster);
    pursue(last, cluster, keys, limit);
    cluster.restart();
    pursue(last, cluster, keys);
    expectReached(last, cluster);
  });
  fc.assert(property, runs);
});
