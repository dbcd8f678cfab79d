import fc from "fast-check";
import { expect, test } from "vitest";
import { evictablePods } from "../rules/evacuation.ts";
import { SimulatedCluster } from "./cluster.test-support.ts";
import {
  assertReached,
  behaviours,
  formWithKeys,
  goals,
  keys,
  runPlanner,
  runs,
  takeStep,
} from "./simulation.test-support.ts";

const hosts = ["host-0", "host-1", "host-2"];
const small = goals.map((goal) => ({ ...goal, primaries: Math.min(goal.primaries, 4) }));

function formed(kind, shape) {
  const cluster = new SimulatedCluster(kind);
  const goal = { ...shape, isEphemeral: !kind.keepsPvcs };
  cluster.hostOf = (ordinal) => {
    const open = hosts.filter((host) => !cluster.cordoned.has(host));
    return open[ordinal % open.length];
  };
  formWithKeys(goal, cluster);
  return { cluster, goal };
}

/** Evicts each pod at some time after it may go. Returns whether the host is empty within `attempts` steps. */
function drain(goal, cluster, host, { attempts = 3000, kept = keys } = {}) {
  cluster.cordoned.add(host);
  for (let attempt = 0; attempt < attempts; attempt++) {
    if (cluster.pods.every((pod) => pod.host !== host)) return true;
    const evictable = evictablePods(goal, cluster.observe());
    if (takeStep(goal, cluster, kept).do === "done") cluster.tick();
    for (const [ordinal, { uid }] of cluster.pods.entries())
      if (evictable.includes(uid) && cluster.randomBelow(4) === 0) cluster.replace(ordinal);
  }
  return false;
}

test("hosts that are drained one straight after another all empty, and no key is lost", () => {
  const property = fc.property(behaviours, small, (kind, shape) => {
    const { cluster, goal } = formed(kind, shape);
    for (const host of hosts) {
      expect(drain(goal, cluster, host), `the drain of ${host} ends`).toBe(true);
      cluster.cordoned.clear();
    }
    runPlanner(goal, cluster, keys);
    assertReached(goal, cluster);
  });
  fc.assert(property, runs);
});

test("drains end though each pod can run only on the host of its volume, the extra pods too", () => {
  const property = fc.property(behaviours, small, (kind, shape) => {
    const { cluster, goal } = formed({ ...kind, keepsPvcs: true }, shape);
    const { volumeHosts, cordoned, hostOf: anywhere } = cluster;
    for (const [ordinal, { host }] of cluster.pods.entries()) volumeHosts.set(ordinal, host);
    cluster.hostOf = (ordinal) => {
      if (!volumeHosts.has(ordinal)) volumeHosts.set(ordinal, anywhere(ordinal));
      return cordoned.has(volumeHosts.get(ordinal)) ? undefined : volumeHosts.get(ordinal);
    };
    for (const host of hosts) {
      expect(drain(goal, cluster, host), `the drain of ${host} ends`).toBe(true);
      cordoned.clear();
      runPlanner(goal, cluster, keys);
      assertReached(goal, cluster);
    }
  });
  fc.assert(property, runs);
});

test("a drain ends though another pod is lost as it begins, or all come back at new addresses", () => {
  const property = fc.property(behaviours, small, fc.nat(), (kind, shape, pick) => {
    const { cluster, goal } = formed(kind, shape);
    if (kind.keepsPvcs) cluster.restart();
    else cluster.replace(pick % cluster.pods.length);
    const kept = keys.filter((key) => cluster.servers.some((server) => server.keys.has(key)));
    expect(drain(goal, cluster, "host-0", { kept })).toBe(true);
    cluster.cordoned.clear();
    runPlanner(goal, cluster, kept);
    assertReached(goal, cluster, kept);
  });
  fc.assert(property, runs);
});

test("with no room a shard's only copy stays, and goes once there is room", () => {
  const property = fc.property(behaviours, small, (kind, shape) => {
    const { cluster, goal } = formed(kind, { ...shape, replicasPerPrimary: 0 });
    for (const host of hosts) cluster.cordoned.add(host);
    expect(drain(goal, cluster, "host-0", { attempts: 150 })).toBe(false);
    expect(cluster.pods.length).toBeLessThanOrEqual(2 * goal.primaries);
    cluster.cordoned.clear();
    expect(drain(goal, cluster, "host-0")).toBe(true);
    cluster.cordoned.clear();
    runPlanner(goal, cluster, keys);
    assertReached(goal, cluster);
  });
  fc.assert(property, { ...runs, numRuns: runs.numRuns / 2 });
});

test("a drain in the middle of scaling or of an upgrade ends, and so does the operation", () => {
  const property = fc.property(
    behaviours,
    small,
    small,
    fc.boolean(),
    fc.nat(20),
    (kind, first, next, upgrades, limit) => {
      const { cluster, goal: before } = formed(kind, first);
      const goal = {
        ...before,
        ...(upgrades ? { upgrade: "RollingNPlusOne" } : { primaries: next.primaries }),
        isNew: true,
      };
      cluster.template += Number(upgrades);
      runPlanner(goal, cluster, keys, limit);
      expect(drain(goal, cluster, "host-0")).toBe(true);
      runPlanner(goal, cluster, keys);
      assertReached(goal, cluster);
    },
  );
  fc.assert(property, runs);
});

test("a host that is only cordoned leaves the cluster healthy, with every pod on it free to go", () => {
  const property = fc.property(behaviours, small, (kind, shape) => {
    const { cluster, goal } = formed(kind, shape);
    cluster.cordoned.add("host-0");
    runPlanner(goal, cluster, keys);
    const onIt = cluster.pods.filter(({ host }) => host === "host-0").map(({ uid }) => uid);
    expect(evictablePods(goal, cluster.observe())).toEqual(onIt);
    cluster.cordoned.clear();
    runPlanner(goal, cluster, keys);
    assertReached(goal, cluster);
  });
  fc.assert(property, runs);
});
