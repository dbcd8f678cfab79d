import assert from "node:assert/strict";
import fc from "fast-check";
import { topologyHealthOf } from "../health.ts";
import { countSlots, hasSlot } from "../model/slots.ts";
import { type Goal, type Step, slotCount } from "../model/types.ts";
import { plan } from "../plan.ts";
import { hasKeysLostByPrimary } from "../rules/lost-primaries.ts";
import type { SimulatedCluster } from "./cluster.test-support.ts";
import type { SimulatedServer } from "./server.test-support.ts";
import { commandsOf } from "./steps.test-support.ts";

export const keys = Array.from({ length: 40 }, (_, i) => i * 419);
export const runs = { seed: 16384, numRuns: Number(process.env.KEELSON_RUNS ?? 40) };

export const goals = fc.record({
  primaries: fc.integer({ min: 1, max: 7 }),
  replicasPerPrimary: fc.integer({ min: 0, max: 2 }),
  isEphemeral: fc.constant(false),
});
export const behaviours = fc.record({
  seed: fc.noShrink(fc.nat()),
  keepsPvcs: fc.boolean(),
  movesAtomically: fc.boolean(),
  demotesWhenDrained: fc.boolean(),
  gossipsBans: fc.boolean(),
});

export function ownersOf(cluster: SimulatedCluster): SimulatedServer[] {
  return cluster.servers.filter(({ slots }) => slots.length > 0);
}

/** Follows the plan until it is done or `limit` steps have acted. */
export function runPlanner(goal: Goal, cluster: SimulatedCluster, stored: readonly number[], limit = Infinity): Step[] {
  const taken: Step[] = [];
  for (let attempts = 0; taken.length < limit; attempts++) {
    const step = takeStep(goal, cluster, stored);
    if (step.do === "refuse" || attempts > 3000) assert.fail(`stuck at ${JSON.stringify(step)}`);
    if (step.do === "done") break;
    if (step.do !== "wait") taken.push(step);
  }
  return taken;
}

/** A third of the steps are cut short. None may lose one of `stored`. */
export function takeStep(goal: Goal, cluster: SimulatedCluster, stored: readonly number[]): Step {
  openSyncGates(cluster);
  const { step } = plan(goal, cluster.observe());
  if (step.do === "done" || step.do === "refuse") return step;
  const cutShort = <T>(all: readonly T[]): T[] =>
    all.slice(0, cluster.randomBelow(3) ? undefined : cluster.randomBelow(all.length));
  if (step.do === "resize") {
    for (const server of cluster.servers.slice(step.size)) assertBlank(server);
    cluster.resize(step.size);
  } else if (step.do === "recycle") {
    for (const { ordinal } of cutShort(step.nodes)) {
      assertBlank(cluster.servers[ordinal]);
      cluster.replace(ordinal);
    }
  } else if (step.do !== "wait") {
    for (const command of cutShort(commandsOf(step, cluster))) command();
  }
  if (step.do === "wait" || cluster.randomBelow(2)) cluster.tick();
  const lost = stored.filter((key) => !cluster.servers.some((it) => it.keys.has(key)));
  assert.deepEqual(lost, [], `keys lost by ${step.do}`);
  return step;
}

function openSyncGates(cluster: SimulatedCluster): void {
  for (const server of cluster.servers.filter(({ isSyncGated }) => isSyncGated)) {
    const replicas = cluster.servers.filter(({ primaryId }) => primaryId === server.id);
    if (
      server.primaryId ||
      !replicas.some((replica) => hasKeysLostByPrimary(replica.nodeState(0), server.nodeState(0)))
    )
      server.isSyncGated = false;
  }
}

function assertBlank(server: SimulatedServer | undefined): void {
  assert.equal(server && server.slots.length + server.keys.size + server.known.size, 0, "removed a server in use");
}

export function formWithKeys(goal: Goal, cluster: SimulatedCluster): void {
  runPlanner(goal, cluster, []);
  for (const owner of ownersOf(cluster)) owner.keys = new Set(keys.filter((key) => hasSlot(owner.slots, key)));
  cluster.tick();
}

/** Each of `stored` must be with its slot's owner, where clients look for it. */
export function assertReached(goal: Goal, cluster: SimulatedCluster, stored = keys): void {
  const owners = ownersOf(cluster);
  const copies = owners.map(({ id }) => cluster.servers.filter((it) => it.primaryId === id && it.isSynced).length);
  assert.deepEqual(copies, Array(goal.primaries).fill(goal.replicasPerPrimary));
  assert.equal(cluster.servers.length, goal.primaries * (1 + goal.replicasPerPrimary));
  assert.equal(countSlots(owners.flatMap(({ slots }) => slots)), slotCount);
  assert(Object.values(topologyHealthOf(goal, cluster.observe())).every(Boolean), "it is not healthy");
  const misaddressed = cluster.servers.filter(({ ownIp, ip }) => ownIp !== "" && ownIp !== ip);
  assert(misaddressed.length === 0, "a server gives clients an old address");
  const misplaced = stored.filter((key) => !owners.some((owner) => owner.keys.has(key) && hasSlot(owner.slots, key)));
  assert.deepEqual(misplaced, [], "keys are not with their owners");
  if (goal.upgrade)
    assert(
      cluster.pods.every(({ template }) => template === cluster.template),
      "a pod is outdated",
    );
}
