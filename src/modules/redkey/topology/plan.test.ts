import { describe, expect, test } from "vitest";
import { observedOf, type Sketch, summarize } from "./observed.test-support.ts";
import { plan } from "./plan.ts";

/** The goal is written as primaries × replicas of each. */
type Row = [rule: string, goal: `${number}x${number}`, pods: Sketch[], step: string, size?: number];

function check(rows: Row[]): void {
  test.for(rows)("%s", ([, shape, pods, step, size]) => {
    const [primaries = 0, replicasPerPrimary = 0] = shape.split("x").map(Number);
    const next = plan({ primaries, replicasPerPrimary, isEphemeral: false }, observedOf(pods, size));
    expect(summarize(next.step)).toBe(step);
  });
}

const all = { slots: "0-16383" };
const low = { slots: "0-8191" };
const high = { slots: "8192-16383" };
const blank = { isNew: true };
const silent = { pod: { node: undefined } };
const pending = { isNew: true, pod: { node: undefined, ip: undefined } };
const behind = { node: { replication: { isSynced: false, offset: 0 } } };
const of = (follows: number, more: Sketch = {}) => ({ follows, ...more });
const on = (host: string, more: Sketch = {}) => ({ pod: { host }, ...more });
const open = (state: "importing" | "migrating", peer: number, keys: number) => ({
  node: { openSlots: [{ slot: 7, state, peerId: `n${peer}`, keys }] },
});

describe("pods", () =>
  check([
    ["the StatefulSet grows first", "3x1", [], "resize 6"],
    ["a new pod is awaited", "2x0", [all, { ...blank, ...silent }], "wait WaitingForPods"],
    ["a pod that does not exist yet is awaited", "2x0", [all], "wait WaitingForPods", 2],
    ["a silent member stops growth", "3x0", [all, silent], "wait NodesUnreachable"],
    ["a silent leaver is not taken for gone", "1x0", [all, of(0, silent)], "wait NodesUnreachable"],
    ["a cluster that is wholly silent is unreachable", "2x0", [silent, silent], "wait NodesUnreachable"],
    ["a terminating member is silent", "1x1", [all, of(0, { pod: { isTerminating: true } })], "wait NodesUnreachable"],
    ["a scale-up that found no room can be taken back", "1x0", [all, pending], "resize 1"],
    ["but not past a pod that may be running", "1x0", [all, { ...blank, ...silent }], "wait WaitingForPods"],
  ]));

describe("forming", () =>
  check([
    ["blank servers are met", "3x0", [blank, blank, blank], "0 meets ip-1,ip-2"],
    ["the first primaries get the odd slots", "3x0", [{}, {}, {}], "add 0:0-5461 1:5462-10922 2:10923-16383"],
    ["it goes on where it was cut short", "2x0", [low, {}], "add 1:8192-16383"],
    ["it ends in the shape it began in", "3x0", [low, {}, {}], "add 1:8192-16383"],
    ["keys without slots rule it out", "2x0", [{}, { node: { keys: 1 } }], "wait SlotsUncovered"],
    [
      "so do keys on an owner that lacks slots",
      "2x0",
      [{ slots: "0-99", node: { keys: 1 } }, {}],
      "wait SlotsUncovered",
    ],
    ["so does another layout", "2x0", [{ slots: "9000" }, {}], "wait SlotsUncovered"],
    [
      "so does an owner that is gone",
      "2x0",
      [{ ...low, sees: { 9: { slots: [[8192, 16383]] } } }, {}],
      "wait SlotOwnerLost",
    ],
    ["replicas follow in order", "2x2", [low, high, {}, {}, {}, {}], "replicate 2>0 3>0 4>1 5>1"],
    ["or on another host", "2x1", [on("a", low), on("b", high), on("a"), on("b")], "replicate 3>0 2>1"],
    ["one host is no obstacle", "2x1", [on("a", low), on("a", high), on("a"), on("a")], "replicate 2>0 3>1"],
    ["it is not done until they sync", "1x1", [all, of(0, behind)], "wait ReplicasSyncing"],
    ["then it is", "1x1", [all, of(0)], "done"],
  ]));

describe("membership", () =>
  check([
    ["a member is met at its new address", "2x0", [{ ...low, sees: { 1: { ip: "old" } } }, high], "0 meets ip-1"],
    [
      "a handshake is left to end",
      "2x0",
      [{ ...all, sees: { 9: { ip: "ip-1", flags: ["handshake"] } } }, blank],
      "wait NodesMeeting",
    ],
    ["an empty returning claim is reset", "2x0", [all, { ...blank, sees: { 0: {} } }], "reset 1"],
    ["one with keys is refused", "2x0", [all, { ...blank, node: { keys: 1 } }], "refuse UnknownNodeHoldsData"],
    ["it is not shrunk away either", "1x0", [all, { ...blank, node: { keys: 1 } }], "refuse UnknownNodeHoldsData"],
    ["one with rival slots is refused", "2x0", [all, { ...blank, ...low }], "refuse UnknownNodeHoldsData"],
    [
      "claims cannot vouch for each other",
      "3x0",
      [all, { ...blank, sees: { 2: {} } }, { ...blank, sees: { 1: {} } }],
      "reset 1,2",
    ],
    ["an owner that was forgotten is met", "2x0", [{ ...low, sees: { 1: null } }, high], "0 meets ip-1"],
    ["a stale member is forgotten", "2x0", [low, { ...high, sees: { 9: {} } }], "1 forget n9"],
    ["but its replica is moved first", "1x1", [all, of(9, { sees: { 9: {} } })], "replicate 1>0"],
    [
      "a failing member stops everything",
      "2x0",
      [{ ...all, sees: { 1: { flags: ["master", "fail?"] } } }, {}],
      "wait ViewsDisagree",
    ],
    ["two claims to a slot are left to settle", "2x0", [all, high], "wait SlotsContested"],
  ]));

describe("open slots", () =>
  check([
    [
      "a running migration is awaited",
      "2x0",
      [{ ...all, node: { runningMigrations: 1 } }, {}],
      "wait MigrationRunning",
    ],
    ["a target with keys gets the slot", "2x0", [low, { ...high, ...open("importing", 0, 1) }], "finish 0>1:7"],
    [
      "so does one that claims it",
      "2x0",
      [{ ...low, ...open("migrating", 1, 0) }, { slots: "7,8192-16383" }],
      "finish 0>1:7",
    ],
    [
      "otherwise the source is closed",
      "2x0",
      [
        { ...high, ...open("importing", 1, 0) },
        { ...low, ...open("migrating", 0, 1) },
      ],
      "stabilize 1:7",
    ],
    ["and then the target", "2x0", [low, { ...high, ...open("importing", 0, 0) }], "stabilize 1:7"],
    [
      "keys left on a former owner are not hidden",
      "2x0",
      [low, { ...high, ...open("migrating", 0, 1) }],
      "refuse StrayKeys",
    ],
    ["a replica's marker blocks no move", "2x1", [all, of(0, open("importing", 0, 0)), {}, {}], "move 0>2:8192-16383"],
    ["that replica is rebuilt", "1x1", [all, of(0, open("importing", 0, 0))], "reset 1"],
  ]));

describe("scaling", () => {
  const laden = { ...all, node: { keys: 9, usedBytes: 1000 } };
  check([
    ["an empty server leads a new shard", "2x1", [all, of(0), {}, {}], "move 0>2:8192-16383"],
    ["without one a replica is freed", "2x0", [all, of(0)], "reset 1"],
    ["it comes from the shard with most copies", "3x1", [low, high, of(0), of(1), of(1), of(1)], "reset 3"],
    ["the highest shard is drained", "1x0", [low, high], "move 1>0:8192-16383"],
    ["a drained low ordinal becomes a replica", "1x1", [all, {}, of(0), of(1)], "replicate 1>0"],
    [
      "shards within 2% keep their slots",
      "2x1",
      [{ slots: "0-8354" }, { slots: "8355-16383" }, {}, {}],
      "replicate 2>0 3>1",
    ],
    ["those beyond it are evened", "2x0", [{ slots: "0-8355" }, { slots: "8356-16383" }], "move 0>1:8192-8355"],
    ["a surplus replica changes shard", "2x1", [low, high, of(0, behind), of(0)], "replicate 2>1"],
    ["a move may fill its target", "2x0", [laden, { node: { usedBytes: 100, maxBytes: 600 } }], "move 0>1:8192-16383"],
    ["but not overflow it", "2x0", [laden, { node: { usedBytes: 100, maxBytes: 599 } }], "refuse InsufficientMemory"],
    ["a leaving leader hands over", "1x0", [of(1), all], "failover 0"],
    ["only to a synced replica", "1x0", [of(1, behind), all], "wait ReplicasSyncing"],
    ["which is made if need be", "2x0", [low, of(0), high], "replicate 1>2"],
  ]);
});

describe("removal", () =>
  check([
    ["leaving replicas are reset first", "1x0", [all, {}, of(1)], "reset 2"],
    ["then leaving primaries", "1x0", [all, {}], "reset 1"],
    ["not while they hold keys", "1x0", [all, { node: { keys: 1 } }], "wait KeysWithoutSlots"],
    ["nor before the replicas that stay have synced", "1x1", [all, of(0, behind), of(0)], "wait ReplicasSyncing"],
    [
      "nor while a survivor thinks they own slots",
      "1x1",
      [all, of(0, { sees: { 0: { slots: [[0, 9]] } } }), {}],
      "wait ViewsDisagree",
    ],
    ["a reset leaver is forgotten, not met", "2x0", [low, high, { sees: { 0: null, 1: null } }], "0,1 forget n2"],
    ["a forgotten one is shrunk away", "1x0", [all, blank], "resize 1"],
    ["and its pod is seen out", "1x0", [all, blank], "wait PodsTerminating", 1],
  ]));

describe("a server that takes no writes yet", () =>
  check([
    ["gets no slots", "2x0", [all, { node: { isDown: true } }], "wait ClusterDown"],
    ["keeps the cluster from being done", "2x0", [low, { ...high, node: { isDown: true } }], "wait ClusterDown"],
  ]));
