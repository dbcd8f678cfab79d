import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { evictableGroupPods, planReplication } from "./plan.ts";
import { SimulatedGroup } from "./simulation.test-support.ts";

const runs = { seed: 6379, numRuns: Number(process.env.KEELSON_RUNS ?? 200) };
/** For each step, how many of its writes happen before the operator is killed. */
const cuts = fc.infiniteStream(fc.constantFrom(0, 1, 2, 9, 9, 9), { noHistory: true });
const shapes = fc.record({ replicas: fc.integer({ min: 1, max: 3 }), isDurable: fc.boolean() });

function step(group, goal, cut) {
  const state = { ...group.observe(), ...goal };
  const next = planReplication(state);
  for (const command of group.commandsOf(next).slice(0, cut.next().value)) command();
  for (const uid of evictableGroupPods({ ...group.observe(), ...goal }))
    group.replace(group.pods.find((pod) => pod.uid === uid).ordinal);
  group.tick();
  return next;
}

function converge(group, goal, cut) {
  for (let count = 0; count < 500; count++)
    if (step(group, goal, cut).do === "done" && !group.pods.some((pod) => pod.isBeingDrained || !pod.server)) return;
  throw new Error(`stuck at ${JSON.stringify(planReplication({ ...group.observe(), ...goal }))}`);
}

function formed({ replicas, isDurable }, cut) {
  const group = new SimulatedGroup(1 + replicas, isDurable);
  converge(group, { replicas }, cut);
  return group;
}

describe("on a simulated group, with steps cut short", () => {
  const changes = fc.record({
    replicas: fc.integer({ min: 0, max: 3 }),
    upgrade: fc.constantFrom(undefined, "RollingNPlusOne", "Failover"),
    drained: fc.subarray([0, 1, 2]),
  });

  test("scaling, upgrades and drains lose no write", () => {
    fc.assert(
      fc.property(shapes, fc.array(changes, { maxLength: 4 }), cuts, (shape, all, cut) => {
        const group = formed(shape, cut);
        for (const { replicas, drained, upgrade } of all) {
          if (upgrade) group.template++;
          for (const pod of group.pods) pod.isBeingDrained = drained.includes(pod.ordinal);
          const goal = { replicas, upgrade: upgrade && (replicas === 0 ? "RollingNPlusOne" : upgrade) };
          converge(group, goal, cut);
          converge(group, goal, cut);
          expect(group.pods.map(({ template }) => template)).toEqual(Array(1 + replicas).fill(group.template));
          expect(group.pods.filter(({ label }) => label)).toHaveLength(replicas);
          expect(group.primaryWrites).toEqual(group.acknowledged);
        }
      }),
      runs,
    );
  });

  test("after a crash, a lost pod or a cut, two servers never take writes, and every confirmed write is kept", () => {
    const faults = fc.record({
      kind: fc.constantFrom("crash", "replace", "cut"),
      pick: fc.nat(),
      seconds: fc.nat(40),
      downSeconds: fc.nat(10),
    });
    fc.assert(
      fc.property(shapes, fc.array(faults, { maxLength: 5 }), cuts, (shape, all, cut) => {
        const group = formed(shape, cut);
        for (const { kind, pick, seconds, downSeconds } of all) {
          const pod = group.pods[pick % 2 ? group.servingOrdinal : pick % group.pods.length];
          if (kind === "crash") group.crash(pod);
          else if (kind === "replace") group.replace(pod.ordinal);
          else pod.isCutOff = true;
          for (let second = 0; second < downSeconds; second++) group.tick();
          for (let second = 0; second < seconds; second++) step(group, shape, cut);
          if (seconds > 35) expect(group.pods[group.servingOrdinal].isCutOff).toBeFalsy();
          pod.isCutOff = false;
          converge(group, shape, cut);
          expect(group.confirmed.filter((write) => !group.primaryWrites.includes(write))).toEqual([]);
        }
      }),
      runs,
    );
  });
});

describe("when the selected pod is no primary", () => {
  const link = (fields) => ({
    host: "ip-0",
    port: 6379,
    isSynced: false,
    copy: "followed",
    offset: 10,
    historyId: "a",
    downSeconds: 1,
    ...fields,
  });
  const replica = (fields = {}, pod = { label: "readable" }) => ({
    ...pod,
    server: { keys: 5, replication: link(fields) },
  });
  const restarted = (keys, more) => ({
    server: { keys, replication: link({ host: "db", copy: "doubtful", downSeconds: -1 }), ...more },
  });
  const [silent, stopped] = [{}, { isRunning: false }];

  test.for([
    ["the freshest replica takes over", [stopped, replica(), replica({ offset: 11 })], "promote 2"],
    ["so does a fresher one that is being drained", [stopped, replica(), replica({ offset: 11 }, {})], "promote 2"],
    [
      "but not one that followed an earlier primary further",
      [stopped, replica(), replica({ offset: 99, historyId: "b" }, {})],
      "promote 1",
    ],
    [
      "a replica that may be fresher is waited for",
      [stopped, replica(), { label: "readable" }],
      "wait NodesUnreachable",
    ],
    [
      "a primary that its replicas hear stays",
      [silent, replica({ isSynced: true, silentSeconds: 1 })],
      "wait NodesUnreachable",
    ],
    ["one that they do not hear is left first", [silent, replica({ isSynced: true, silentSeconds: 5 })], "detach"],
    [
      "also if its pod is gone, as it may have been deleted by force",
      [{ ip: "new", isRunning: false }, replica()],
      "detach",
    ],
    ["then the fence is given time", [silent, replica({ port: 0, host: "", downSeconds: 4 })], "wait FencingPrimary"],
    ["and then the replica takes over", [silent, replica({ port: 0, host: "", downSeconds: 5 })], "promote 1"],
    ["a primary that was not fenced is waited for", [silent, replica({}, {})], "wait NodesUnreachable"],
    [
      "a volume beats a replica that was out of sync",
      [restarted(9, { isAppendOnly: true }), replica({}, {})],
      "promote 0",
    ],
    [
      "and a replica that dropped its keys for a sync",
      [restarted(9), { label: "readable", server: { keys: 0, replication: link({ copy: "doubtful", offset: 1 }) } }],
      "promote 0",
    ],
    [
      "a server that takes writes beats a selected one that has restarted",
      [restarted(9, { isAppendOnly: true }), { server: { keys: 9, isFenced: false } }],
      "promote 1",
    ],
    [
      "but a former primary, which is fenced, does not",
      [restarted(9, { isAppendOnly: true }), { server: { keys: 9, isFenced: true, replicaIps: [] } }],
      "promote 0",
    ],
    ["an empty volume yields to one with keys", [restarted(0), restarted(3)], "promote 1"],
    ["and waits for pods that have not started", [restarted(0), stopped], "wait WaitingForPods"],
    [
      "a server that a user has made a replica is left alone",
      [{ server: { keys: 1, replication: link({ host: "far", isSynced: true }) } }],
      "wait NoPrimary",
    ],
  ])("%s", ([, fixtures, expected]) => {
    const pods = fixtures.map((pod, ordinal) => ({
      ordinal,
      name: `db-${ordinal}`,
      uid: `${ordinal}`,
      ip: `ip-${ordinal}`,
      isRunning: true,
      ...pod,
    }));
    const next = planReplication({
      size: pods.length,
      pods,
      servingOrdinal: 0,
      replicas: pods.length - 1,
      isDurable: true,
      fenceSeconds: 5,
    });
    expect([next.do, next.pod?.ordinal ?? next.reason].join(" ").trim()).toBe(expected);
  });
});
