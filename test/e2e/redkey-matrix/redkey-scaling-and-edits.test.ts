import { readdir } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { ConfigMap, StatefulSet } from "../../../src/kube/objects/kinds.ts";
import { RedkeyConfig } from "../../../src/modules/redkey/api/kind.ts";
import { until } from "../../../tools/common/wait.ts";
import { serverImages } from "../../../tools/image/redis.ts";
import { admin, eventsOf } from "../../support/cluster/cluster.ts";
import { upstream, upstreamPath } from "../../support/cluster/upstream.ts";
import { killable, signalServer } from "../../support/redkey/faults.ts";
import { RedkeyFixture, shapes } from "../../support/redkey/redkey-fixture.ts";
import { withRedkey } from "../../support/redkey/redkey-operator.ts";

const children = "sts,svc,cm,secret,pdb,rkc";

describe.concurrent("a Redkey", () => {
  test("keeps every key as its replicas come and go, also together with primaries", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ replicasPerPrimary: 1 });
    await redkey.ready();
    await redkey.startWriter();
    for (const replicas of [2, 1, 0, 1]) {
      await redkey.change({ replicasPerPrimary: replicas });
      await redkey.expectIntact(3, replicas);
    }
    expect(await eventsOf(redkey.namespace, "cache", "Rebalancing")).toEqual([]);
    await redkey.change({ primaries: 5, replicasPerPrimary: 2 });
    await redkey.expectIntact(5, 2);
  });

  test("on volumes keeps every key as replicas leave, and return to the PVCs they had", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ replicasPerPrimary: 1, ...(await redkey.volumes(t, 9)) });
    await redkey.ready();
    await redkey.startWriter();
    for (const replicas of [0, 2]) {
      await redkey.change({ replicasPerPrimary: replicas });
      await redkey.expectIntact(3, replicas);
    }
  });

  test.for(shapes)("in %s with %i replicas goes from 3 to 5 to 3, and through zero", async ([where, replicas], t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ replicasPerPrimary: replicas, ...(await redkey.storageSpec(where, t, 10)) });
    await redkey.ready();
    await redkey.expectShape(3, replicas);
    await redkey.startWriter();
    for (const primaries of [5, 3]) {
      await redkey.change({ primaries });
      await redkey.expectIntact(primaries, replicas);
    }

    const owners = await redkey.owners();
    await redkey.change({ primaries: 0 });
    expect(await redkey.names("pvc")).toHaveLength(where === "volumes" ? 5 * (1 + replicas) : 0);
    if (where === "memory") {
      await redkey.change({ primaries: 2, replicasPerPrimary: 1 - replicas });
      return redkey.expectShape(2, 1 - replicas);
    }
    await expect(redkey.edit({ primaries: 4 })).rejects.toThrow("lastAppliedPrimaries");
    await expect(redkey.edit({ primaries: 3, replicasPerPrimary: 2 })).rejects.toThrow("lastAppliedReplicas");
    await redkey.change({ primaries: 3 });
    await redkey.expectIntact(3, replicas);
    expect(await redkey.owners()).toEqual(owners);
    await redkey.expectOwnAddresses();
  });

  test.for(shapes)("in %s with %i replicas is nothing at zero, and forms at 5", async ([where, replicas], t) => {
    const redkey = await withRedkey(t);
    const fields = { replicasPerPrimary: replicas, deletePVC: true, pdb: { enabled: true }, config: "hz 11" };
    await redkey.create({ primaries: 0, ...fields, ...(await redkey.storageSpec(where, t, 10)) });
    expect(await redkey.ready()).toMatchObject({ status: "", replicas: 0, nodes: {} });
    expect(await redkey.names(children)).toEqual([]);

    await redkey.change({ primaries: 5 });
    await redkey.expectShape(5, replicas);
    expect(await redkey.names(children)).toHaveLength(6);
    expect(await redkey.cli(4, "config", "get", "hz")).toBe("hz\n11");
    expect(await redkey.cli(4, "config", "get", "appendonly")).toBe(
      `appendonly\n${where === "volumes" ? "yes" : "no"}`,
    );

    await redkey.change({ primaries: 0 });
    await until("everything to go", async () => (await redkey.names(`${children},pvc,pods`)).length === 0);
    expect(await eventsOf(redkey.namespace, "cache", "WipingData")).toMatchObject([{ type: "Warning" }]);
  });

  test("turns a replica into the primary of a shard of its own", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ replicasPerPrimary: 1, image: serverImages.redis7 });
    await redkey.ready();
    await redkey.startWriter();
    await redkey.change({ primaries: 4, replicasPerPrimary: 0 });
    await redkey.expectIntact(4, 0);
    expect(new Set(await redkey.cliOnEveryPod("cluster", "myshardid")).size).toBe(4);
  });

  test.for([0, 1])("with %i replicas gains, rotates and drops a password with no restart", async (replicas, t) => {
    const redkey = await withRedkey(t);
    const store = (password) => redkey.storePassword(password);
    const cliOnEveryPod = async (password, ...command) =>
      (await redkey.cliOnEveryPod("--no-auth-warning", "-a", password, ...command)).join();
    const takes = async (password) => !(await cliOnEveryPod(password, "ping")).includes("NOAUTH");
    const expectReplication = (password) =>
      until("the links", async () => {
        const links = (await cliOnEveryPod(password, "info", "replication")).match(/link_status:up/g) ?? [];
        return links.length === 3 * replicas;
      });
    await Promise.all([store("one"), redkey.create({ replicasPerPrimary: replicas, image: serverImages.redis8 })]);
    await redkey.ready();
    const podIdentities = await redkey.podIdentities();

    await redkey.change({ auth: { secret: "password", overlapSeconds: 3600 } });
    expect([await takes("one"), await takes("two")]).toEqual([true, false]);
    await store("two");
    await until("the new password", () => takes("two"));
    expect(await takes("one")).toBe(true);
    await redkey.change({ auth: { overlapSeconds: 0 } });
    expect(new Set(await redkey.cliOnEveryPod("--no-auth-warning", "-a", "one", "ping"))).not.toContain("PONG");
    await cliOnEveryPod("two", "client", "kill", "type", "master");
    await expectReplication("two");
    expect((await admin.get(ConfigMap, redkey)).data["redis.conf"]).not.toMatch(/requirepass|masterauth/);

    await redkey.change({ auth: null });
    await redkey.expectShape(3, replicas);
    expect(await redkey.podIdentities()).toEqual(podIdentities);
  });

  test.for([true, false])("with skipIfSuperseded %s queues rapid edits during Maintenance", async (skips, t) => {
    const redkey = await withRedkey(t);
    const mark = (status) =>
      redkey.kubectl(
        "patch",
        "rkc",
        "cache-1",
        "--subresource=status",
        "--type=merge",
        `-p={"status":{"status":"${status}"}}`,
      );
    await redkey.create({ skipIfSuperseded: skips });
    await redkey.ready();
    await mark("Maintenance");
    for (const primaries of [5, 4]) {
      await redkey.edit({ primaries });
      await redkey.untilStatus("in Maintenance", ({ status }) => status === "Maintenance");
    }
    const revisions = await admin.list(RedkeyConfig, { namespace: redkey.namespace });
    expect(revisions.map(({ spec, status }) => `${spec.sequence} ${status.configPhase}`)).toEqual([
      "1 Applied",
      "2 Pending",
      "3 Pending",
    ]);
    await redkey.expectShape(3, 0);

    await mark("Ready");
    await redkey.ready();
    await redkey.expectShape(4, 0);
    expect(await redkey.kubectl("get", "events", "--field-selector=involvedObject.name=cache-4", "-o=name")).toMatch(
      skips ? /^\s*$/ : /cache-4/,
    );
    await until("old revisions to go", async () => /^\S+cache-3$/.test((await redkey.names("rkc")).join(" ")));
  });

  test("grows its PVCs with no restart, keeps them when it shrinks, and its name can be used again", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create(await redkey.volumes(t, 3));
    await redkey.ready();
    await redkey.put("a");
    const podIdentities = await redkey.podIdentities();

    await redkey.edit({ storage: "2Gi", config: "maxmemroy 1gb" });
    await redkey.untilError("ConfigRejected");
    await redkey.change({ config: null });
    expect(await redkey.kubectl("get", "pvc", "-o=jsonpath={..requests.storage}")).toBe("2Gi 2Gi 2Gi");
    expect((await admin.get(StatefulSet, redkey)).spec.volumeClaimTemplates[0].spec.resources.requests.storage).toBe(
      "2Gi",
    );
    expect(await redkey.podIdentities()).toEqual(podIdentities);
    await redkey.change({ primaries: 1 });
    expect([await redkey.cli(0, "get", "a"), (await redkey.names("pvc")).length]).toEqual(["a", 3]);

    await redkey.kubectl("delete", "rk", "cache");
    await redkey.create();
    await redkey.ready();
    await redkey.expectShape(3, 0);
  });

  test("that asks for Recreate keeps its keys through edits that are refused, and their undoing", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ upgradeStrategy: "Recreate" });
    await redkey.ready();
    await redkey.put("a");
    const override = { statefulSet: { spec: { template: { spec: { nonsense: true } } } } };
    for (const [reason, edit] of [
      ["ConfigRejected", { config: "maxmemroy 1gb" }],
      ["ObjectRejected", { labels: { team: "a b" } }],
      ["ObjectRejected", { config: "hz 11", override }],
    ]) {
      await redkey.edit(edit);
      await redkey.untilError(reason);
      await redkey.change({ config: null, labels: null, override: null });
      expect(await redkey.cli(0, "-c", "get", "a")).toBe("a");
    }
  });

  test("that is standalone restarts once for a new image, and keeps what is on its volume", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({
      mode: "standalone",
      primaries: 1,
      image: serverImages.redis7,
      ...(await redkey.volumes(t, 1)),
    });
    await redkey.ready();
    await redkey.put("a");
    await redkey.change({ image: serverImages.redis8 });
    expect(await redkey.cli(0, "info", "server")).toMatch(/redis_version:8.*redis_mode:standalone/s);
    expect(await redkey.cli(0, "get", "a")).toBe("a");
  });

  test("that cannot be reached holds up no other, and loses no member", async (t) => {
    const frozen = await withRedkey(t);
    const signal = (name) => Promise.all([0, 1, 2].map((ordinal) => signalServer(frozen, ordinal, name)));
    await frozen.create({ override: killable, robin: { config: { cluster: { clusterCommandTimeoutSeconds: 5 } } } });
    await frozen.ready();
    await frozen.put("a");
    const podIdentities = await frozen.podIdentities();
    await signal("-STOP");
    await frozen.edit({ primaries: 2 });

    const other = new RedkeyFixture(frozen.namespace, "other");
    await other.create();
    await other.ready();
    await other.expectShape(3, 0);
    await frozen.untilStatus("unreachable", ({ conditions }) =>
      conditions.some(({ message }) => message.includes("NodesUnreachable")),
    );
    expect(await frozen.podIdentities()).toEqual(podIdentities);

    await signal("-CONT");
    await frozen.ready();
    await frozen.expectShape(2, 0);
    expect(await frozen.cli(0, "-c", "get", "a")).toBe("a");
  });

  test("of each of Redkey Operator's samples becomes Ready unchanged", async (t) => {
    t.skip(process.env.KEELSON_UPSTREAM === undefined, "KEELSON_UPSTREAM names no folder of manifests");
    const home = await withRedkey(t);
    await home.volumes(t, 7, "");
    const folders = await readdir(upstreamPath("redkey/samples"));
    expect(folders.length).toBeGreaterThan(0);
    // One at a time, since each pod asks for a tenth of a CPU.
    for (const folder of folders) {
      const path = `redkey/samples/${folder}`;
      const { metadata } = (await upstream(path)).find(({ kind }) => kind === "Redkey");
      await home.kubectl("apply", "-f", upstreamPath(path));
      const { conditions } = await new RedkeyFixture(home.namespace, metadata.name).ready();
      expect(conditions).toContainEqual(expect.objectContaining({ type: "Healthy", status: "True" }));
      await home.kubectl("delete", "-f", upstreamPath(path), "--cascade=foreground");
    }
  });
});
