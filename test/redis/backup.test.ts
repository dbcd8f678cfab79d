import { afterAll, beforeAll, describe } from "vitest";
import { checkBackup, restoreBackup, takeBackup } from "../../src/modules/redkey/backup/engine.ts";
import { Minio } from "../support/redkey/minio.ts";
import { contentsOf, everyType, farFutureMs, newLocation, run, sharded, standalone, write } from "./backup-fixtures.ts";
import { engines, test } from "./fixtures.ts";

let minio: Minio;
beforeAll(async () => {
  minio = await Minio.start();
}, 240_000);
afterAll(() => minio.remove());

describe.concurrent("a backup and its restore", () => {
  test.for(engines)("keep every type through other shapes on %s", async (engine, { start, expect, signal }) => {
    const [two, three, single, last] = await Promise.all([
      sharded(start, engine, 2),
      sharded(start, engine, 3),
      standalone(start, engine, { "repl-diskless-sync": "no", "maxmemory-policy": "allkeys-lfu" }),
      standalone(start, engine, { "maxmemory-policy": "allkeys-lru", rdbchecksum: "no" }),
    ]);
    await write(last, everyType(engine));
    const expected = await contentsOf(last);
    const stream = await last.cluster.call(0, "XINFO", "STREAM", "stream", "FULL");
    const keys = Object.keys(expected).length;
    await last.cluster.call(0, "PING");

    for (const [from, to] of [
      [last, two],
      [two, three],
      [three, single],
      [single, last],
    ] as const) {
      const location = newLocation(minio);
      const taken = await run(takeBackup, location, from);
      expect(taken).toMatchObject({ keys, shards: from.shards.length, engine: /^(Valkey|Redis) \d/ });
      await checkBackup(location, signal);
      await write(to, [["FLUSHALL"], ["FUNCTION", "FLUSH"]]);
      expect(await run(restoreBackup, location, to)).toEqual(taken);
      expect(await contentsOf(to)).toEqual(expected);
      for (const ordinal of to.shards.keys()) expect(await to.cluster.call(ordinal, "FCALL", "hello", 0)).toBe("hello");
    }
    expect(await last.cluster.call(0, "XINFO", "STREAM", "stream", "FULL")).toEqual(stream);
    expect(await last.cluster.call(0, "HPEXPIRETIME", "field-ttl", "FIELDS", 2, "a", "b")).toEqual([farFutureMs, -1]);
    expect(await last.cluster.call(0, "HPEXPIRETIME", "long-field-ttl", "FIELDS", 1, "field-9")).toEqual([farFutureMs]);
  });
});
