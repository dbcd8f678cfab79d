/** The smallest manifest, taken through ordinary edits and mistakes, after which its keys are counted. */

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { until } from "../../tools/common/wait.ts";
import { serverImages } from "../../tools/image/redis.ts";
import { admin, cli, cluster, eventsOf, helm, kind, kubectl, newNamespace } from "../support/cluster/cluster.ts";
import { deletePods, killable, operatorPods, signalServer, whileOperatorIsDown } from "../support/redkey/faults.ts";
import { countFilled, countKeys, createWithKeys, fill, keyCount } from "../support/redkey/keys.ts";
import { conditionOf, RedkeyFixture } from "../support/redkey/redkey-fixture.ts";
import { installForRedkeys, redkeyIn, withRedkey } from "../support/redkey/redkey-operator.ts";

const { valkey, redis7, redis8 } = serverImages;
const standalone = { mode: "standalone", primaries: 1 };
const limit = (memory) => ({ resources: { requests: { memory: "16Mi" }, limits: { memory } } });
const podSpec = (spec) => ({ override: { statefulSet: { spec: { template: { spec } } } } });
/** Damage inside a server causes no event, so it is noticed only at the next look. */
const shortIntervals = {
  robin: { config: { reconciler: { intervalSeconds: 2 }, metrics: { collectionIntervalSeconds: 2 } } },
};
const plan = (redkey, spec) => cli(["redkey", "plan", "-f", "-"], JSON.stringify(redkey.manifest(spec)));

const namespace = await newNamespace({ onTestFinished: afterAll });
beforeAll(async () => {
  if (cluster.withoutWorkloads !== undefined) return;
  await installForRedkeys(namespace, "metrics.enabled=true");
  return () => helm(["uninstall", "keelson", "-n", namespace]);
});

async function publishes(redkey, series) {
  const [{ metadata }] = await operatorPods(redkey);
  const path = `/api/v1/namespaces/${namespace}/pods/${metadata.name}:8080/proxy/metrics`;
  const lines = async () => (await kubectl(["get", "--raw", path])).split("\n");
  await until(
    `${series}`,
    async () => (await lines()).some((line) => line.includes(`"${redkey.name}"`) && series.test(line)),
    {
      everyMs: 500,
    },
  );
}

async function expectDegraded(redkey, cause) {
  const status = await redkey.untilStatus(`degraded by ${cause}`, (now) =>
    conditionOf(now, "Healthy")?.message.includes(cause),
  );
  expect([status.phase, conditionOf(status, "Ready").status]).toEqual(["Degraded", "False"]);
}

describe.concurrent("with default settings", () => {
  test.beforeEach(({ skip }) => skip(cluster.withoutWorkloads !== undefined, cluster.withoutWorkloads));

  test("labels and annotations restart nothing, and scaling and a new image keep every key and function", async (t) => {
    const redkey = redkeyIn(t, namespace, "edited");
    await createWithKeys(redkey, { primaries: 2, image: redis7 });
    const library = "#!lua name=lib\nredis.register_function('hello', function() return 'hi' end)";
    await redkey.cliOnEveryPod("function", "load", library);
    const podIdentities = await redkey.podIdentities();
    const labelValues = async () =>
      (await redkey.pods()).map(({ metadata }) => `${metadata.labels.team} ${metadata.annotations.note}`);

    const annotated = { primaries: 2, image: redis7, labels: { team: "a" }, annotations: { note: "b" } };
    expect(await plan(redkey, annotated)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("relabel 2 pods in place"),
    });
    await redkey.change(annotated);
    expect(await labelValues()).toEqual(["a b", "a b"]);
    await redkey.change({ labels: null, annotations: { note: "c" }, primaries: 3 });
    expect(await labelValues()).toEqual(Array(3).fill("undefined c"));
    expect((await redkey.podIdentities()).slice(0, 2)).toEqual(podIdentities);
    expect([await countKeys(redkey), await redkey.cliOnEveryPod("fcall", "hello", "0")]).toEqual([
      keyCount,
      Array(3).fill("hi"),
    ]);

    await redkey.change({ image: redis8 });
    expect((await redkey.cliOnEveryPod("info", "server")).join().match(/redis_version:8/g)).toHaveLength(3);
    expect([await countKeys(redkey), await redkey.cliOnEveryPod("fcall", "hello", "0")]).toEqual([
      keyCount,
      Array(3).fill("hi"),
    ]);
  });

  test("a standalone server in memory hands every key to its successor, under writes", async (t) => {
    const redkey = redkeyIn(t, namespace, "handed");
    await createWithKeys(redkey, { ...standalone, image: redis7 });
    await redkey.startWriter();
    await redkey.change({ image: redis8 });
    await redkey.expectShape(1, 0);
    expect(await redkey.cli(0, "info", "server")).toContain("redis_version:8");
    expect([await countKeys(redkey), (await redkey.readBackOnceWriting()).lost]).toEqual([keyCount, 0]);
    expect((await redkey.ready()).lastLoss).toBeUndefined();
  });

  test.for([
    ["shards", { primaries: 2, image: redis7 }, ["delete pod NAME-0", "scale statefulset NAME --replicas=0"]],
    ["pairs", { primaries: 1, replicasPerPrimary: 1, image: valkey }, ["delete pod NAME-0 NAME-1"]],
    ["single", { ...standalone, image: redis8 }, ["delete statefulset NAME", "delete sts NAME --cascade=foreground"]],
  ])("pods in memory that are deleted by hand stay until their keys have moved: %s", async ([name, spec, lines], t) => {
    const redkey = redkeyIn(t, namespace, name);
    await createWithKeys(redkey, spec);
    await redkey.startWriter();
    for (const line of lines) {
      const [first] = await redkey.uids();
      await redkey.kubectl(
        ...line.replaceAll("NAME", name).split(" "),
        ...(/^delete/.test(line) ? ["--wait=false"] : []),
      );
      await until("the pod to go", async () => !(await redkey.uids()).includes(first), { timeoutMs: 240_000 });
      await redkey.untilHealed(spec.primaries, spec.replicasPerPrimary ?? 0);
      expect([await countKeys(redkey), (await redkey.readBackOnceWriting()).lost], line).toEqual([keyCount, 0]);
    }
    expect((await redkey.ready()).lastLoss).toBeUndefined();
  });

  test("the preStop hook does not delay the pods of a Redkey that has been deleted", async (t) => {
    const redkey = redkeyIn(t, namespace, "dropped");
    await createWithKeys(redkey, { primaries: 1 });
    const isHeld = async () => (await redkey.cli(0, "config", "get", "proc-title-template")).includes("holds-keys");
    expect(await isHeld()).toBe(true);
    await redkey.kubectl("delete", "rk", "dropped", "--cascade=orphan");
    await until("the mark to go", async () => !(await isHeld()));
    await redkey.kubectl("delete", "statefulset", "dropped");
  });

  test("the preStop hook does not delay the pods of a namespace that is being deleted", async (t) => {
    const [doomed, home] = [await newNamespace(t), await newNamespace(t)];
    await installForRedkeys(home, `watchNamespaces={${doomed}}`);
    t.onTestFinished(() => helm(["uninstall", "keelson", "-n", home]));
    const redkey = new RedkeyFixture(doomed);
    await createWithKeys(redkey, { primaries: 1 });
    await kubectl(["delete", "namespace", doomed, "--wait=false"]);
    await until("the namespace to go", async () => !(await admin.get(kind("v1", "Namespace"), { name: doomed })));
  });

  test("an upgrade that finds no room keeps the keys and offers Recreate, which then wipes them", async (t) => {
    const redkey = redkeyIn(t, namespace, "cramped");
    const selector = { matchLabels: { "redkey.inditex.dev/cluster": redkey.name } };
    const rule = [{ topologyKey: "kubernetes.io/hostname", labelSelector: selector }];
    const spec = {
      primaries: 1,
      ...podSpec({ affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: rule } } }),
    };
    await createWithKeys(redkey, spec);
    await redkey.edit({ version: "2" });
    await redkey.untilStatus("waiting", (status) =>
      /WaitingForRoom.*Recreate.*anti-affinity/.test(conditionOf(status, "Ready").message),
    );
    expect(await countKeys(redkey)).toBe(keyCount);

    const recreated = { ...spec, version: "2", upgradeStrategy: "Recreate" };
    expect(await plan(redkey, recreated)).toMatchObject({ code: 1, stdout: expect.stringContaining("WIPES DATA") });
    await redkey.change(recreated);
    await redkey.untilHealed(1, 0);
    expect([await countKeys(redkey), (await redkey.ready()).lastLoss]).toEqual([0, undefined]);
    expect(await eventsOf(namespace, redkey.name, "WipingData")).toMatchObject([{ type: "Warning" }]);
  });

  test("a memory limit refuses writes and says so, and no edit that the keys would not fit reaches a server", async (t) => {
    const redkey = redkeyIn(t, namespace, "full");
    await createWithKeys(redkey, { primaries: 2, replicasPerPrimary: 1, ...limit("96Mi"), ...shortIntervals });
    const podIdentities = await redkey.podIdentities();
    const taken = await fill(redkey, 4000);
    expect(taken.length).toBeGreaterThan(800);
    expect(taken.length).toBeLessThan(2000);
    await expectDegraded(redkey, "MemoryFull");
    await publishes(redkey, /^redkey_writes_refused.*MemoryFull"\} 1$/);

    for (const [edit, reason] of [
      [{ config: "maxmemory 90mb" }, "InvalidSpec"],
      [{ config: null, ...limit("64Mi") }, "InsufficientMemory"],
      [{ ...limit("96Mi"), primaries: 1 }, "InsufficientMemory"],
    ]) {
      await redkey.edit(edit);
      await redkey.untilError(reason);
    }
    expect(await redkey.podIdentities()).toEqual(podIdentities);
    await redkey.change({ ...limit("256Mi"), upgradeStrategy: "Failover" });
    await redkey.expectShape(1, 1);
    expect([await countKeys(redkey), await countFilled(redkey, taken)]).toEqual([keyCount, taken.length]);
    await redkey.put("a");
  });

  test("a primary that restarts in place never empties its replica, with Keelson up or down", async (t) => {
    const plain = await withRedkey(t);
    const readOnly = redkeyIn(t, plain.namespace, "read-only");
    const ownCommand = redkeyIn(t, plain.namespace, "own-command");
    const server = { name: "redis", securityContext: { readOnlyRootFilesystem: true } };
    const withServer = (fields) => podSpec({ shareProcessNamespace: true, containers: [{ ...server, ...fields }] });
    const shape = { primaries: 1, replicasPerPrimary: 1 };
    const all = [plain, readOnly, ownCommand];
    await Promise.all([
      createWithKeys(plain, { ...shape, image: redis8, override: killable }),
      createWithKeys(readOnly, { ...shape, image: valkey, ...withServer({}) }),
      // This one comes back under its old node ID, as the pods of an earlier release do.
      createWithKeys(ownCommand, {
        ...shape,
        image: redis7,
        ...withServer({ command: ["redis-server", "/conf/redis.conf"] }),
      }),
    ]);
    const restartPrimary = async (redkey) => {
      const [ordinal] = await redkey.owners();
      await signalServer(redkey, ordinal, "-KILL");
      return ordinal;
    };
    const expectKept = async (redkey, ordinal) => {
      await until("the takeover", async () => (await redkey.owners()).join() === `${1 - ordinal}`);
      await redkey.untilHealed(1, 1);
      expect([await countKeys(redkey), (await redkey.ready()).lastLoss]).toEqual([keyCount, undefined]);
    };

    await whileOperatorIsDown(plain, () =>
      Promise.all(
        all.map(async (redkey) => {
          await restartPrimary(redkey);
          await until("the replica to ask for a copy", async () =>
            /sync_full:1.*state=wait_bgsave/s.test(await redkey.cli(0, "info")),
          );
          expect([await redkey.cli(1, "dbsize"), await redkey.cli(0, "set", "a", "b")]).toEqual([
            `${keyCount}`,
            expect.stringMatching(/CLUSTERDOWN|NOREPLICAS/),
          ]);
        }),
      ),
    );
    await Promise.all(all.map((redkey) => expectKept(redkey, 0)));
    await Promise.all(all.map(async (redkey) => expectKept(redkey, await restartPrimary(redkey))));
  });

  test("no edit of config makes a server on a volume start empty", async (t) => {
    const redkey = redkeyIn(t, namespace, "files");
    const spec = { ...standalone, image: redis7, config: "appendonly no", ...(await redkey.volumes(t, 1)) };
    await createWithKeys(redkey, spec);
    for (const line of ["appendfilename other.aof", "appenddirname other", "dir /tmp"]) {
      const config = `appendonly no\n${line}`;
      expect(await plan(redkey, { ...spec, config })).toMatchObject({
        code: 1,
        stdout: expect.stringContaining("REFUSED"),
      });
      await redkey.edit({ config });
      await redkey.untilError("InvalidSpec");
    }
    await redkey.change({ config: null, image: redis8 });
    expect([await countKeys(redkey), await redkey.cli(0, "config", "get", "appendonly")]).toEqual([
      keyCount,
      "appendonly\nyes",
    ]);

    await redkey.change({ primaries: 0 });
    await redkey.edit({ primaries: 1, config: "appendonly no" });
    await redkey.untilError("InvalidSpec");
    await redkey.change({ config: null });
    await redkey.change({ config: "appendonly no", version: "2" });
    expect(await countKeys(redkey)).toBe(keyCount);
  });

  test("a replica that has no copy yet is not Ready, and one that is out of sync is not Healthy", async (t) => {
    const redkey = redkeyIn(t, namespace, "behind");
    const readiness = async () =>
      (await redkey.pods()).map(({ status }) => status.conditions.find(({ type }) => type === "Ready")?.status);
    await createWithKeys(redkey, { primaries: 1, ...shortIntervals });
    await redkey.cli(0, "acl", "setuser", "default", "-psync", "-sync");
    await redkey.edit({ replicasPerPrimary: 1 });
    await redkey.untilStatus("syncing", (status) => conditionOf(status, "Ready").message.includes("ReplicasSyncing"));
    await until("its container to be ready", async () => (await redkey.pods())[1].status.containerStatuses[0].ready);
    expect(await readiness()).toEqual(["True", "False"]);
    await redkey.cli(0, "acl", "setuser", "default", "+@all");
    await until("both to be Ready", async () => (await readiness()).join() === "True,True");
    await redkey.ready();

    await redkey.script(["acl setuser default -psync -sync", "client kill type replica"]);
    await expectDegraded(redkey, "ReplicasSyncing");
    await publishes(redkey, /^redkey_cluster_healthy.* 0$/);
  });

  test("a full disk shows in the status", async (t) => {
    const redkey = redkeyIn(t, namespace, "disk");
    const containers = [{ name: "redis", volumeMounts: [{ name: "small", mountPath: "/tmp" }] }];
    const volumes = [{ name: "small", emptyDir: { medium: "Memory", sizeLimit: "2Mi" } }];
    await createWithKeys(redkey, {
      ...standalone,
      config: "appendonly yes",
      ...podSpec({ containers, volumes }),
      ...shortIntervals,
    });
    await redkey.kubectl(
      "exec",
      "disk-0",
      "--",
      "/bin/busybox",
      "sh",
      "-c",
      "/bin/busybox dd if=/dev/zero of=/tmp/filler; true",
    );
    await fill(redkey, 2);
    await expectDegraded(redkey, "PersistenceFailing");
    await redkey.kubectl("exec", "disk-0", "--", "/bin/busybox", "rm", "/tmp/filler");
    await redkey.ready();
    expect(await countKeys(redkey)).toBe(keyCount);
  });

  test("a paused Redkey is still observed, and the loss of its keys stays in the status", async (t) => {
    const redkey = redkeyIn(t, namespace, "paused");
    await createWithKeys(redkey, { primaries: 2, ...shortIntervals });
    await redkey.edit({ paused: true });
    await redkey.untilCondition("Healthy", "True");
    await deletePods(redkey, [0, 1]);
    await redkey.untilStatus("degraded", ({ phase, status }) => phase === "Degraded" && status === "Maintenance");
    await publishes(redkey, /^keelson_object_state.*Stuck.* 1$/);

    await redkey.change({ paused: false });
    await redkey.untilHealed(2, 0);
    await redkey.change({ config: "hz 11" });
    expect([await countKeys(redkey), (await redkey.ready()).lastLoss.message]).toEqual([
      0,
      expect.stringContaining("are lost"),
    ]);
    await publishes(redkey, /^redkey_keys_lost_timestamp_seconds.* \d{10}$/);
  });

  test("a standalone server that restarts empty says that its keys are lost", async (t) => {
    const redkey = redkeyIn(t, namespace, "alone");
    await createWithKeys(redkey, { ...standalone, override: killable });
    await deletePods(redkey, [0], true);
    await redkey.untilStatus("aware of the loss", ({ lastLoss }) =>
      lastLoss?.message.includes("alone-0 has restarted"),
    );
  });

  test("a reconcile that fails takes Ready back, and mixed versions are reported", async (t) => {
    const redkey = redkeyIn(t, namespace, "mixed");
    await createWithKeys(redkey, { primaries: 1, replicasPerPrimary: 1, image: redis7 });
    await redkey.kubectl("set", "image", "pod/mixed-1", `redis=${redis8}`);
    expect((await redkey.untilCondition("VersionsAlike", "False")).message).toMatch(/Redis 7\.4.* and Redis 8\.8/);

    await admin.create(kind("redkey.inditex.dev/v1beta1", "RedkeyConfig"), {
      metadata: { namespace, name: "mixed-2" },
    });
    await redkey.edit({ config: "hz 11" });
    expect(conditionOf(await redkey.untilError("ReconcileFailed"), "Ready").status).toBe("False");
    await redkey.kubectl("delete", "rkc", "mixed-2");
    await redkey.ready();
    expect(await countKeys(redkey)).toBe(keyCount);
  });

  test("a new Redkey has a NetworkPolicy for as long as it has no password", async (t) => {
    const redkey = redkeyIn(t, namespace, "closed");
    const policy = async () => (await admin.get(kind("networking.k8s.io/v1", "NetworkPolicy"), redkey))?.spec;
    await createWithKeys(redkey, { primaries: 1 });
    const { podSelector, ingress } = await policy();
    const [clients, bus] = ingress;
    expect((await redkey.pods())[0].metadata.labels).toMatchObject(podSelector.matchLabels);
    expect(bus).toEqual({ from: [{ podSelector }], ports: [{ port: 16379, protocol: "TCP" }] });
    expect(clients).toMatchObject({ ports: [{ port: 6379 }], from: [{ podSelector: {} }, { namespaceSelector: {} }] });
    const [{ metadata }] = await operatorPods(redkey);
    expect(metadata.labels).toMatchObject(clients.from[1].podSelector.matchLabels);

    const guarded = JSON.stringify(redkey.manifest({ primaries: 1, auth: { secret: "password" } }));
    const secret = JSON.stringify({ apiVersion: "v1", kind: "Secret", metadata: { namespace, name: "password" } });
    const codeOf = async (...files) => (await cli(["redkey", "plan", "-f", "-"], files.join("\n---\n"))).code;
    expect([await codeOf(guarded), await codeOf(guarded, secret)]).toEqual([1, 0]);
    await redkey.change({ auth: await redkey.storePassword("one") });
    expect(await policy()).toBeUndefined();
    const shop = { namespaceSelector: { matchLabels: { team: "shop" } } };
    await redkey.change({ networkPolicy: { from: [shop] } });
    expect((await policy()).ingress[0].from).toContainEqual(shop);
    await redkey.change({ auth: null, networkPolicy: { enabled: false } });
    expect([await policy(), await countKeys(redkey)]).toEqual([undefined, keyCount]);
  });

  test("with deletePVC, PVCs survive scaling or deleting the StatefulSet, and go with the Redkey", async (t) => {
    const redkey = await withRedkey(t);
    await createWithKeys(redkey, { primaries: 2, deletePVC: true, ...(await redkey.volumes(t, 2)) });
    const pvcs = () => redkey.kubectl("get", "pvc", "-o=jsonpath={..uid} {..deletionTimestamp}");
    const before = await pvcs();
    for (const command of [["scale", "--replicas=0"], ["delete"]]) {
      await whileOperatorIsDown(redkey, async () => {
        await redkey.kubectl(...command, "statefulset/cache");
        await until("the pods to go", async () => (await redkey.pods()).length === 0);
      });
      await redkey.untilHealed(2, 0);
      expect([await pvcs(), await countKeys(redkey)]).toEqual([before, keyCount]);
    }
    await redkey.kubectl("delete", "rk", "cache");
    await until("the PVCs to go", async () => (await redkey.names("pvc")).length === 0);
  });

  test.for([
    ["secret", { config: "user app on >hunter2" }, "password in a ConfigMap"],
    ["announced", { config: "cluster-announce-hostname cache.example" }, "the same address"],
    ["n".repeat(64), {}, "its pods allow 52"],
  ])("the Redkey %s with %j is refused before anything is made", async ([name, spec, cause], t) => {
    const redkey = redkeyIn(t, namespace, name);
    await redkey.create(spec);
    expect(conditionOf(await redkey.untilError("InvalidSpec"), "Ready").message).toContain(cause);
    expect((await redkey.names("sts,cm,svc")).filter((one) => one.endsWith(`/${name}`))).toEqual([]);
  });
});
