import { randomBytes } from "node:crypto";
import { describe, expect as matchers } from "vitest";
import { checkBackup, restoreBackup, takeBackup } from "../../src/modules/redkey/backup/engine.ts";
import { loopbackCertificate } from "../support/common/loopback-certificate.ts";
import { Minio } from "../support/redkey/minio.ts";
import { contentsOf, library, newLocation, run, sharded, standalone, strings, test, write } from "./backup-fixtures.ts";

function blocked(reason: string, text: string): object {
  return { reason, message: matchers.stringContaining(text) };
}

describe.concurrent("what a person must fix", () => {
  test("a missing or damaged backup is refused before any write", async ({ start, minio, expect, signal }) => {
    const [source, target] = await Promise.all([standalone(start, "valkey"), standalone(start, "valkey")]);
    const parent = newLocation(minio);
    const location = { ...parent, path: `${parent.path}/monday` };
    await write(source, [...strings(3000, 100), ["FUNCTION", "LOAD", library]]);
    await run(takeBackup, location, source);
    const restore = (from = location): Promise<unknown> => run(restoreBackup, from, target);
    await expect(restore(newLocation(minio))).rejects.toMatchObject(blocked("BackupNotFound", "check the path"));
    await expect(restore(parent)).rejects.toMatchObject(blocked("BackupNotFound", `the newest: ${location.path}`));

    const [file, manifest] = [`${location.path}/shard-0.rdb`, `${location.path}/manifest.json`];
    const [bytes, text] = [await minio.read(file), `${await minio.read(manifest)}`];
    for (const at of [9, bytes.length - 20]) {
      await minio.write(file, Buffer.from(bytes.map((byte, index) => (index === at ? byte ^ 128 : byte))));
      await expect(restore()).rejects.toMatchObject(
        blocked("BackupDamaged", "shard-0.rdb does not match its checksum"),
      );
    }
    await expect(run(takeBackup, location, source)).rejects.toMatchObject(blocked("BackupDamaged", "checksum"));
    await minio.write(file, bytes.subarray(1));
    await expect(checkBackup(location, signal)).rejects.toMatchObject(blocked("BackupDamaged", `not ${bytes.length}`));
    await minio.delete(file);
    await expect(restore()).rejects.toMatchObject(blocked("BackupDamaged", "shard-0.rdb is missing"));
    await minio.write(file, bytes);
    await minio.write(manifest, text.replace('"formatVersion": 1', '"formatVersion": 2'));
    await expect(restore()).rejects.toMatchObject(blocked("UnknownFormat", "upgrade Keelson"));
    await minio.write(manifest, text.replace('"9.1.0"', '"9.10.0"'));
    await expect(restore()).rejects.toMatchObject(blocked("IncompatibleServers", "Valkey 9.10.0 or later"));
    expect([await contentsOf(target), await target.cluster.call(0, "FUNCTION", "LIST")]).toEqual([{}, []]);

    await minio.write(manifest, text.replace('"9.1.0"', '"9.1.9"'));
    expect(await restore()).toMatchObject({ keys: 3000 });
  });

  test("a backup restores into a later engine, and no other", async ({ start, minio, expect }) => {
    const all = await Promise.all([
      standalone(start, "redis7"),
      standalone(start, "redis8"),
      standalone(start, "valkey"),
    ]);
    const [redis7, redis8, valkey] = all;
    const outcomes: string[] = [];
    for (const source of all) {
      const location = newLocation(minio);
      await write(source, [["FLUSHALL"], ["SET", "string", 1], ["RPUSH", "list", 1]]);
      await run(takeBackup, location, source);
      for (const target of [redis7, redis8, valkey]) {
        await write(target, [["FLUSHALL"]]);
        const outcome = await run(restoreBackup, location, target).then(
          () => "",
          ({ reason }) => `${reason} `,
        );
        outcomes.push(`${outcome}${await target.cluster.call(0, "DBSIZE")}`);
      }
    }
    const no = "IncompatibleServers 0";
    expect(outcomes).toEqual(["2", "2", no, no, "2", no, no, no, "2"]);
  });

  test("databases and large values need the line of config that is named", async ({ start, minio, expect }) => {
    const [source, few, cluster, target] = await Promise.all([
      standalone(start, "valkey"),
      standalone(start, "valkey", { databases: "3" }),
      sharded(start, "valkey", 1),
      sharded(start, "valkey", 1, { "cluster-databases": "4", "proto-max-bulk-len": "1mb" }),
    ]);
    const location = newLocation(minio);
    await write(source, [["SELECT", 3], ...strings(50), ["SET", "large", randomBytes(2_500_000)]]);
    await run(takeBackup, location, source);
    for (const [servers, reason, line] of [
      [few, "SeveralDatabases", '"databases 4"'],
      [cluster, "SeveralDatabases", '"cluster-databases 4"'],
      [target, "RestoreRefused", '"proto-max-bulk-len 3mb"'],
    ] as const) {
      await expect(run(restoreBackup, location, servers)).rejects.toMatchObject(blocked(reason, line));
      expect(await servers.cluster.call(0, "INFO", "keyspace")).not.toContain("keys=");
    }
    await write(target, [
      ["CONFIG", "SET", "proto-max-bulk-len", "3mb"],
      ["SELECT", 3],
    ]);
    await run(restoreBackup, location, target);
    expect(await contentsOf(target)).toEqual(await contentsOf(source));
  });

  test.for([
    ["noeviction", "has reached its maxmemory"],
    ["allkeys-lru", "evicted keys"],
  ] as const)(
    "too little memory with %s blocks until there is more",
    async ([policy, text], { start, minio, expect }) => {
      const small = { maxmemory: "3mb", "maxmemory-policy": policy };
      const [source, target] = await Promise.all([standalone(start, "valkey"), standalone(start, "valkey", small)]);
      const location = newLocation(minio);
      await write(source, strings(500, 10_000));
      await run(takeBackup, location, source);
      await expect(run(restoreBackup, location, target)).rejects.toMatchObject(blocked("InsufficientMemory", text));
      await write(target, [["CONFIG", "SET", "maxmemory", 0]]);
      await run(restoreBackup, location, target);
      expect(await contentsOf(target)).toEqual(await contentsOf(source));
    },
  );

  test("a command that is renamed away is named, and no key is", async ({ start, minio, expect }) => {
    const without = (command: string) => standalone(start, "valkey", { "rename-command": [command, "OTHER"] });
    const [noSync, noRestore] = await Promise.all([without("SYNC"), without("RESTORE")]);
    const location = newLocation(minio);
    await expect(run(takeBackup, location, noSync)).rejects.toMatchObject(blocked("IncompatibleServers", "SYNC"));
    await write(noRestore, [["RPUSH", "private", "private"]]);
    await run(takeBackup, location, noRestore);
    const error = await run(restoreBackup, location, noRestore).catch((thrown: unknown) => thrown);
    expect(error).toMatchObject(blocked("RestoreRefused", "RESTORE"));
    expect(`${error}`).not.toContain("private");
  });

  test("storage over TLS works, and each mistake in its settings is named", async ({
    start,
    expect,
    onTestFinished,
  }) => {
    const { ca, pair } = await loopbackCertificate("storage");
    const [minio, source] = await Promise.all([Minio.start({ tls: { ...pair, ca } }), standalone(start, "valkey")]);
    onTestFinished(() => minio.remove());
    const location = newLocation(minio);
    for (const [mistake, text] of [
      [{ ca: undefined }, "certificate is not trusted"],
      [{ secretAccessKey: "wrong" }, "403 SignatureDoesNotMatch; correct the credentials"],
      [{ accessKeyId: "wrong" }, "403 InvalidAccessKeyId"],
      [{ accessKeyId: "keelson\n" }, "line break"],
      [{ bucket: "other" }, "404 NoSuchBucket; create the bucket"],
      [{ endpoint: minio.bucket.endpoint?.replace("https", "http") }, "check that the endpoint"],
      [{ endpoint: "not a URL" }, "check the endpoint's URL"],
    ] as const) {
      const mistaken = { ...location, bucket: { ...minio.bucket, ...mistake } };
      await expect.soft(run(takeBackup, mistaken, source)).rejects.toMatchObject(blocked("StorageRefused", text));
    }
    expect(await run(takeBackup, location, source)).toMatchObject({ keys: 0, shards: 1 });
  });
});
