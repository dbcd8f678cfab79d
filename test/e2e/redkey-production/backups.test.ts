import { describe, expect, test } from "vitest";
import { RedkeyBackup } from "../../../src/modules/redkey/api/kind.ts";
import { until } from "../../../tools/common/wait.ts";
import { serverImages } from "../../../tools/image/redis.ts";
import { cli, kubectl } from "../../support/cluster/cluster.ts";
import { killOperator, superviseOperator } from "../../support/redkey/faults.ts";
import { countFilled, countKeys, createWithKeys, fill, keyCount } from "../../support/redkey/keys.ts";
import { ObjectStore } from "../../support/redkey/object-store.ts";
import { startRedisPy } from "../../support/redkey/redis-py.ts";
import { RedkeyFixture } from "../../support/redkey/redkey-fixture.ts";
import { withRedkey } from "../../support/redkey/redkey-operator.ts";

const backupsOf = async (redkey) =>
  JSON.parse((await cli(["redkey", "backups", "-n", redkey.namespace, "-o=json"])).stdout);

describe.concurrent("a backup", () => {
  test.for([
    ["valkey", { primaries: 3, replicasPerPrimary: 1, tls: {} }],
    ["redis8", { mode: "replication", primaries: 1, replicasPerPrimary: 1 }],
    ["redis7", { primaries: 1 }],
  ])("of a cluster of %s under writes fills %j in another namespace", async ([engine, shape], t) => {
    const [redkey, copy] = await Promise.all([withRedkey(t), withRedkey(t)]);
    const [store, image] = [await ObjectStore.start(redkey), serverImages[engine]];
    await createWithKeys(redkey, { image, primaries: 2, replicasPerPrimary: 1 });
    for (const ordinal of await redkey.owners())
      await redkey.cli(
        ordinal,
        "function",
        "load",
        "#!lua name=lib\nredis.register_function('echo', function(keys) return keys[1] end)",
      );
    await redkey.cli(0, "-c", "set", "short-lived", "x", "ex", "3600");
    await redkey.startWriter();
    await redkey.change({ backups: { s3: await store.settingsFor(redkey) } });

    const taken = await cli(["redkey", "backup", "cache", "-n", redkey.namespace]);
    expect(taken).toMatchObject({ code: 0, stdout: expect.stringMatching(/is complete: \d+ keys/) });
    const [{ path, keys, name }] = await backupsOf(redkey);
    await redkey.untilStatus("backed up", ({ lastBackup }) => lastBackup?.name === name);
    expect(await redkey.readBackOnceWriting()).toMatchObject({ lost: 0 });
    await redkey.remove();
    expect([(await backupsOf(redkey))[0].phase, await store.paths()]).toEqual(["Complete", [path]]);

    const s3 = await store.settingsFor(copy);
    await copy.create({ image, ...shape, restoreFrom: { s3, path: `${path}x` } });
    await copy.untilError("BackupNotFound");
    expect(
      await copy.kubectl("get", "endpointslices", "-l=kubernetes.io/service-name=cache", "-o=jsonpath={..addresses}"),
    ).toBe("");
    await copy.change({ restoreFrom: { s3, path } });
    expect((await copy.ready()).restore).toMatchObject({ phase: "Complete", keys });
    if (shape.tls) copy.tls = await copy.issuedTls();
    await copy.expectShape(shape.primaries, shape.replicasPerPrimary ?? 0);
    const python = await startRedisPy(copy);
    const client = { host: `cache.${copy.namespace}.svc`, isCluster: !shape.mode, tls: copy.tls };
    const check = `[sum(client.get(f'key-{i}') == f'value-of-key-{i}' for i in range(${keyCount})), 3000 < client.ttl('short-lived') <= 3600, [client.fcall('echo', 1, key) for key in 'abc']]`;
    await t.expect.poll(() => python(client, check), { timeout: 60_000 }).toEqual([keyCount, true, ["a", "b", "c"]]);

    // It happens once, so a key that is deleted afterwards stays deleted.
    await python(client, "client.delete('key-1')");
    await copy.change({ config: "hz 11" });
    expect(await python(client, "client.exists('key-1')")).toBe(0);
    await copy.edit({ restoreFrom: { s3, path: "another" } });
    await copy.untilError("RestoreRefused");
  });

  test("is taken on a schedule, and retention leaves the newest and those taken by hand", async (t) => {
    const redkey = await withRedkey(t);
    const store = await ObjectStore.start(redkey);
    const s3 = { ...(await store.settingsFor(redkey)), prefix: "/team/" };
    await createWithKeys(redkey, { mode: "standalone", primaries: 1, backups: { s3, schedule: "* * * * *", keep: 1 } });
    const byHand = JSON.parse((await cli(["redkey", "backup", "cache", "-n", redkey.namespace, "-o=json"])).stdout);
    const scheduled = async () => (await backupsOf(redkey)).filter(({ name }) => name !== byHand.name);

    const first = await until(
      "a scheduled backup",
      async () => (await scheduled()).find(({ phase }) => phase === "Complete"),
      { timeoutMs: 150_000, everyMs: 2000 },
    );
    await until("retention", async () => (await scheduled()).every(({ name }) => name !== first.name), {
      timeoutMs: 150_000,
      everyMs: 2000,
    });
    await redkey.change({ backups: { schedule: null } });

    const [second] = await scheduled();
    expect(await store.paths()).toEqual([byHand.path, second.path].sort());
    expect(second).toMatchObject({
      phase: "Complete",
      keys: keyCount,
      path: expect.stringMatching(`^team/${redkey.namespace}/cache/`),
    });

    await store.remove(`${second.path}/shard-0.rdb`);
    const copy = new RedkeyFixture(redkey.namespace, "copy");
    await copy.create({ primaries: 1, restoreFrom: { backup: second.name } });
    await copy.untilError("BackupDamaged");
    await copy.change({ restoreFrom: { backup: byHand.name } });
    expect(await countKeys(copy)).toBe(keyCount);
  });

  test("and a restore survive kills of the operator, and a wrong key fails with its cause", async (t) => {
    const redkey = await withRedkey(t);
    await superviseOperator(redkey);
    const store = await ObjectStore.start(redkey);
    const s3 = await store.settingsFor(redkey);
    await createWithKeys(redkey, { primaries: 2, backups: { s3 } });
    const large = await fill(redkey, 2000);

    const manifest = {
      apiVersion: RedkeyBackup.apiVersion,
      kind: "RedkeyBackup",
      metadata: { namespace: redkey.namespace, name: "one" },
      spec: { redkey: "cache" },
    };
    await kubectl(["create", "-f", "-"], { input: JSON.stringify(manifest) });
    await redkey.edit({ primaries: 3 });
    await redkey.kubectl("wait", "rkb/one", "--for=jsonpath={.status.path}", "--timeout=200s");
    await killOperator(redkey);
    await redkey.kubectl("wait", "rkb/one", "--for=condition=Ready", "--timeout=200s");
    expect((await backupsOf(redkey))[0].keys).toBe(keyCount + large.length);

    const copy = new RedkeyFixture(redkey.namespace, "copy");
    await copy.create({ primaries: 1, restoreFrom: { backup: "one" } });
    await copy.untilStatus("restoring", ({ restore }) => restore);
    await killOperator(redkey);
    await copy.ready();
    expect([await countKeys(copy), await countFilled(copy, large)]).toEqual([keyCount, large.length]);

    await redkey.ready();
    await redkey.storeSecret("s3", { AWS_ACCESS_KEY_ID: "keelson", AWS_SECRET_ACCESS_KEY: "a wrong key" });
    const failed = await cli(["redkey", "backup", "cache", "-n", redkey.namespace]);
    expect(failed).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/failed: .*(SignatureDoesNotMatch|credentials)/),
    });
    await redkey.untilCondition("BackedUp", "False", "StorageRefused");
    expect(await redkey.kubectl("get", "rkb,rk,events", "-o=yaml")).not.toMatch(/a wrong key|a secret key/);
  });
});
