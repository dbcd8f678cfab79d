import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe } from "vitest";
import { checkBackup, restoreBackup, takeBackup } from "../../src/modules/redkey/backup/engine.ts";
import { parseRanges } from "../../src/modules/redkey/topology/model/slots.ts";
import {
  contentsOf,
  everyType,
  farFutureMs,
  newLocation,
  replicated,
  run,
  sharded,
  standalone,
  strings,
  test,
  type Words,
  write,
} from "./backup-fixtures.ts";
import { callsOf, engines } from "./fixtures.ts";

describe.concurrent("a backup and its restore", () => {
  test.for(engines)("keep every type through other shapes on %s", async (engine, { start, minio, expect, signal }) => {
    const [two, three, fromDisk, diskless] = await Promise.all([
      sharded(start, engine, 2),
      sharded(start, engine, 3),
      standalone(start, engine, { "repl-diskless-sync": "no", "maxmemory-policy": "allkeys-lfu" }),
      standalone(start, engine, { "maxmemory-policy": "allkeys-lru", rdbchecksum: "no" }),
    ]);
    await write(diskless, everyType(engine));
    const expected = await contentsOf(diskless);
    const details = (): Promise<unknown[]> =>
      Promise.all([
        diskless.cluster.call(0, "XINFO", "STREAM", "stream", "FULL"),
        diskless.cluster.call(0, "HPEXPIRETIME", "field-ttl", "FIELDS", 2, "a", "b"),
        diskless.cluster.call(0, "HPEXPIRETIME", "long-field-ttl", "FIELDS", 2, "field-9", "field-8"),
      ]);
    const [stream] = await details();

    for (const [from, to] of [
      [diskless, two],
      [two, three],
      [three, fromDisk],
      [fromDisk, diskless],
    ] as const) {
      const location = newLocation(minio);
      const taken = await run(takeBackup, location, from);
      expect(taken).toMatchObject({ keys: Object.keys(expected).length, shards: from.shards.length });
      expect(taken.engine).toMatch({ valkey: /^Valkey 9\./, redis8: /^Redis 8\./, redis7: /^Redis 7\./ }[engine]);
      await checkBackup(location, signal);
      await write(to, [["FLUSHALL"], ["FUNCTION", "FLUSH"]]);
      expect(await run(restoreBackup, location, to)).toEqual(taken);
      expect(await contentsOf(to)).toEqual(expected);
      for (const ordinal of to.shards.keys()) expect(await to.cluster.call(ordinal, "FCALL", "hello", 0)).toBe("hello");
    }
    expect(await details()).toEqual([stream, [farFutureMs, -1], [farFutureMs, -1]]);
  });

  test.for(engines)("leave out what has expired since, on %s", async (engine, { start, minio, expect }) => {
    const [source, target] = await Promise.all([standalone(start, engine), standalone(start, engine)]);
    const location = newLocation(minio);
    await write(source, [
      ["DEBUG", "SET-ACTIVE-EXPIRE", 0],
      ["SET", "kept", 1],
      ["SET", "gone", 1, "PX", 1],
      ...["all-fields", "one-field", "long"].flatMap((key): Words[] => [
        ["HSET", key, "a", "v".repeat(key === "long" ? 100 : 1), "b", 2],
        ["HPEXPIRE", key, 100, "FIELDS", 2, "a", key === "one-field" ? "none" : "b"],
      ]),
    ]);
    const writtenAtMs = Date.now();
    await run(takeBackup, location, source);
    await source.cluster.until("the fields to expire", async () => Date.now() > writtenAtMs + 100);
    await run(restoreBackup, location, target);
    await target.cluster.until("the hashes to go", async () => (await target.cluster.call(0, "DBSIZE")) === 2);
    expect(Object.keys(await contentsOf(target)).sort()).toEqual(["kept", "one-field"]);
    expect(await target.cluster.call(0, "HKEYS", "one-field")).toEqual(["b"]);
  });

  test("keep databases and the latest expiry time, and overwrite nothing", async ({ start, minio, expect }) => {
    const [source, target] = await Promise.all([standalone(start, "valkey"), standalone(start, "valkey")]);
    const location = newLocation(minio);
    const each = (value: string): Words[] => [
      ["SET", "key:5", value],
      ["SET", "expiring", value, "PXAT", farFutureMs],
      ["RPUSH", "list", value],
      ["SET", "large", randomBytes(3_000_000)],
      ["FUNCTION", "LOAD", `#!lua name=own\nredis.register_function('own', function() return '${value}' end)`],
    ];
    const latest = "9000000000000000001";
    await write(source, [...strings(3000), ["SET", "late", 1, "PXAT", latest], ["SELECT", 9]]);
    await write(source, [...strings(2000), ...each("backup"), ["SET", "other-large", randomBytes(3_000_000)]]);
    await write(target, [["SELECT", 9], ...each("own")]);
    const own = await contentsOf(target);
    await run(takeBackup, location, source);

    expect((await run(restoreBackup, location, target)).keys).toBe(5005);
    expect(await contentsOf(target)).toEqual({ ...(await contentsOf(source)), ...own });
    expect(await target.cluster.call(0, "FCALL", "own", 0)).toBe("own");
    for (const servers of [source, target]) await write(servers, [["SELECT", 0]]);
    expect(await contentsOf(target)).toEqual(await contentsOf(source));
    expect(await target.cluster.call(0, "EXPIREAT", "late", "9000000000000000", "LT")).toBe(1);
  });

  test("stream large values, from a file that a server can load", async ({ start, minio, expect, onTestFinished }) => {
    const [source, target] = await Promise.all([standalone(start, "redis8"), sharded(start, "redis8", 2)]);
    const location = newLocation(minio);
    const fill = "for i = 1, 60000 do redis.call('HSET', 'hash', i, redis.sha1hex(i)) end";
    await write(source, [
      ...strings(100),
      ["SET", "string", randomBytes(11e6), "PXAT", farFutureMs],
      ["EVAL", fill, 0],
    ]);
    const expected = await contentsOf(source);
    await run(takeBackup, location, source);
    await run(restoreBackup, location, target);
    expect(await contentsOf(target)).toEqual(expected);

    const dir = await mkdtemp(join(tmpdir(), "keelson-backup-"));
    onTestFinished(() => rm(dir, { recursive: true }));
    await writeFile(join(dir, "dump.rdb"), await minio.read(`${location.path}/shard-0.rdb`));
    expect(await contentsOf(await standalone(start, "redis8", { dir }))).toEqual(expected);
  });

  test.for(engines)("wait for replicas, and spare the primary, on %s", async (engine, { start, minio, expect }) => {
    const servers = await replicated(start, engine);
    const { cluster } = servers;
    const location = newLocation(minio);
    // A paused replica answers reads, and applies nothing. It goes on once Keelson has found it behind.
    const whileBehind = async <T>(work: () => Promise<T>): Promise<T> => {
      await cluster.call(1, "CLIENT", "PAUSE", 60_000, "WRITE");
      await cluster.call(1, "CONFIG", "RESETSTAT");
      const result = work();
      await cluster.until("Keelson to wait", async () => /cmd=info/.test(`${await cluster.call(1, "CLIENT", "LIST")}`));
      await cluster.call(1, "CLIENT", "UNPAUSE");
      return result;
    };
    await whileBehind(async () => {
      await write(servers, strings(500));
      return run(takeBackup, location, servers);
    });
    const expected = await contentsOf(servers);
    expect([await callsOf(cluster, 0, "sync"), await callsOf(cluster, 1, "sync")]).toEqual([0, 1]);

    await write(servers, [["FLUSHALL"], ["WAIT", 1, 0], ["CONFIG", "SET", "min-replicas-to-write", 1]]);
    await whileBehind(() => run(restoreBackup, location, servers));
    expect(await contentsOf(servers, 1)).toEqual(expected);
  });

  test("hold one moment of a server that takes writes meanwhile", async ({ start, minio, expect }) => {
    const slow = { "rdb-key-save-delay": "100" };
    const [source, target] = await Promise.all([standalone(start, "valkey", slow), standalone(start, "valkey")]);
    const location = newLocation(minio);
    await write(source, strings(1000));
    let isDone = false;
    const taking = run(takeBackup, location, source).finally(() => {
      isDone = true;
    });
    const append = "redis.call('SET', 'added:' .. redis.call('INCR', 'count'), 1)";
    while (!isDone) await source.cluster.call(0, "EVAL", append, 0);
    const { keys } = await taking;
    await run(restoreBackup, location, target);
    const count = Number(await target.cluster.call(0, "GET", "count"));
    expect([keys, await target.cluster.call(0, "DBSIZE")]).toEqual([1001 + count, 1001 + count]);
    expect(Number(await source.cluster.call(0, "GET", "count"))).toBeGreaterThan(count);
  });

  test("ignore keys that a server has outside its slots", async ({ start, minio, expect }) => {
    const [source, target] = await Promise.all([sharded(start, "redis7", 2), standalone(start, "redis7")]);
    const location = newLocation(minio);
    // The first shard keeps the keys of its slots when it is told to forget them. `b` is in slot 3300.
    await write(source, [["SET", "b", "stale"]]);
    await source.cluster.call(0, "CLUSTER", "DELSLOTS", 3300);
    await source.cluster.call(1, "CLUSTER", "SETSLOT", 3300, "NODE", source.cluster.node(1).id);
    const layout = ["0-3299,3301-8191", "3300,8192-16383"];
    await source.cluster.agreeOn(layout);
    expect(await source.cluster.call(0, "DBSIZE")).toBe(1);
    const shards = source.shards.map((shard, index) => ({ ...shard, slots: parseRanges(layout[index] ?? "") }));
    expect((await run(takeBackup, location, { ...source, shards })).keys).toBe(0);
    expect((await run(restoreBackup, location, target)).keys).toBe(0);
    expect(await contentsOf(target)).toEqual({});
  });
});
