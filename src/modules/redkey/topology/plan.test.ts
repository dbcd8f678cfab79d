import { describe } from "vitest";
import type { PodFixture } from "./observed.test-support.ts";
import { blank, check, of, unreachable } from "./observed.test-support.ts";

const all = { slots: "0-16383" };
const low = { slots: "0-8191" };
const high = { slots: "8192-16383" };
const pending = { isNew: true, pod: { node: undefined, ip: undefined } };
const behind = { node: { replication: { isSynced: false, offset: 0, copy: "none" } } };
const unsaved = { node: { replication: { isSynced: true, offset: 0, copy: "followed" }, isRewriting: true } };
const on = (host: string, more: PodFixture = {}) => ({ pod: { host }, ...more });
const open = (state: "importing" | "migrating", peer: number, keys: number) => ({
  node: { openSlots: [{ slot: 7, state, peerId: `n${peer}`, keys }] },
});

describe("pods", () =>
  check([
    ["the StatefulSet grows first", "3x1", [], "resize 6"],
    ["a new pod is awaited", "2x0", [all, { ...blank, ...unreachable }], "wait WaitingForPods"],
    ["a pod that does not exist yet is awaited", "2x0", [all], "wait WaitingForPods", 2],
    ["an unreachable member stops a scale-up", "3x0", [all, unreachable], "wait NodesUnreachable"],
    ["an unreachable leaving node is not treated as gone", "1x0", [all, of(0, unreachable)], "wait NodesUnreachable"],
    ["a cluster in which no pod answers is unreachable", "2x0", [unreachable, unreachable], "wait NodesUnreachable"],
    ["a terminating member is awaited", "1x1", [all, of(0, { pod: { isTerminating: true } })], "wait NodesUnreachable"],
    ["a scale-up that found no room can be taken back", "1x0", [all, pending], "resize 1"],
    [
      "a scale-up is not undone while its pod may be running",
      "1x0",
      [all, { ...blank, ...unreachable }],
      "wait WaitingForPods",
    ],
  ]));

describe("the upgrade of a single shard", () =>
  check([["waits for an extra pod that may hold every slot", "1x0", [blank, pending], "wait WaitingForPods"]], {
    upgrade: "RollingNPlusOne",
  }));

describe("forming", () =>
  check([
    ["blank servers are met", "3x0", [blank, blank, blank], "0 meets ip-1,ip-2"],
    ["the first primaries get the odd slots", "3x0", [{}, {}, {}], "add 0:0-5461 1:5462-10922 2:10923-16383"],
    ["it goes on where it was cut short", "2x0", [low, {}], "add 1:8192-16383"],
    ["it ends in the shape it began in", "3x0", [low, {}, {}], "add 1:8192-16383"],
    ["keys without slots prevent it", "2x0", [{}, { node: { keys: 1 } }], "wait SlotsUncovered"],
    [
      "keys on an owner with only part of its range prevent it",
      "2x0",
      [{ slots: "0-99", node: { keys: 1 } }, {}],
      "wait SlotsUncovered",
    ],
    ["slots in another layout prevent it", "2x0", [{ slots: "9000" }, {}], "wait SlotsUncovered"],
    [
      "a lost owner prevents it",
      "2x0",
      [{ ...low, sees: { 9: { slots: [[8192, 16383]] } } }, {}],
      "wait SlotOwnerLost",
    ],
    ["replicas follow in order", "2x2", [low, high, {}, {}, {}, {}], "replicate 2>0 3>0 4>1 5>1"],
    ["replicas prefer another host", "2x1", [on("a", low), on("b", high), on("a"), on("b")], "replicate 3>0 2>1"],
    ["one host is no obstacle", "2x1", [on("a", low), on("a", high), on("a"), on("a")], "replicate 2>0 3>1"],
    ["it is not done until the replicas sync", "1x1", [all, of(0, behind)], "wait ReplicasSyncing"],
    ["it is done once the replicas are in sync", "1x1", [all, of(0)], "done"],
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
    ["an empty server from a reused volume is reset", "2x0", [all, { ...blank, sees: { 0: {} } }], "reset 1"],
    ["a reused PVC with keys is refused", "2x0", [all, { ...blank, node: { keys: 1 } }], "refuse UnknownNodeHoldsData"],
    ["that PVC is not scaled away", "1x0", [all, { ...blank, node: { keys: 1 } }], "refuse UnknownNodeHoldsData"],
    ["a reused PVC with rival slots is refused", "2x0", [all, { ...blank, ...low }], "refuse UnknownNodeHoldsData"],
    [
      "reused PVCs that know only each other are reset",
      "3x0",
      [all, { ...blank, sees: { 2: {} } }, { ...blank, sees: { 1: {} } }],
      "reset 1,2",
    ],
    ["an owner that was forgotten is met", "2x0", [{ ...low, sees: { 1: null } }, high], "0 meets ip-1"],
    ["a stale member is forgotten", "2x0", [low, { ...high, sees: { 9: {} } }], "1 forget n9"],
    ["a stale member's replica gets another primary first", "1x1", [all, of(9, { sees: { 9: {} } })], "replicate 1>0"],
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
      "a target that claims the slot gets it",
      "2x0",
      [{ ...low, ...open("migrating", 1, 0) }, { slots: "7,8192-16383" }],
      "finish 0>1:7",
    ],
    [
      "a target with no keys is closed first",
      "2x0",
      [
        { ...high, ...open("importing", 1, 0) },
        { ...low, ...open("migrating", 0, 1) },
      ],
      "stabilize 0:7",
    ],
    ["the source is closed last", "2x0", [{ ...low, ...open("migrating", 1, 0) }, high], "stabilize 0:7"],
    [
      "keys left on a former owner follow the slot",
      "2x0",
      [low, { ...high, ...open("migrating", 0, 1) }],
      "finish 1>0:7",
    ],
    ["a replica's marker blocks no move", "2x1", [all, of(0, open("importing", 0, 0)), {}, {}], "move 0>2:8192-16383"],
    ["a replica with an open slot is reset", "1x1", [all, of(0, open("importing", 0, 0))], "reset 1"],
  ]));

describe("scaling", () => {
  const nonEmpty = { ...all, node: { keys: 9, usedBytes: 1000 } };
  check([
    ["an empty server leads a new shard", "2x1", [all, of(0), {}, {}], "move 0>2:8192-16383"],
    ["with no empty server, a replica is reset to lead the new shard", "2x0", [all, of(0)], "reset 1"],
    ["the shard with most replicas gives one up", "3x1", [low, high, of(0), of(1), of(1), of(1)], "reset 3"],
    ["the highest shard is drained", "1x0", [low, high], "move 1>0:8192-16383"],
    ["a drained low ordinal becomes a replica", "1x1", [all, {}, of(0), of(1)], "replicate 1>0"],
    [
      "shards within 2% keep their slots",
      "2x1",
      [{ slots: "0-8354" }, { slots: "8355-16383" }, {}, {}],
      "replicate 2>0 3>1",
    ],
    ["shards beyond 2% are evened", "2x0", [{ slots: "0-8355" }, { slots: "8356-16383" }], "move 0>1:8192-8355"],
    ["a surplus replica changes shard", "2x1", [low, high, of(0, behind), of(0)], "replicate 2>1"],
    [
      "a move may fill its target",
      "2x0",
      [nonEmpty, { node: { usedBytes: 100, maxmemoryBytes: 600 } }],
      "move 0>1:8192-16383",
    ],
    [
      "a move may not overflow",
      "2x0",
      [nonEmpty, { node: { usedBytes: 100, maxmemoryBytes: 599 } }],
      "refuse InsufficientMemory",
    ],
    ["a leaving primary fails over", "1x0", [of(1), all], "failover 0"],
    ["the failover waits for the replica's AOF rewrite", "1x0", [of(1, unsaved), all], "wait ReplicasSyncing"],
    ["the failover waits for the replica to sync", "1x0", [of(1, behind), all], "wait ReplicasSyncing"],
    ["a leaving primary with no replica is given one", "2x0", [low, of(0), high], "replicate 1>2"],
  ]);
});

describe("removal", () =>
  check([
    ["leaving replicas are reset first", "1x0", [all, {}, of(1)], "reset 2"],
    ["leaving primaries are reset after the replicas", "1x0", [all, {}], "reset 1"],
    ["a leaving primary with keys is not reset", "1x0", [all, { node: { keys: 1 } }], "wait KeysWithoutSlots"],
    ["no node goes before staying replicas sync", "1x1", [all, of(0, behind), of(0)], "wait ReplicasSyncing"],
    [
      "no node goes while servers disagree about slots",
      "1x1",
      [all, of(0, { sees: { 0: { slots: [[0, 9]] } } }), {}],
      "wait ViewsDisagree",
    ],
    ["a reset node is forgotten, not met", "2x0", [low, high, { sees: { 0: null, 1: null } }], "0,1 forget n2"],
    ["the StatefulSet shrinks once the node is forgotten", "1x0", [all, blank], "resize 1"],
    ["the removed pod's termination is awaited", "1x0", [all, blank], "wait PodsTerminating", 1],
  ]));

describe("a server that takes no writes yet", () =>
  check([
    ["gets no slots", "2x0", [all, { node: { isDown: true } }], "wait ClusterDown"],
    ["keeps the cluster from being done", "2x0", [low, { ...high, node: { isDown: true } }], "wait ClusterDown"],
  ]));

const strays = (...straySlots: number[]) => ({ node: { straySlots, keys: straySlots.length } });

describe("slots that have been wrong for a while", () =>
  check(
    [
      ["go to the server with their keys", "2x0", [{ slots: "9-8191" }, { ...high, ...strays(7) }], "claim 1:0-8"],
      [
        "have their keys gathered on one server first",
        "2x0",
        [
          { slots: "9-8191", ...strays(7) },
          { ...high, ...strays(7) },
        ],
        "finish 1>0:7",
      ],
      [
        "with no keys go to their last owner",
        "2x0",
        [{ slots: "9-8191", sees: { 1: { slots: [[0, 8]] } } }, high],
        "claim 1:0-8",
      ],
      ["with no last owner go to the emptiest", "2x0", [{ slots: "9-8191" }, high], "claim 0:0-8"],
      ["of two claims the higher epoch wins", "2x0", [low, { slots: "7,8192-16383" }], "finish 0>1:7"],
      ["the loser of a whole shard is left to become a replica", "1x1", [all, all], "wait SlotsContested"],
      [
        "a replaced primary claims nothing, as its new epoch would beat the new primary's",
        "2x0",
        [{ slots: "9-8191" }, { slots: "9-8191" }, high],
        "wait SlotsContested",
      ],
      [
        "the loser of a single slot claims nothing until it has handed that slot over",
        "2x0",
        [{ slots: "9-8192" }, { slots: "8192-16383", sees: { 0: { slots: [[0, 8]] } } }],
        "finish 0>1:8192",
      ],
      [
        "a deposed target is not given its open slot",
        "2x0",
        [low, { ...high, ...open("importing", 0, 1) }, high],
        "wait SlotsContested",
      ],
      [
        "a deposed source does not give one away",
        "2x0",
        [low, { ...high, ...open("importing", 0, 1) }, low],
        "wait SlotsContested",
      ],
      [
        "an open slot goes to the replica that took over from its target",
        "2x0",
        [
          { ...low, ...open("migrating", 9, 1) },
          { ...high, ...strays(7) },
        ],
        "finish 0>1:7",
      ],
    ],
    { unchangedMs: 2000 },
  ));

describe("placement", () =>
  check([
    [
      "replicas beside their primaries are swapped",
      "2x1",
      [on("a", low), on("b", high), on("a", of(0)), on("b", of(1))],
      "replicate 2>1 3>0",
    ],
    [
      "replicas are not swapped if that would help neither",
      "2x1",
      [on("a", low), on("a", high), on("a", of(0)), on("b", of(1))],
      "done",
    ],
  ]));

const filled = (usedBytes, maxmemoryBytes) => ({ node: { usedBytes, maxmemoryBytes, keys: usedBytes > 2 ? 1 : 0 } });
const old = (fixture: PodFixture = {}) => ({ ...fixture, isOld: true });

describe("outdated pods outside an upgrade", () => check([["are left alone", "1x1", [old(all), old(of(0))], "done"]]));

describe("a rolling upgrade", () =>
  check(
    [
      ["adds a shard", "1x1", [old(all), old(of(0))], "resize 4"],
      ["gives it its replicas", "1x1", [old(all), old(of(0)), {}, {}], "replicate 3>2"],
      ["lets them sync", "1x1", [old(all), old(of(0)), {}, of(2, behind)], "wait ReplicasSyncing"],
      ["drains the highest shard into it", "2x0", [old(low), old(high), {}], "move 1>2:8192-16383"],
      [
        "a full cache fits in a server of the same size",
        "1x0",
        [old({ ...all, ...filled(99, 100) }), filled(2, 100)],
        "move 0>1:0-16383",
      ],
      [
        "a full cache does not fit in a smaller server",
        "1x0",
        [old({ ...all, ...filled(99, 100) }), filled(2, 90)],
        "refuse InsufficientMemory",
      ],
      [
        "a full cache fits on its way back from the extra shard",
        "1x0",
        [
          { ...low, ...filled(51, 100) },
          { ...high, ...filled(51, 100) },
        ],
        "move 1>0:8192-16383",
      ],
      ["drains whichever pod is the primary now", "1x1", [old(of(1)), old(all), {}, of(2)], "move 1>2:0-16383"],
      [
        "finishes a drain that has begun",
        "2x0",
        [old({ slots: "0-99" }), old(high), { slots: "100-8191" }],
        "move 0>2:0-99",
      ],
      ["resets the drained shard", "1x1", [old(), old(of(0)), all, of(2)], "reset 0,1"],
      ["does not reset a drained shard with keys", "1x0", [old({ node: { keys: 1 } }), all], "wait KeysWithoutSlots"],
      ["has it forgotten", "1x0", [old(blank), { ...all, sees: { 9: {} } }], "1 forget n9"],
      ["then deletes its pods", "1x0", [old(blank), all], "recycle 0"],
      ["moves the extra shard's slots back", "1x1", [{}, of(0), all, of(2)], "move 2>0:0-16383"],
    ],
    { upgrade: "RollingNPlusOne" },
  ));

describe("a failover upgrade", () =>
  check(
    [
      ["begins with a replica of the highest shard", "2x1", [old(low), old(high), old(of(0)), old(of(1))], "reset 3"],
      ["halts while the new one has not synced", "1x1", [old(all), of(0, behind)], "wait ReplicasSyncing"],
      ["waits for the new replica's AOF rewrite", "1x1", [old(all), of(0, unsaved)], "wait ReplicasSyncing"],
      ["then fails over to it", "2x1", [old(low), old(high), of(0), old(of(1))], "failover 2"],
      ["and does not wait for the old primary to sync", "1x1", [old(of(1, behind)), all], "reset 0"],
    ],
    { upgrade: "Failover" },
  ));
