import { describe, expect, test } from "vitest";
import { ConfigMap, StatefulSet } from "../../../src/kube/objects/kinds.ts";
import { RedkeyConfig } from "../../../src/modules/redkey/api/kind.ts";
import { until } from "../../../tools/common/wait.ts";
import { serverImages } from "../../../tools/image/redis.ts";
import { admin, eventsOf } from "../../support/cluster/cluster.ts";
import { deletePods, operatorDeaths, superviseOperator, whileOperatorIsDown } from "../../support/redkey/faults.ts";
import { countFilled, fill } from "../../support/redkey/keys.ts";
import { shapes } from "../../support/redkey/redkey-fixture.ts";
import { installForRedkeys, withRedkey } from "../../support/redkey/redkey-operator.ts";
import { beginUpstreamUpgrade, createUpstreamCluster, createUpstreamRobin } from "../../support/redkey/upstream.ts";

const versions = async (redkey) =>
  new Set((await redkey.cliOnEveryPod("info", "server")).map((text) => /redis_version:(\d+)/.exec(text)[1]));
const cliOnEveryPod = async (redkey, directive) => new Set(await redkey.cliOnEveryPod("config", "get", directive));

async function expectAllReplaced(redkey, change) {
  const before = await redkey.uids();
  await redkey.change(change);
  expect((await redkey.uids()).filter((uid) => before.includes(uid))).toEqual([]);
}

describe.concurrent("a Redkey", () => {
  test.for(shapes)(
    "in %s with %i replicas keeps every key through two rolling upgrades",
    async ([where, replicas], t) => {
      const redkey = await withRedkey(t);
      await redkey.create({
        image: serverImages.redis7,
        replicasPerPrimary: replicas,
        ...(await redkey.storageSpec(where, t, 8)),
      });
      await redkey.ready();
      await redkey.startWriter();
      for (const change of [{ image: serverImages.redis8 }, { resources: { limits: { memory: "200Mi" } } }]) {
        await expectAllReplaced(redkey, change);
        await redkey.expectIntact(3, replicas);
      }
      expect(await versions(redkey)).toEqual(new Set(["8"]));
      expect(await redkey.names("pvc")).toHaveLength(where === "volumes" ? 4 * (1 + replicas) : 0);
    },
  );

  test("is made anew, empty, on the new image only while it asks for Recreate", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ image: serverImages.redis7, upgradeStrategy: "Recreate" });
    await redkey.ready();
    await redkey.put("a");
    await expectAllReplaced(redkey, { image: serverImages.redis8 });
    await redkey.expectShape(3, 0);
    expect([await versions(redkey), await redkey.cli(0, "-c", "get", "a")]).toEqual([new Set(["8"]), ""]);
    for (const reason of ["WipingData", "FastUpgrading", "FormingCluster"])
      expect(await eventsOf(redkey.namespace, "cache", reason)).toHaveLength(1);

    await redkey.put("a");
    const podIdentities = await redkey.podIdentities();
    await redkey.edit({ image: "localhost/No Such Image", upgradeStrategy: "Auto" });
    await redkey.untilError("PodNotStarting");
    await redkey.change({ image: serverImages.redis8, upgradeStrategy: "Recreate" });
    await redkey.kubectl("rollout", "restart", "statefulset/cache");
    await redkey.change({ robin: { image: "none" } });
    expect(await redkey.podIdentities()).toEqual(podIdentities);
    await expectAllReplaced(redkey, { version: "2", upgradeStrategy: "RollingNPlusOne" });
    expect(await redkey.cli(0, "-c", "get", "a")).toBe("a");
  });

  test.for([
    ["RollingNPlusOne", 0, false],
    ["Failover", 1, false],
    ["Recreate", 0, true],
  ])(
    "takes a password together with a new image, and keeps it through another: %s",
    async ([upgradeStrategy, replicas, purges], t) => {
      const redkey = await withRedkey(t);
      await redkey.create({
        image: serverImages.redis7,
        replicasPerPrimary: replicas,
        upgradeStrategy,
      });
      await redkey.ready();
      await redkey.put("a");
      for (const change of [
        { image: serverImages.redis8, auth: await redkey.storePassword("one") },
        { version: "2" },
      ]) {
        await expectAllReplaced(redkey, change);
        redkey.password = undefined;
        expect(new Set(await redkey.cliOnEveryPod("ping"))).toEqual(new Set(["NOAUTH Authentication required."]));
        redkey.password = "one";
        await redkey.expectShape(3, replicas);
        expect(await redkey.cli(0, "-c", "get", "a")).toBe(purges ? "" : "a");
      }
    },
  );

  test("changes maxmemory live, and is recycled for databases and for a directive that is taken back", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ primaries: 2 });
    await redkey.ready();
    await redkey.startWriter();
    const podIdentities = await redkey.podIdentities();
    await redkey.change({ config: "maxmemory 90mb" });
    await redkey.edit({ config: "maxmemory lots" });
    await redkey.untilError("ConfigRejected");
    expect([await cliOnEveryPod(redkey, "maxmemory"), await redkey.podIdentities()]).toEqual([
      new Set(["maxmemory\n94371840"]),
      podIdentities,
    ]);

    await expectAllReplaced(redkey, { config: null });
    expect(await cliOnEveryPod(redkey, "maxmemory")).toEqual(new Set(["maxmemory\n0"]));
    await expectAllReplaced(redkey, { config: "databases 1" });
    expect((await admin.get(ConfigMap, redkey)).data["redis.conf"]).toContain("databases 1");
    await redkey.expectIntact(2, 0);
  });

  test("scales down once maxmemory is raised, as the refusal advises", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ primaries: 2, config: "maxmemory 20mb" });
    await redkey.ready();
    for (const key of ["a", "b"]) await redkey.cli(0, "-c", "setrange", key, "10000000", "x");
    await redkey.edit({ primaries: 1 });
    await redkey.untilError("InsufficientMemory");
    await redkey.change({ config: "maxmemory 60mb" });
    expect(await redkey.cli(0, "dbsize")).toBe("2");
  });

  test.for(["valkey", "redis8", "redis7"])(
    "of %s that is full keeps every key through a rolling upgrade under the same limit",
    async (engine, t) => {
      const redkey = await withRedkey(t);
      const resources = { requests: { memory: "16Mi" }, limits: { memory: "96Mi" } };
      await redkey.create({ primaries: 2, image: serverImages[engine], resources });
      await redkey.ready();
      const taken = await fill(redkey, 2000);
      expect(taken.length).toBeLessThan(2000);
      await redkey.edit({ version: "2" });
      await redkey.untilStatus("upgraded, and still full", ({ phase }) => phase === "Degraded" || phase === "Ready");
      expect([await countFilled(redkey, taken), (await redkey.pods()).length]).toEqual([taken.length, 2]);
    },
  );

  test("scales before it upgrades, when one edit asks for both", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ image: serverImages.redis7 });
    await redkey.ready();
    await redkey.startWriter();
    await expectAllReplaced(redkey, { image: serverImages.redis8, primaries: 2, replicasPerPrimary: 1 });
    await redkey.expectIntact(2, 1);
    expect(await eventsOf(redkey.namespace, "cache", "DrainingPrimaries")).toHaveLength(1);
  });

  test("says why a bad image, config or engine stalls it, and yields to the edit that undoes or corrects it", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ primaries: 2, replicasPerPrimary: 1, image: serverImages.redis8 });
    await redkey.ready();
    await redkey.startWriter();
    const podIdentities = await redkey.podIdentities();
    for (const [edit, reason, cause] of [
      [{ image: "localhost/No Such Image" }, "PodNotStarting", "No Such Image"],
      [{ image: serverImages.redis7 }, "IncompatibleServers", "RDB version"],
      [{ image: serverImages.redis8, config: "databases none" }, "PodNotStarting", "keeps exiting"],
    ]) {
      await redkey.edit(edit);
      expect(JSON.stringify(await redkey.untilError(reason))).toContain(cause);
    }
    await redkey.change({ image: serverImages.redis8, config: null });
    expect(await redkey.podIdentities()).toEqual(podIdentities);

    await redkey.edit({ image: "localhost/No Such Image" });
    await redkey.untilError("PodNotStarting");
    await expectAllReplaced(redkey, { image: serverImages.redis8, config: 'rename-command FLUSHALL ""' });
    await redkey.expectIntact(2, 1);
  });

  test("applies, updates and reverts labels, annotations and overrides, and keeps what it must", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ primaries: 2 });
    await redkey.ready();
    await redkey.put("a");
    const everything = async () =>
      JSON.parse(await redkey.kubectl("get", "sts,svc,cm,pdb,pods", "-l=redkey.inditex.dev/cluster", "-o=json")).items;
    const override = (seconds) => ({
      statefulSet: {
        spec: { replicas: 9, serviceName: "other", template: { spec: { terminationGracePeriodSeconds: seconds } } },
      },
      service: {
        spec: { type: "NodePort", selector: { a: "b" }, ports: [{ name: "exporter", port: 9000 + seconds }] },
      },
    });
    for (const round of [1, 2, undefined]) {
      const labelValues = round ? { team: `${round}` } : null;
      await redkey.change({ labels: labelValues, annotations: labelValues, override: round ? override(round) : null });
      const items = await everything();
      const specOf = (name) => items.find((item) => item.kind === name)?.spec;
      expect(items).toHaveLength(6);
      for (const { metadata } of items)
        expect([metadata.labels.team, metadata.annotations.team]).toEqual([labelValues?.team, labelValues?.team]);
      expect(specOf("Pod").terminationGracePeriodSeconds).toBe(round ?? 300);
      expect(specOf("StatefulSet")).toMatchObject({ replicas: 2, serviceName: "cache" });
      expect(specOf("Service").ports.map(({ port }) => port)).toEqual([6379, 16379, ...(round ? [9000 + round] : [])]);
      expect([specOf("Service").clusterIP, specOf("Service").selector.a]).toEqual(["None", undefined]);
    }
    const podIdentities = await redkey.podIdentities();
    await redkey.change({ pdb: { enabled: true }, override: { service: { metadata: { labels: { a: "b" } } } } });
    expect([await redkey.podIdentities(), await redkey.cli(0, "-c", "get", "a")]).toEqual([podIdentities, "a"]);
  });

  test.for(["memory", "volumes"])(
    "that is standalone in %s takes a password and config, and goes through zero",
    async (where, t) => {
      const redkey = await withRedkey(t);
      const auth = await redkey.storePassword("one");
      const storage = await redkey.storageSpec(where, t, 1);
      await redkey.create(Object.assign({ mode: "standalone", primaries: 1, auth }, storage));
      await redkey.ready();
      expect(await redkey.cli(0, "ping")).toContain("NOAUTH");
      redkey.password = "one";
      await redkey.put("a");
      await redkey.change({ config: "hz 11" });
      expect([await redkey.cli(0, "config", "get", "hz"), await redkey.cli(0, "get", "a")]).toEqual(["hz\n11", "a"]);
      await expectAllReplaced(redkey, { config: "databases 4" });
      expect(await redkey.cli(0, "config", "get", "databases")).toBe("databases\n4");
      await redkey.change({ primaries: 0 });
      expect(await redkey.pods()).toEqual([]);
      await redkey.change({ primaries: 1 });
      expect(await redkey.cli(0, "get", "a")).toBe(where === "volumes" ? "a" : "");
    },
  );

  test("restarts no pod under an operator with another default image or template", async (t) => {
    const redkey = await withRedkey(t, `redkey.defaultImage=${serverImages.redis7}`);
    await redkey.create({ image: undefined });
    await redkey.ready();
    // Another release would have pinned another template: here, one with a probe that this release never writes.
    await whileOperatorIsDown(redkey, async () => {
      const [revision] = await admin.list(RedkeyConfig, { namespace: redkey.namespace });
      const podTemplate = structuredClone(revision.status.pinned.podTemplate);
      podTemplate.spec.containers[0].readinessProbe.periodSeconds = 4;
      await admin.patch(
        RedkeyConfig,
        revision.metadata,
        "merge",
        { status: { pinned: { podTemplate } } },
        { subresource: "status" },
      );
    });
    await until(
      "the template",
      async () =>
        (await admin.get(StatefulSet, redkey)).spec.template.spec.containers[0].readinessProbe.periodSeconds === 4,
    );
    await deletePods(redkey, [0, 1, 2]);
    await redkey.untilHealed(3, 0);
    await redkey.put("a");
    const podIdentities = await redkey.podIdentities();

    await installForRedkeys(redkey.namespace, `redkey.defaultImage=${serverImages.redis8}`);
    await redkey.change({ config: "hz 11" });
    await redkey.change({ replicasPerPrimary: 1 });
    expect((await redkey.podIdentities()).slice(0, 3)).toEqual(podIdentities);
    expect([await versions(redkey), await redkey.cli(0, "-c", "get", "a")]).toEqual([new Set(["7"]), "a"]);
  });

  test.for([
    ["RollingNPlusOne", "redis7"],
    ["Failover", "valkey"],
  ])(
    "forms, scales and upgrades by %s on %s though its operator is killed after every step",
    async ([upgradeStrategy, engine], t) => {
      const redkey = await withRedkey(t, "leaderElection.enabled=false,logLevel=debug");
      await superviseOperator(redkey, "eachStep");
      await redkey.create({ primaries: 2, replicasPerPrimary: 1, upgradeStrategy, image: serverImages[engine] });
      await redkey.ready();
      await redkey.startWriter();
      for (const change of [{ primaries: 3 }, { primaries: 2 }, { version: "2" }]) {
        await redkey.change(change);
        await redkey.expectIntact(change.primaries ?? 2, 1);
      }
      await until("old revisions to go", async () => /^\S+cache-4$/.test((await redkey.names("rkc")).join(" ")));
      expect(await operatorDeaths(redkey)).toBeGreaterThan(20);
    },
  );

  test("that Redkey Operator left in the middle of an upgrade is finished, and no pod is replaced twice", async (t) => {
    const redkey = await withRedkey(t);
    let upgraded: string;
    await whileOperatorIsDown(redkey, async () => {
      await createUpstreamCluster(redkey, {});
      await redkey.startWriter();
      await beginUpstreamUpgrade(redkey, "2");
      upgraded = (await redkey.podIdentities())[2];
      await createUpstreamRobin(redkey);
    });
    await redkey.ready();
    await redkey.expectIntact(3, 0);
    expect((await redkey.podIdentities())[2]).toBe(upgraded);
    expect(new Set((await redkey.pods()).map(({ metadata }) => metadata.labels["controller-revision-hash"])).size).toBe(
      1,
    );
    await until("old revisions to go", async () => /^\S+cache-2$/.test((await redkey.names("rkc")).join(" ")));
  });
});
