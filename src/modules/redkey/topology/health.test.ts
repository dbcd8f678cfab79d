import { expect, test } from "vitest";
import { topologyHealthOf } from "./health.ts";
import type { TopologyHealth } from "./model/types.ts";
import { observedOf, type PodFixture } from "./observed.test-support.ts";

const goal = { primaries: 2, replicasPerPrimary: 1, isEphemeral: true };
const healthy: PodFixture[] = [{ slots: "0-8191" }, { slots: "8192-16383" }, { follows: 0 }, { follows: 1 }];
const openSlots = [{ slot: 1, state: "migrating", peerId: "n1", keys: 0 }] as const;

test.for<[string, Record<number, PodFixture>, (keyof TopologyHealth)[]]>([
  ["a healthy cluster", {}, []],
  ["a stale member", { 0: { sees: { 9: {} } } }, ["membership"]],
  ["a handshake", { 0: { sees: { 9: { flags: ["handshake"] } } } }, ["membership"]],
  ["an old address", { 0: { sees: { 1: { ip: "old" } } } }, ["membership"]],
  ["a failing member", { 0: { sees: { 1: { flags: ["master", "fail"] } } } }, ["membership", "viewsAgree"]],
  ["an unreachable replica", { 3: { pod: { node: undefined } } }, ["membership", "replicasBalanced", "viewsAgree"]],
  ["an unowned slot", { 0: { slots: "1-8191" } }, ["slotsCovered"]],
  ["a slot with two owners", { 0: { slots: "0-8192" } }, ["slotsCovered"]],
  ["uneven shards", { 0: { slots: "0-8999" }, 1: { slots: "9000-16383" } }, ["slotsBalanced"]],
  ["uneven replicas", { 3: { follows: 0 } }, ["replicasBalanced"]],
  ["a chain of replicas", { 3: { follows: 2 } }, ["replicasBalanced"]],
  ["gossip that lags", { 2: { sees: { 3: { primaryId: "n0" } } } }, ["viewsAgree"]],
  ["an open slot", { 0: { node: { openSlots } } }, ["viewsAgree"]],
])("%s fails only the related checks", ([, changes, failed]) => {
  const health = topologyHealthOf(goal, observedOf(healthy.map((fixture, i) => ({ ...fixture, ...changes[i] }))));

  expect(Object.entries(health).flatMap(([check, holds]) => (holds ? [] : [check]))).toEqual(failed);
});

test("a cluster without pods passes no check", () => {
  expect(Object.values(topologyHealthOf(goal, observedOf([])))).not.toContain(true);
});
