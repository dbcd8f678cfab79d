import { randomBytes } from "node:crypto";
import { describe } from "vitest";
import { checkBackup, deleteBackup, restoreBackup, takeBackup } from "../../src/modules/redkey/backup/engine.ts";
import type { TransferContext } from "../../src/modules/redkey/backup/transfer/types.ts";
import { contentsOf, newLocation, run, sharded, standalone, strings, test, write } from "./backup-fixtures.ts";
import { infoOf } from "./fixtures.ts";

/** Aborts just before the write of this number, as the loss of leadership does. */
function killedAt(number: number): Pick<TransferContext, "beforeWrite" | "signal"> {
  const controller = new AbortController();
  let writes = 0;
  const beforeWrite = (): void => {
    if (++writes === number) controller.abort(new Error("killed"));
    controller.signal.throwIfAborted();
  };
  return { beforeWrite, signal: controller.signal };
}

/** Repeats a call, killed one write later each time, until it ends. Resolves to how often it was killed. */
async function killAtEachWrite(
  call: (context: ReturnType<typeof killedAt>) => Promise<unknown>,
  afterKill: () => Promise<unknown>,
): Promise<number> {
  for (let kills = 0; ; kills += 1) {
    try {
      await call(killedAt(kills + 1));
      return kills;
    } catch (error) {
      if (`${error}` !== "Error: killed") throw error;
      await afterKill();
    }
  }
}

describe.concurrent("interruptions", () => {
  test("a backup and a restore that are killed at each write end whole", async ({ start, minio, expect, signal }) => {
    const [source, target] = await Promise.all([standalone(start, "valkey"), standalone(start, "valkey")]);
    const location = newLocation(minio);
    await write(source, [...strings(2000, 200), ["SET", "large", randomBytes(5_500_000)]]);
    const isMissing = () => expect(checkBackup(location, signal)).rejects.toMatchObject({ reason: "BackupNotFound" });
    expect(await killAtEachWrite((kill) => run(takeBackup, location, source, kill), isMissing)).toBeGreaterThan(4);
    expect(await minio.uploadsOf(`${location.path}/shard-0.rdb`)).toBe(0);

    const expected = await contentsOf(source);
    await write(source, [["FLUSHALL"]]);
    expect((await run(takeBackup, location, source, killedAt(1))).keys).toBe(2001);
    const kills = await killAtEachWrite(
      (kill) => run(restoreBackup, location, target, kill),
      async () => expect(expected).toMatchObject(await contentsOf(target)),
    );
    expect(kills).toBeGreaterThan(3);
    expect(await contentsOf(target)).toEqual(expected);
  });

  test("deleting removes the manifest first, and only the backup's own files", async ({
    start,
    minio,
    expect,
    signal,
  }) => {
    const source = await standalone(start, "valkey");
    const location = newLocation(minio);
    const { path } = location;
    const others = [`${path}-2/shard-0.rdb`, `${path}/inner/manifest.json`, `${path}/shard-0.rdb.copy`];
    for (const key of [...others, `${path}/shard-7.rdb`]) await minio.write(key, "other");
    const own = async () => (await minio.list(path)).filter((key) => !others.includes(key));
    await run(takeBackup, location, source);
    expect(await own()).toEqual([`${path}/manifest.json`, `${path}/shard-0.rdb`]);
    await expect(deleteBackup(location, killedAt(2))).rejects.toThrow("killed");
    expect(await own()).toEqual([`${path}/shard-0.rdb`]);

    await write(source, [["SET", "large", randomBytes(5_500_000)]]);
    await expect(run(takeBackup, location, source, killedAt(3))).rejects.toThrow("killed");
    expect(await minio.uploadsOf(`${path}/shard-0.rdb`)).toBe(1);
    const context = { signal, beforeWrite: () => {} };
    await deleteBackup(location, context);
    await deleteBackup(location, killedAt(1));
    expect([await minio.list(path), await minio.uploadsOf(`${path}/shard-0.rdb`)]).toEqual([others, 0]);

    await minio.write(`${path}/manifest.json`, '{ "name": "a web app" }');
    await expect(deleteBackup(location, context)).rejects.toMatchObject({ reason: "UnknownFormat" });
    await expect(run(takeBackup, location, source)).rejects.toMatchObject({ reason: "UnknownFormat" });
    expect(`${await minio.read(`${path}/manifest.json`)}`).toContain("a web app");
  });

  test("no backup counts unless the shards are as given, before and after", async ({ start, minio, expect }) => {
    const source = await sharded(start, "valkey", 2);
    const { cluster, shards } = source;
    const location = newLocation(minio);
    const [first, second] = shards;
    for (const [given, message] of [
      [[first], "do not hold every slot exactly once"],
      [[{ ...first, slots: undefined }], "is in cluster mode"],
      [
        [
          { ...first, slots: second.slots },
          { ...second, slots: first.slots },
        ],
        "have changed",
      ],
      [[{ ...first, replicas: [second.primary] }, second], "is not a replica of pod valkey-0"],
    ] as const)
      await expect(run(takeBackup, location, { cluster, shards: given })).rejects.toThrow(message);

    let connections = 0;
    const connect: TransferContext["connect"] = async (pod) => {
      // The first two connections are for the check before the snapshots.
      if (++connections === 3) await cluster.call(0, "CLUSTER", "SETSLOT", 1, "MIGRATING", cluster.node(1).id);
      return cluster.clusterClient.dedicatedClient(pod, cluster.session);
    };
    await expect(run(takeBackup, location, source, { connect })).rejects.toThrow("open or migrating");
    expect(await minio.list(location.path)).toEqual([0, 1].map((index) => `${location.path}/shard-${index}.rdb`));
  });

  test("a snapshot that breaks off, or that the signal ends, leaves no file", async ({ start, minio, expect }) => {
    const source = await standalone(start, "valkey", { "rdb-key-save-delay": "100000" });
    const { cluster } = source;
    const location = newLocation(minio);
    await write(source, strings(1000));
    const forkIs = (state: number): Promise<void> =>
      cluster.until("the fork", async () => (await infoOf(cluster, 0)).rdb_bgsave_in_progress === `${state}`);
    const controller = new AbortController();
    for (const [interrupt, message] of [
      [() => controller.abort(new Error("stopped")), "stopped"],
      [() => cluster.call(0, "CLIENT", "KILL", "TYPE", "replica"), /snapshot (ended|of .* broke off)/],
    ] as const) {
      const signal = controller.signal.aborted ? cluster.session.signal : controller.signal;
      const failed = expect(run(takeBackup, location, source, { signal })).rejects.toThrow(message);
      await forkIs(1);
      await interrupt();
      await failed;
      await forkIs(0);
    }
    expect(await minio.list(location.path)).toEqual([]);
  });

  test.for(["restarts", "becomes a replica"])(
    "a restore fails if a server %s",
    async (event, { start, minio, expect }) => {
      const cluster = await start(["valkey", "valkey"], { settings: { "cluster-enabled": "no" } });
      const target = { cluster, shards: [{ primary: cluster.server(0).pod, replicas: [] }] };
      const location = newLocation(minio);
      await write(target, strings(100));
      await run(takeBackup, location, target);
      await write(target, [["FLUSHALL"]]);
      let hasHappened = false;
      const connect: TransferContext["connect"] = async (pod) => {
        if (!hasHappened && (await cluster.call(0, "DBSIZE")) === 100) {
          hasHappened = true;
          if (event === "restarts") await cluster.server(0).restart();
          else await cluster.call(0, "REPLICAOF", cluster.server(1).pod.ip, cluster.port);
        }
        return cluster.clusterClient.dedicatedClient(pod, cluster.session);
      };
      const message = expect.stringMatching(/was lost|restarted|no longer a primary/);
      await expect(run(restoreBackup, location, target, { connect })).rejects.toMatchObject({ name: "Error", message });
    },
  );
});
