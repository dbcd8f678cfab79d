import { describe, expect, test } from "vitest";
import { attempt } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import { serverImages } from "../../../tools/image/redis.ts";
import { cluster, eventsOf } from "../../support/cluster/cluster.ts";
import { cutOff, deletePods, killable, signalServer, whileOperatorIsDown } from "../../support/redkey/faults.ts";
import { roundTrip, startRedisPy } from "../../support/redkey/redis-py.ts";
import { withRedkey } from "../../support/redkey/redkey-operator.ts";

const replication = { mode: "replication", primaries: 1, override: killable };
const primaryOf = async (redkey) =>
  Number((await redkey.kubectl("get", "svc/cache", "-o=jsonpath={.spec.selector}")).match(/cache-(\d+)/)[1]);

describe.concurrent("mode: replication", () => {
  test.for([
    ["valkey", "memory"],
    ["redis8", "volumes"],
  ])(
    "of %s in %s is made from a standalone server, upgraded and scaled, and loses no write",
    async ([engine, where], t) => {
      const redkey = await withRedkey(t);
      const spec = { primaries: 1, image: serverImages[engine], ...(await redkey.storageSpec(where, t, 4)) };
      await redkey.createUnderWrites({ ...spec, mode: "standalone" });
      const python = await startRedisPy(redkey);
      const [podIdentity] = await redkey.podIdentities();
      const on = (host, expression) => python({ host, isCluster: false }, expression);
      const poll = (probe) => t.expect.poll(probe, { timeout: 60_000, interval: 500 });

      await redkey.change({ mode: "replication", replicasPerPrimary: 2 });
      await redkey.expectIntact(1, 2);
      expect((await redkey.podIdentities())[0]).toBe(podIdentity);
      await poll(() => on("cache", roundTrip)).toBe(100);
      await poll(() => on("cache-read", "[client.role()[0], client.get('py-7')]")).toEqual(["slave", "7"]);

      await redkey.change({ version: "2" });
      await redkey.expectIntact(1, 2);
      expect([await primaryOf(redkey), await on("cache", "client.role()[0]")]).toEqual([1, "master"]);
      expect(await eventsOf(redkey.namespace, "cache", "TakingOver")).toEqual([]);

      if (where === "volumes") {
        // The volume of pod 0 is behind, and a new Redkey must still find the newest keys.
        await redkey.kubectl("delete", "rk", "cache", "--cascade=foreground");
        await redkey.create({ ...spec, mode: "replication", replicasPerPrimary: 2 });
        await redkey.ready();
        expect(await primaryOf(redkey)).toBe(1);
      }
      await redkey.change({ replicasPerPrimary: 0 });
      await redkey.expectShape(1, 0);
      expect(await redkey.readBackOnceWriting()).toMatchObject({ lost: 0 });
      await expect(redkey.edit({ mode: "standalone" })).rejects.toThrow("except from standalone to replication");
    },
  );

  test.for([
    ["redis7", "memory"],
    ["valkey", "volumes"],
  ])(
    "of %s in %s replaces a primary that crashes, is deleted or freezes, and keeps what WAIT confirmed",
    async ([engine, where], t) => {
      const redkey = await withRedkey(t);
      await redkey.create({
        ...replication,
        replicasPerPrimary: 1,
        image: serverImages[engine],
        ...(await redkey.storageSpec(where, t, 2)),
      });
      await redkey.ready();
      await redkey.startWriter({ confirms: true });

      for (const fault of [
        (ordinal) => signalServer(redkey, ordinal, "-KILL"),
        (ordinal) => deletePods(redkey, [ordinal]),
        (ordinal) => signalServer(redkey, ordinal, "-STOP"),
      ]) {
        const before = await primaryOf(redkey);
        const { confirmed } = await redkey.readBack();
        await fault(before);
        await until("another primary", async () => (await primaryOf(redkey)) !== before, { timeoutMs: 120_000 });
        await redkey.untilHealed(1, 1);
        const after = await redkey.readBackOnceWriting();
        expect([after.confirmed > confirmed, after.lostConfirmed]).toEqual([true, 0]);
      }

      await deletePods(redkey, [1 - (await primaryOf(redkey))], true);
      expect(await redkey.readBackOnceWriting()).toMatchObject({ lostConfirmed: 0 });
      await redkey.untilHealed(1, 1);
      expect((await redkey.ready()).lastLoss).toBeUndefined();
    },
  );

  test("fences a primary that is cut off before its replica takes a write", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ ...replication, replicasPerPrimary: 1 });
    await redkey.ready();
    // A client on the primary's side of the cut. Each line is the time of a write that was taken.
    const script = `while :; do redis-cli eval "redis.call('set', 'probe', 1) return redis.call('time')[1]" 0 | grep '^[0-9]'; sleep 0.2; done`;
    const writes = (ordinal) =>
      attempt("kubectl", [
        "--kubeconfig",
        cluster.kubeconfig,
        "-n",
        redkey.namespace,
        "exec",
        `cache-${ordinal}`,
        "--",
        "sh",
        "-c",
        script,
      ]);
    const onOld = writes(0);
    await until("its first write", async () => (await redkey.cli(0, "get", "probe")) === "1");

    await cutOff(redkey, 0, 60);
    await redkey.untilHealed(1, 1);

    const lastOnOld = Math.max(...(await onOld).stdout.trim().split("\n").map(Number));
    const switched = await redkey.kubectl(
      "get",
      "svc/cache",
      "-o=jsonpath={.metadata.annotations.keelson\\.dev/switched}",
    );
    expect(await primaryOf(redkey)).toBe(1);
    expect(lastOnOld * 1000).toBeLessThan(Date.parse(switched));
  });

  test("while Keelson is down, a replica comes back by itself, and a restarted primary empties nothing", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ ...replication, replicasPerPrimary: 1 });
    await redkey.ready();
    await redkey.put("a");
    const restart = async (ordinal) => {
      const before = (await redkey.podIdentities())[ordinal];
      await signalServer(redkey, ordinal, "-KILL");
      await until("the restart", async () => (await redkey.podIdentities())[ordinal] !== before);
    };

    await whileOperatorIsDown(redkey, async () => {
      await restart(1);
      await until("the replica to sync", async () => (await redkey.cli(1, "get", "a")) === "a", { timeoutMs: 60_000 });
      await until("writes", async () => (await redkey.cli(0, "set", "b", "b")) === "OK");
      await until("the write to reach it", async () => (await redkey.cli(1, "get", "b")) === "b");
      await restart(0);
      expect(await until("an answer", () => redkey.cli(0, "get", "a"))).toMatch(/^MASTERDOWN/);
      expect(await redkey.cli(0, "set", "a", "wrong")).toMatch(/^(READONLY|MASTERDOWN)/);
    });

    await redkey.untilHealed(1, 1);
    expect(await redkey.cliOnEveryPod("mget", "a", "b")).toEqual(["a\nb", "a\nb"]);
  });
});
