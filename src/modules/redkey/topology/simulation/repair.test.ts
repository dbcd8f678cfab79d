import fc from "fast-check";
import { expect, test } from "vitest";
import { replicasOnPrimaryHost } from "../health.ts";
import { hasSlot, subtractRanges } from "../model/slots.ts";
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

const replicated = goals.map((goal) => ({ ...goal, replicasPerPrimary: goal.replicasPerPrimary || 1 }));
const picks = fc.array(fc.nat(), { minLength: 1, maxLength: 6 });

test("whichever pods are lost from memory, the keys of every shard that kept a copy are there afterwards", () => {
  const property = fc.property(behaviours, goals, picks, (kind, shape, lost) => {
    const goal = { ...shape, isEphemeral: true };
    const cluster = new SimulatedCluster({ ...kind, keepsPvcs: false });
    formWithKeys(goal, cluster);
    for (const pick of lost) cluster.replace(pick % cluster.pods.length);
    const kept = keys.filter((key) => cluster.servers.some((server) => server.keys.has(key)));
    runPlanner(goal, cluster, kept);
    assertReached(goal, cluster, kept);
  });
  fc.assert(property, runs);
});

test("whichever pods on volumes are lost, every key is there afterwards", () => {
  const property = fc.property(behaviours, goals, picks, (kind, goal, lost) => {
    const cluster = new SimulatedCluster({ ...kind, keepsPvcs: true });
    formWithKeys(goal, cluster);
    for (const pick of lost) cluster.replace(pick % cluster.pods.length);
    runPlanner(goal, cluster, keys);
    assertReached(goal, cluster);
  });
  fc.assert(property, runs);
});

test("when every primary is lost, so that nobody can vote, each shard's replica takes over", () => {
  const property = fc.property(behaviours, replicated, (kind, shape) => {
    const goal = { ...shape, isEphemeral: true };
    const cluster = new SimulatedCluster({ ...kind, keepsPvcs: false });
    formWithKeys(goal, cluster);
    for (const owner of ownersOf(cluster)) cluster.replace(cluster.servers.indexOf(owner));
    expect(runPlanner(goal, cluster, keys).map((step) => step.do)).toContain("takeOver");
    assertReached(goal, cluster);
  });
  fc.assert(property, { ...runs, numRuns: runs.numRuns / 2 });
});

test("deleted slots go back to the server that has their keys, whoever still remembers them", () => {
  const property = fc.property(behaviours, goals, fc.nat(16_000), fc.boolean(), (kind, goal, first, isEverywhere) => {
    const cluster = new SimulatedCluster(kind);
    formWithKeys(goal, cluster);
    for (const server of cluster.servers) {
      for (const peerEntry of [server, ...(isEverywhere ? server.known.values() : [])])
        peerEntry.slots = subtractRanges(peerEntry.slots, [[first, first + 383]]);
    }
    runPlanner(goal, cluster, keys);
    assertReached(goal, cluster);
  });
  fc.assert(property, { ...runs, numRuns: runs.numRuns / 2 });
});

test("a member that everyone has forgotten is taken in again", () => {
  const property = fc.property(behaviours, goals, fc.nat(), (kind, goal, pick) => {
    const cluster = new SimulatedCluster(kind);
    formWithKeys(goal, cluster);
    const { id, slots } = cluster.servers[pick % cluster.pods.length];
    for (const server of cluster.servers)
      if (server.id !== id && server.primaryId !== id) server.forget(id, cluster.now + 12);
    runPlanner(goal, cluster, keys);
    assertReached(goal, cluster);
    expect(
      keys.filter((key) => hasSlot(slots, key) && !cluster.servers.some((it) => it.id === id && it.keys.has(key))),
    ).toEqual([]);
  });
  fc.assert(property, { ...runs, numRuns: runs.numRuns / 2 });
});

test("with each host holding an even part of the pods, no replica stays on its primary's, even after pods move", () => {
  const property = fc.property(behaviours, replicated, fc.nat(), (kind, goal, turn) => {
    const hosts = 1 + goal.replicasPerPrimary;
    const cluster = new SimulatedCluster({ ...kind, keepsPvcs: true });
    cluster.hostOf = (ordinal) => `host-${ordinal % hosts}`;
    formWithKeys(goal, cluster);
    expect(replicasOnPrimaryHost(goal, cluster.observe())).toEqual([]);

    const size = cluster.pods.length;
    cluster.hostOf = (ordinal) => `host-${Math.floor(((ordinal + turn) % size) / goal.primaries)}`;
    cluster.restart();
    runPlanner(goal, cluster, keys);
    assertReached(goal, cluster);
    expect(replicasOnPrimaryHost(goal, cluster.observe())).toEqual([]);
  });
  fc.assert(property, { ...runs, numRuns: runs.numRuns / 2 });
});

test("a primary that restarts in place with no keys, under its old ID or a new one, never empties its replica", () => {
  const property = fc.property(
    behaviours,
    replicated,
    fc.nat(),
    fc.boolean(),
    fc.nat(30),
    (kind, shape, pick, keepsId, ticks) => {
      const goal = { ...shape, isEphemeral: true };
      const cluster = new SimulatedCluster({ ...kind, keepsPvcs: false });
      formWithKeys(goal, cluster);
      cluster.restartInPlace(cluster.servers.indexOf(ownersOf(cluster)[pick % goal.primaries]), keepsId);
      // The operator is down meanwhile.
      for (let tick = 0; tick < ticks; tick++) cluster.tick();
      runPlanner(goal, cluster, keys);
      assertReached(goal, cluster);
    },
  );
  fc.assert(property, runs);
});
