import { expect, test } from "vitest";
import { evictableStandalonePods, planStandalone } from "./standalone.ts";

const follows = (ordinal, isSynced = true, copy = "followed") => ({
  server: { replication: { host: `ip-${ordinal}`, port: 6379, isSynced, copy, offset: 0 } },
});
const rewriting = (ordinal) => ({
  server: { ...follows(ordinal).server, isRewriting: true },
});
const departing = { isDeparting: true };
const restarted = { server: { isUnadmitted: true, keys: 0 } };
const holding = { server: { keys: 9 } };
const pending = { server: undefined, isRunning: false };

function stateOf(sketches, fields = {}) {
  const pods = sketches.map((sketch, ordinal) => ({
    ...{ ordinal, name: `db-${ordinal}`, uid: `${ordinal}`, ip: `ip-${ordinal}`, isRunning: true, server: {} },
    ...sketch,
  }));
  return { size: pods.length, pods, servingOrdinal: 0, port: 6379, ...fields };
}

const away = { servingOrdinal: 1 };
const upgrading = { isUpgrading: true };

test.each([
  ["at rest", [{}], {}, "done", []],
  ["asked to leave", [departing], {}, "resize 2", []],
  ["with no room", [departing, pending], {}, "wait", []],
  ["with a successor", [departing, {}], {}, "follow db-1", []],
  ["while that copies", [departing, follows(0, false, "none")], {}, "wait", []],
  ["once that is in sync", [departing, follows(0)], {}, "switchOver db-0", []],
  ["while that writes the keys to its volume", [departing, rewriting(0)], { isDurable: true }, "wait", []],
  ["while its first pod does", [rewriting(1), {}], { ...away, isDurable: true }, "wait", []],
  ["after the switch-over", [{ ...departing, ...follows(1) }, {}], {}, "serve db-1", []],
  ["when the switch-over broke off", [{ ...departing, ...follows(1, false) }, pending], {}, "promote db-0", []],
  ["once the Service has followed", [{ ...departing, ...follows(1) }, {}], away, "done", ["0"]],
  ["when its first pod is back", [{}, {}], away, "follow db-0", []],
  ["when the successor is asked to leave too", [follows(1), departing], away, "switchOver db-1", []],
  ["when both are asked to leave", [{ ...departing, ...follows(1) }, departing], away, "resize 3", ["0"]],
  [
    "deleted while its copy is asked to leave",
    [
      { ...departing, isDeleted: true },
      { ...departing, ...follows(0) },
    ],
    {},
    "switchOver db-0",
    [],
  ],
  ["whose first pod cannot return to its volume", [{ ...pending, isStranded: true }, departing], away, "resize 3", []],
  [
    "in an upgrade, with its first pod cordoned",
    [{ ...departing, isOutdated: true, ...follows(1) }, {}],
    { ...away, ...upgrading },
    "wait",
    ["0"],
  ],
  [
    "restarted from a snapshot beside its copy",
    [{ server: { isUnadmitted: true } }, follows(0, false)],
    { isDurable: true },
    "serve db-1",
    [],
  ],
  ["whose room an unused pod has taken", [{ ...pending, ip: undefined }, {}], {}, "resize 1", []],
  ["while its upgrade is held up", [{}, follows(0)], { staysPut: true }, "done", []],
  [
    "restarted from its append-only file",
    [{ ...departing, server: { isUnadmitted: true, isAppendOnly: true } }, follows(0, false)],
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
  ["restarted empty beside its copy", [{ server: { isUnadmitted: true } }, follows(0, false)], {}, "serve db-1", []],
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
  ["silent, beside its copy", [{ server: undefined }, { ...departing, ...follows(0, false) }], {}, "wait", []],
  [
    "that follows a server elsewhere",
    [{ ...departing, ...follows(9) }, follows(9)],
    { followsOutside: true },
    "serve db-1",
    [],
  ],
])("a standalone server %s", (_, sketches, fields, expected, evictable) => {
  const state = stateOf(sketches, fields);
  const step = planStandalone(state);
  expect([`${step.do} ${step.size ?? step.pod?.name ?? ""}`.trim(), evictableStandalonePods(state)]).toEqual([
    expected,
    evictable,
  ]);
});
