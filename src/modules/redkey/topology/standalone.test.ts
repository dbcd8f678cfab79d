import { expect, test } from "vitest";
import { evictableStandalonePods, planStandalone } from "./standalone.ts";

const follows = (ordinal, isSynced = true, copy = "followed") => ({
  server: { replication: { host: `ip-${ordinal}`, port: 6379, isSynced, copy, offset: 0 } },
});
const rewriting = (ordinal) => ({ server: { ...follows(ordinal).server, isRewriting: true } });
const drained = { isBeingDrained: true };
const restarted = { server: { isSyncGated: true, keys: 0 } };
const holding = { server: { keys: 9 } };
const pending = { server: undefined, isRunning: false };

function stateOf(fixtures, fields = {}) {
  const pods = fixtures.map((fixture, ordinal) => ({
    ...{ ordinal, name: `db-${ordinal}`, uid: `${ordinal}`, ip: `ip-${ordinal}`, isRunning: true, server: {} },
    ...fixture,
  }));
  return { size: pods.length, pods, servingOrdinal: 0, port: 6379, ...fields };
}

const away = { servingOrdinal: 1 };
const upgrading = { isUpgrading: true };

test.each([
  ["at rest", [{}], {}, "done", []],
  ["asked to leave", [drained], {}, "resize 2", []],
  ["with no room", [drained, pending], {}, "wait", []],
  ["with a successor", [drained, {}], {}, "follow db-1", []],
  ["while that copies", [drained, follows(0, false, "none")], {}, "wait", []],
  ["once that is in sync", [drained, follows(0)], {}, "switchOver db-0", []],
  ["while that writes the keys to its volume", [drained, rewriting(0)], { isDurable: true }, "wait", []],
  ["while its first pod does", [rewriting(1), {}], { ...away, isDurable: true }, "wait", []],
  ["after the switch-over", [{ ...drained, ...follows(1) }, {}], {}, "serve db-1", []],
  ["when the switch-over broke off", [{ ...drained, ...follows(1, false) }, pending], {}, "promote db-0", []],
  ["once the Service has followed", [{ ...drained, ...follows(1) }, {}], away, "done", ["0"]],
  ["when its first pod is back", [{}, {}], away, "follow db-0", []],
  ["when the successor is asked to leave too", [follows(1), drained], away, "switchOver db-1", []],
  ["when both are asked to leave", [{ ...drained, ...follows(1) }, drained], away, "resize 3", ["0"]],
  [
    "deleted while its copy is asked to leave",
    [
      { ...drained, isDeleted: true },
      { ...drained, ...follows(0) },
    ],
    {},
    "switchOver db-0",
    [],
  ],
  [
    "whose first pod cannot return to its volume",
    [{ ...pending, isBlockedByVolume: true }, drained],
    away,
    "resize 3",
    [],
  ],
  [
    "in an upgrade, with its first pod cordoned",
    [{ ...drained, isOutdated: true, ...follows(1) }, {}],
    { ...away, ...upgrading },
    "wait",
    ["0"],
  ],
  [
    "restarted from a snapshot beside its copy",
    [{ server: { isSyncGated: true } }, follows(0, false)],
    { isDurable: true },
    "serve db-1",
    [],
  ],
  ["whose room an unused pod has taken", [{ ...pending, ip: undefined }, {}], {}, "resize 1", []],
  ["while its upgrade is held up", [{}, follows(0)], { isRepairOnly: true }, "done", []],
  [
    "restarted from its append-only file",
    [{ ...drained, server: { isSyncGated: true, isAppendOnly: true } }, follows(0, false)],
    { isDurable: true },
    "wait",
    [],
  ],
  ["back in its first pod", [{}, follows(0)], {}, "resize 1", []],
  ["in an upgrade", [{ isOutdated: true }], upgrading, "resize 2", []],
  [
    "with its keys in the new pod",
    [{ isOutdated: true, ...follows(1) }, {}],
    { ...away, ...upgrading },
    "replace db-0",
    [],
  ],
  ["restarted empty beside its copy", [{ server: { isSyncGated: true } }, follows(0, false)], {}, "serve db-1", []],
  ["restarted beside the pod that had taken over", [restarted, holding], {}, "serve db-1", []],
  ["whose Service is back at a pod that has restarted", [holding, restarted], away, "serve db-0", []],
  [
    "whose Service is back at a pod with an old append-only file",
    [holding, { server: { ...restarted.server, isAppendOnly: true, keys: 5 } }],
    { ...away, isDurable: true },
    "serve db-0",
    [],
  ],
  ["gone, beside its copy", [pending, follows(0, false)], {}, "serve db-1", []],
  ["gone from its volume, which has more than the copy", [pending, follows(0, false)], { isDurable: true }, "wait", []],
  ["silent, beside its copy", [{ server: undefined }, { ...drained, ...follows(0, false) }], {}, "wait", []],
  [
    "that follows a server elsewhere",
    [{ ...drained, ...follows(9) }, follows(9)],
    { replicatesExternal: true },
    "serve db-1",
    [],
  ],
])("a standalone server %s", (_, fixtures, fields, expected, evictable) => {
  const state = stateOf(fixtures, fields);
  const step = planStandalone(state);
  expect([`${step.do} ${step.size ?? step.pod?.name ?? ""}`.trim(), evictableStandalonePods(state)]).toEqual([
    expected,
    evictable,
  ]);
});
