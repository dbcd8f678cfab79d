import { setTimeout } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { until } from "../../../tools/common/wait.ts";
import { serverImages } from "../../../tools/image/redis.ts";
import { eventsOf, kubectl } from "../../support/cluster/cluster.ts";
import {
  cutOff,
  deletePods,
  killable,
  operatorPods,
  signalServer,
  whileOperatorIsDown,
} from "../../support/redkey/faults.ts";
import { shapes } from "../../support/redkey/redkey-fixture.ts";
import { withRedkey } from "../../support/redkey/redkey-operator.ts";

const idOf = (redkey, ordinal) => redkey.cli(ordinal, "cluster", "myid");

async function running(t, fields = {}) {
  const redkey = await withRedkey(t);
  const { where = "memory", password, ...spec } = fields;
  redkey.password = password;
  const auth = password && (await redkey.storePassword(password));
  const robin = { config: { reconciler: { intervalSeconds: 2 } } };
  await redkey.create({ override: killable, robin, auth, ...spec, ...(await redkey.storageSpec(where, t, 6)) });
  await redkey.ready();
  await redkey.startWriter({ confirms: spec.replicasPerPrimary > 0 });
  return redkey;
}

/** The key `b` is in slot 3300, of the first primary. */
async function halfMove(redkey, from, to) {
  const [source, target] = [await idOf(redkey, from), await idOf(redkey, to)];
  for (const key of ["{b}moved", "{b}left"]) await redkey.put(key);
  await redkey.cli(to, "cluster", "setslot", "3300", "importing", source);
  await redkey.cli(from, "cluster", "setslot", "3300", "migrating", target);
  const { podIP } = (await redkey.pods())[to].status;
  expect(await redkey.cli(from, "migrate", podIP, "6379", "{b}moved", "0", "5000")).toBe("OK");
}

async function expectMoved(redkey) {
  for (const key of ["{b}moved", "{b}left"]) expect(await redkey.cli(0, "-c", "get", key)).toBe(key);
}

describe.concurrent("a Redkey", () => {
  test.for([
    ["redis7", 0, undefined],
    ["valkey", 1, "one"],
    ["redis8", 0, "one"],
    ["redis8", 1, undefined],
  ])(
    "of %s with %i replicas and password %s heals a forgotten node, deleted slots and imbalance",
    async ([engine, replicas, password], t) => {
      const redkey = await running(t, { image: serverImages[engine], replicasPerPrimary: replicas, password });
      const podIdentities = await redkey.podIdentities();
      const [first, second] = [await idOf(redkey, 0), await idOf(redkey, 1)];
      const damageWhilePaused = async (damage) => {
        await redkey.edit({ paused: true });
        await redkey.untilStatus("paused", ({ status }) => status === "Maintenance");
        await damage();
        await expect(redkey.expectShape(3, replicas)).rejects.toThrow();
        await redkey.edit({ paused: false });
      };
      const reshard = `--cluster reshard 127.0.0.1:6379 --cluster-from ${first} --cluster-to ${second} --cluster-yes`;
      for (const damage of [
        () => redkey.cli(0, "cluster", "delslotsrange", "0", "2000"),
        () => redkey.cliOnEveryPod("cluster", "delslotsrange", "5000", "6000"),
        () => redkey.cli(0, ...reshard.split(" "), "--cluster-slots", "150"),
      ]) {
        await damageWhilePaused(damage);
        await redkey.untilHealed(3, replicas);
      }
      await damageWhilePaused(() => redkey.cliOnEveryPod("cluster", "forget", second));
      // For a minute the servers remind each other to forget it, so it may be met and dropped several times.
      await setTimeout(65_000);
      await redkey.untilHealed(3, replicas);
      await redkey.expectIntact(3, replicas);
      expect(await redkey.podIdentities()).toEqual(podIdentities);
    },
  );

  test.for(["redis7", "valkey"])("of %s scales up though slots are open on any node, or unowned", async (engine, t) => {
    const redkey = await running(t, { image: serverImages[engine] });
    await whileOperatorIsDown(redkey, async () => {
      await halfMove(redkey, 0, 1);
      await redkey.cli(2, "cluster", "setslot", "16000", "migrating", await idOf(redkey, 0));
      await redkey.cli(2, "cluster", "setslot", "10", "importing", await idOf(redkey, 0));
      await redkey.cliOnEveryPod("cluster", "delslotsrange", "8000", "8500");
      await redkey.edit({ primaries: 4 });
    });
    await redkey.ready();
    await redkey.expectIntact(4, 0);
    await expectMoved(redkey);
  });

  test.for(["redis7", "redis8", "valkey"])(
    "of %s heals a half-moved slot, a slot conflict and a forced demotion",
    async (engine, t) => {
      const redkey = await withRedkey(t);
      await redkey.create({ image: serverImages[engine], replicasPerPrimary: 1 });
      await redkey.ready();
      await whileOperatorIsDown(redkey, () => halfMove(redkey, 0, 1));
      await redkey.untilHealed(3, 1);
      await expectMoved(redkey);

      await whileOperatorIsDown(redkey, async () => {
        for (const [ordinal, other] of [
          [0, 1],
          [1, 0],
        ]) {
          await redkey.cli(ordinal, "cluster", "setslot", "5", "node", await idOf(redkey, ordinal));
          await redkey.cli(ordinal, "cluster", "setslot", "6", "node", await idOf(redkey, other));
        }
        await redkey.cli(2, "cluster", "flushslots");
        expect(await redkey.cli(2, "cluster", "replicate", await idOf(redkey, 0))).toBe("OK");
      });
      await redkey.untilHealed(3, 1);
      await expectMoved(redkey);
    },
  );

  test.for(shapes)("in %s with %i replicas takes a deleted pod in again", async ([where, replicas], t) => {
    const redkey = await running(t, { where, replicasPerPrimary: replicas, image: serverImages.redis8 });
    for (const ordinal of replicas ? [1, 3] : [1]) {
      await deletePods(redkey, [ordinal], where === "memory" && replicas === 0);
      await redkey.untilHealed(3, replicas);
    }
    const { lost, acknowledged } = await redkey.readBack();
    const warnings = await eventsOf(redkey.namespace, "cache", "ShardLost");
    if (where === "volumes" || replicas > 0) return expect([lost, warnings]).toEqual([0, []]);
    expect(warnings).toMatchObject([{ type: "Warning", message: expect.stringContaining("5462-10922") }]);
    expect(lost).toBeGreaterThan(0);
    expect(lost).toBeLessThan(acknowledged / 2);
  });

  test.for([0, 1])(
    "on volumes with %i replicas keeps every key when all pods return at new addresses",
    async (replicas, t) => {
      const redkey = await running(t, { where: "volumes", replicasPerPrimary: replicas, image: serverImages.redis7 });
      const ids = await redkey.cliOnEveryPod("cluster", "myid");
      await deletePods(redkey, [0, 1, 2, 3, 4, 5]);
      await redkey.untilHealed(3, replicas);
      await redkey.expectIntact(3, replicas);
      expect(await redkey.cliOnEveryPod("cluster", "myid")).toEqual(ids);
    },
  );

  test("on volumes waits for a shard whose PVC is gone, until the user forgets its node", async (t) => {
    const redkey = await running(t, { where: "volumes" });
    const id = await idOf(redkey, 1);
    await redkey.kubectl("delete", "pvc", "data-cache-1", "--wait=false");
    await deletePods(redkey, [1]);
    await redkey.untilStatus("waiting", ({ conditions }) =>
      conditions.some(({ message }) => message.includes(`SlotOwnerLost: Node ${id}`)),
    );
    await redkey.cliOnEveryPod("cluster", "forget", id);
    await redkey.untilHealed(3, 0);
  });

  test.for(["redis7", "valkey"])(
    "of %s keeps confirmed keys when a primary restarts in place, empty",
    async (engine, t) => {
      const redkey = await running(t, { replicasPerPrimary: 1, image: serverImages[engine], robin: null });
      const id = await idOf(redkey, 0);
      await signalServer(redkey, 0, "-KILL");
      await until("the restart", async () => (await idOf(redkey, 0)) !== id);
      await redkey.untilHealed(3, 1);
      expect(await redkey.readBack()).toMatchObject({ lostConfirmed: 0 });
    },
  );

  test("keeps a primary that is cut off as a member, and mends a lost pod while an edit is refused", async (t) => {
    const redkey = await running(t, { replicasPerPrimary: 1 });
    const podIdentities = await redkey.podIdentities();
    await cutOff(redkey, 0, 12);
    await redkey.untilHealed(3, 1);
    expect([await redkey.podIdentities(), await redkey.cli(0, "role")]).toEqual([
      podIdentities,
      expect.stringMatching(/^slave/),
    ]);

    await redkey.edit({ config: "port 1" });
    await redkey.untilError("InvalidSpec");
    await deletePods(redkey, [0]);
    await until("the replica to rejoin", () => redkey.expectShape(3, 1).then(() => true), { everyMs: 1000 });
    await redkey.untilError("InvalidSpec");
    expect(await redkey.readBack()).toMatchObject({ lostConfirmed: 0 });
  });

  test("follows each setting of robin.config live, and restarts nothing for the rest of robin", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ override: killable });
    await redkey.ready();
    const podIdentities = await redkey.podIdentities();
    const tune = (config) => redkey.change({ robin: { config } });
    const observations = async () =>
      Number(/cmdstat_cluster\|nodes:calls=(\d+)/.exec(await redkey.cli(0, "info", "commandstats"))[1]);
    await redkey.change({
      robin: { image: "none", resources: { limits: { cpu: 1 } }, config: { profiling: { enabled: true } } },
    });

    await tune({ reconciler: { intervalSeconds: 1 } });
    const earlier = await observations();
    await until("more reads than the default interval allows", async () => (await observations()) > earlier + 15, {
      everyMs: 1000,
    });

    for (const [cluster, timeout] of [
      [{ clusterCommandTimeoutSeconds: 1, connectionMaxRetries: 3, connectionBackOffSeconds: 1 }, "3 s"],
      [{ connectionMaxRetries: 100, rebalanceTimeoutSeconds: 2 }, "2 s"],
    ]) {
      await tune({ cluster });
      await signalServer(redkey, 0, "-STOP");
      await redkey.edit({ config: `hz 1${timeout[0]}` });
      expect(JSON.stringify(await redkey.untilError("NodesUnreachable"))).toMatch(
        new RegExp(`no progress for ${timeout}.*within 1000 ms`),
      );
      await signalServer(redkey, 0, "-CONT");
      await redkey.ready();
    }
    expect(await redkey.podIdentities()).toEqual(podIdentities);
  });

  test("has its metrics follow its labels, keys and interval, and go with it", async (t) => {
    const redkey = await withRedkey(t, "metrics.enabled=true");
    const [{ metadata }] = await operatorPods(redkey);
    const scrape = () =>
      kubectl(["get", "--raw", `/api/v1/namespaces/${redkey.namespace}/pods/${metadata.name}:8080/proxy/metrics`]);
    const shows = (pattern) => until(`${pattern}`, async () => pattern.exec(await scrape())?.input, { everyMs: 500 });
    await redkey.create({ replicasPerPrimary: 1, robin: { config: { metrics: { collectionIntervalSeconds: 1 } } } });
    await redkey.ready();
    await redkey.put("b");
    await shows(/^redkey_cluster_healthy\{.*\} 1$/m);
    const text = await shows(
      /^redkey_keyspace_keys\{instanceId="cache-0",database="db0",cluster="cache",namespace="keelson-test-\w+"\} 1$/m,
    );
    const names = new Set(text.match(/^redkey_\w+/gm));
    const expected = `
      keyspace_hits keyspace_misses evicted_keys expired_keys connected_clients total_commands_processed version
      used_memory_rss maxmemory used_cpu_sys used_cpu_user used_cpu_sys_children used_cpu_user_children mem_aof_buffer
      total_net_input_bytes total_net_output_bytes keyspace_expires keyspace_avg_ttl cluster_metrics nodes_metrics
      cluster_membership_ok cluster_slots_covered_ok cluster_balanced_ok cluster_check_errors cluster_check_warnings
      cluster_check_command_output_code phase config_phase operation_total operation_duration_seconds_count
      time_to_ready_seconds_count config_creations_total cleanup_deleted_configs_total`;
    expect(expected.match(/\w+/g).filter((name) => !names.has(`redkey_${name}`))).toEqual([]);
    expect(text.match(/^redkey_nodes_metrics\{/gm)).toHaveLength(6);
    expect(text).toMatch(/^redkey_cluster_metrics\{cluster_state="ok"/m);
    expect(text).not.toContain("cluster_stats_messages");

    await redkey.change({
      robin: { config: { metrics: { redisInfoKeys: ["cmdstat_set"], metricsLabels: { team: 'a"b' } } } },
    });
    expect(await shows(/^redkey_cmdstat_set_calls\{team="a\\"b"/m)).not.toMatch(
      /redkey_keyspace_hits|^redkey_cluster_healthy\{cluster/m,
    );
    await redkey.change({ primaries: 4, robin: { config: { metrics: { redisInfoKeys: [] } } } });
    expect(await shows(/^redkey_operation_total\{operation="ScalingUp",result="success"\} 1$/m)).not.toMatch(
      /instanceId/,
    );
    await redkey.edit({ paused: true });
    await shows(/^redkey_operation_in_progress\{.*operation="Maintenance"\} 1$/m);
    await redkey.cli(0, "cluster", "delslots", "0");
    await shows(/^redkey_cluster_slots_covered_ok\{.*\} 0$/m);
    await redkey.kubectl("delete", "rk", "cache");
    await until("its series to go", async () => !(await scrape()).includes('="cache"'));
  });
});
