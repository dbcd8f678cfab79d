import { describe, expect, test } from "vitest";
import { ConfigMap, StatefulSet } from "../../src/kube/objects/kinds.ts";
import { until } from "../../tools/common/wait.ts";
import { serverImages } from "../../tools/image/redis.ts";
import { admin, cli, cluster, eventsOf } from "../support/cluster/cluster.ts";
import { deletePods, killable, whileOperatorIsDown } from "../support/redkey/faults.ts";
import { ObjectStore } from "../support/redkey/object-store.ts";
import { RedkeyFixture } from "../support/redkey/redkey-fixture.ts";
import { withRedkey } from "../support/redkey/redkey-operator.ts";
import { createUpstreamCluster, createUpstreamRobin } from "../support/redkey/upstream.ts";

/** So that every failover is Keelson's doing, however slow the machine is. */
const config = "cluster-replica-no-failover yes";

describe.concurrent("a Redkey", () => {
  test.beforeEach(({ skip }) => skip(cluster.withoutWorkloads !== undefined, cluster.withoutWorkloads));

  test("that Redkey Operator left running is adopted with no restart, and later upgraded shard by shard", async (t) => {
    const redkey = await withRedkey(t);
    const fileOf = async () => (await admin.get(ConfigMap, redkey)).data["redis.conf"];
    redkey.password = "one";
    let podIdentities: string[];
    await whileOperatorIsDown(redkey, async () => {
      const auth = await redkey.storePassword("one");
      await createUpstreamCluster(redkey, { image: serverImages.redis7, auth, labels: { team: "a" }, config: "hz 11" });
      await redkey.startWriter();
      podIdentities = await redkey.podIdentities();
      await createUpstreamRobin(redkey);
      await redkey.storePassword("two");
    });
    await redkey.ready();
    expect(await redkey.names("deployments,pods")).toHaveLength(3);
    await redkey.usePassword("two");
    await redkey.change({ config: "hz 12" });
    expect([await redkey.podIdentities(), await redkey.cli(0, "config", "get", "hz")]).toEqual([
      podIdentities,
      "hz\n12",
    ]);
    expect((await admin.get(StatefulSet, redkey)).spec.updateStrategy).toEqual({ type: "OnDelete" });
    expect(await fileOf()).toMatch(/\nhz 12\n.*\nrequirepass "two"\nmasterauth "two"\n$/s);

    await redkey.change({ image: serverImages.redis8, labels: null });
    await redkey.expectIntact(3, 0);
    expect((await redkey.cliOnEveryPod("info", "server")).join().match(/redis_version:8/g)).toHaveLength(3);
    expect(await redkey.kubectl("get", "sts,svc,cm,pods", "-l=team", "-o=name")).toMatch(/^\s*$/);
    expect(await fileOf()).not.toContain("two");
    for (const [step, count] of Object.entries({
      AddingExtraNode: 1,
      DrainingNode: 3,
      RollingUpdate: 3,
      MovingLastSlots: 1,
      RemovingExtraNode: 1,
    }))
      await until(
        `${count} of ${step}`,
        async () => (await eventsOf(redkey.namespace, "cache", step)).length === count,
      );
  });

  test("upgrades by failover under writes, with every key kept and no slot moved", async (t) => {
    const redkey = await withRedkey(t);
    const ranges = async () =>
      Object.values((await redkey.ready()).nodes)
        .flatMap(({ slots }) => slots ?? [])
        .sort();
    await redkey.create({
      primaries: 2,
      replicasPerPrimary: 1,
      upgradeStrategy: "Failover",
      config,
      image: serverImages.redis7,
    });
    const before = await ranges();
    await redkey.startWriter();
    await redkey.change({ image: serverImages.redis8 });
    await redkey.expectIntact(2, 1);
    expect([await ranges(), await redkey.owners()]).toEqual([before, [2, 3]]);
    const everything = (await redkey.cliOnEveryPod("info", "all")).join();
    expect(everything.match(/redis_version:8/g)).toHaveLength(4);
    expect(everything).not.toMatch(/cmdstat_(restore|cluster\|setslot|cluster\|syncslots)/);
  });

  test("that loses two of three primaries at once has their replicas take over", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.create({ replicasPerPrimary: 1, override: killable, config });
    await redkey.ready();
    await redkey.startWriter({ confirms: true });
    await deletePods(redkey, [0, 1], true);
    await redkey.untilHealed(3, 1);
    const { confirmed, lostConfirmed } = await redkey.readBack();
    expect([confirmed > 0, lostConfirmed, await redkey.owners()]).toEqual([true, 0, [2, 3, 4]]);
    expect(await eventsOf(redkey.namespace, "cache", "TakingOver")).not.toEqual([]);
  });

  // One pass through these features. `npm run test:e2e -- redkey` tests each of them in depth.
  test("that is standalone becomes a primary with a replica, takes TLS, a user and outside access under writes, and is restored", async (t) => {
    const redkey = await withRedkey(t);
    const s3 = await (await ObjectStore.start(redkey)).settingsFor(redkey);
    await redkey.storeSecret("app", { password: "of the app" });
    await redkey.createUnderWrites({ mode: "standalone", primaries: 1 });

    const users = [{ name: "app", passwordSecret: "app", rules: "~* +@all -@admin" }];
    await redkey.change({ mode: "replication", replicasPerPrimary: 1, tls: {}, users, backups: { s3 } });
    await redkey.useSettings({ username: "app", password: "of the app", tls: await redkey.issuedTls() });
    await redkey.change({ externalAccess: {} });
    expect(await redkey.readBackOnceWriting()).toMatchObject({ lost: 0 });
    expect(Object.values((await redkey.ready()).nodes).filter(({ address }) => address)).toHaveLength(1);

    const readFrom = await redkey.markWrites();
    const { stdout } = await cli(["redkey", "backup", "cache", "-n", redkey.namespace, "-o=json"]);
    const copy = new RedkeyFixture(redkey.namespace, "copy");
    await copy.create({ mode: "standalone", primaries: 1, restoreFrom: { backup: JSON.parse(stdout).name } });
    expect((await copy.ready()).restore.keys).toBeGreaterThan(100);
    expect(await readFrom(copy)).toMatchObject({ lost: 0 });
  });
});
