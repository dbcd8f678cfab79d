import { describe, expect, test } from "vitest";
import { until } from "../../tools/common/wait.ts";
import { serverImages } from "../../tools/image/redis.ts";
import { cli, cluster, eventsOf } from "../support/cluster/cluster.ts";
import { withRedkey } from "../support/redkey/redkey-operator.ts";

describe.concurrent("a Redkey", () => {
  test.beforeEach(({ skip }) => skip(cluster.withoutWorkloads !== undefined, cluster.withoutWorkloads));

  test.for([
    ["valkey", 1],
    ["redis8", 0],
    ["redis7", 0],
  ])("of %s with %i replicas scales up and down under writes, and keeps every key", async ([engine, replicas], t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ image: serverImages[engine], replicasPerPrimary: replicas });
    await redkey.ready();
    await redkey.expectShape(3, replicas);
    await redkey.startWriter();

    await redkey.kubectl("scale", "rk", "cache", "--replicas=5");
    await redkey.ready();
    await redkey.expectIntact(5, replicas);
    await redkey.change({ primaries: 3, replicasPerPrimary: 1 - replicas });
    await redkey.expectIntact(3, 1 - replicas);

    expect((await cli(["redkey", "status", "cache", "-n", redkey.namespace])).stdout).toMatch(/Ready.*cache-0/s);
    await until("old revisions to go", async () => (await redkey.names("rkc")).length === 1);
    await redkey.kubectl("delete", "rk", "cache");
    await until("its objects to go", async () => (await redkey.names("sts,svc,cm,secret,pdb,rkc")).length === 0);
  });

  test("changes its password and its config live, and a bad change reaches no server", async (t) => {
    const redkey = await withRedkey(t);
    const secret = (name, password) =>
      redkey.kubectl("create", "secret", "generic", name, `--from-literal=password=${password}`);
    const cliOnEveryPod = (password, ...command) =>
      redkey.cliOnEveryPod("--no-auth-warning", "-a", password, ...command);
    const [first, second] = ["first one", 'second "one"\nport 1'];
    await Promise.all([secret("first", first), secret("second", second)]);
    await redkey.create({ replicasPerPrimary: 1, auth: { secret: "first" } });
    await redkey.ready();
    const podIdentities = await redkey.podIdentities();
    expect(await redkey.cli(0, "ping")).toContain("NOAUTH");

    await redkey.change({ auth: { secret: "second" }, config: "maxmemory-samples 7" });
    expect(await cliOnEveryPod(second, "config", "get", "maxmemory-samples")).toEqual(
      Array(6).fill("maxmemory-samples\n7"),
    );
    expect((await cliOnEveryPod(second, "info", "replication")).join().match(/master_link_status:up/g)).toHaveLength(3);
    expect(await redkey.kubectl("get", "cm,rk,rkc,events", "-o=yaml")).not.toMatch(/first one|port 1/);

    await redkey.edit({ config: "maxmemory-samples 8\nmaxmemory-policy nonsense" });
    await redkey.untilError("ConfigRejected");
    expect(await cliOnEveryPod(second, "config", "get", "maxmemory-samples")).toEqual(
      Array(6).fill("maxmemory-samples\n7"),
    );
    await redkey.change({ config: "maxmemory-samples 9" });

    await redkey.kubectl("delete", "secret", "second");
    await redkey.untilStatus("in Error", ({ phase }) => phase === "Error");
    expect(await redkey.cli(0, "ping")).toContain("NOAUTH");
    await redkey.change({ auth: null });
    expect(await redkey.cli(0, "ping")).toBe("PONG");
    expect(await redkey.podIdentities()).toEqual(podIdentities);
  });

  test("announces a change that wipes it, and holds that change while paused", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ upgradeStrategy: "Recreate" });
    await redkey.ready();
    await redkey.put("a");

    const input = JSON.stringify(redkey.manifest({ version: "2", upgradeStrategy: "Recreate" }));
    expect(await cli(["redkey", "plan", "-f", "-"], input)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("WIPES DATA"),
    });
    await redkey.edit({ version: "2", paused: true });
    await redkey.untilStatus("paused", ({ status }) => status === "Maintenance");
    expect(await redkey.cli(0, "-c", "get", "a")).toBe("a");

    await redkey.change({ paused: false });
    await redkey.expectShape(3, 0);
    expect(await redkey.cli(0, "-c", "get", "a")).toBe("");
    expect(await eventsOf(redkey.namespace, "cache", "WipingData")).toMatchObject([{ type: "Warning" }]);
  });

  test("on volumes keeps its keys through a scale to zero, and its PVCs unless deletePVC is set", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ ...(await redkey.volumes(t, 3)), deletePVC: false });
    await redkey.ready();
    const keys = ["a", "b", "c"];
    for (const key of keys) await redkey.put(key);

    await redkey.change({ primaries: 0 });
    expect([await redkey.pods(), (await redkey.names("pvc")).length]).toEqual([[], 3]);
    await redkey.change({ primaries: 3 });
    await redkey.expectShape(3, 0);
    await redkey.change({ primaries: 1, deletePVC: true });
    await until("two PVCs to go", async () => (await redkey.names("pvc")).length === 1);
    expect(await Promise.all(keys.map((key) => redkey.cli(0, "get", key)))).toEqual(keys);
  });
});
