import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { allSlots } from "../../src/modules/redkey/topology/model/slots.ts";
import { Minio } from "../../test/support/redkey/minio.ts";
import { RedisCluster } from "../../test/support/redkey/redis-cluster.ts";
import { programsOf } from "../../test/support/redkey/redis-servers.ts";
import { run } from "../../tools/common/shell.ts";
import { youngGeneration } from "../../tools/image/images.ts";
import { packages } from "../../tools/pinned-programs/catalog.ts";
import { program } from "../../tools/pinned-programs/install.ts";
import { bundleProgram } from "../harness/bundle-program.ts";
import { mediansOf, type RatioGoal, report, reportRatios, rounded } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";
import type { EngineJob, EngineResult } from "../processes/backup-engine.ts";

interface Bench {
  readonly minio: Minio;
  readonly signal: AbortSignal;
  runEngine(call: EngineJob["call"], path: string, cluster: RedisCluster): Promise<EngineResult>;
}

/** Times are in seconds. */
type Run = Readonly<
  Record<
    "cli" | "backup" | "backupCpu" | "backupMiB" | "load" | "restore" | "restoreCpu" | "restoreMiB" | "bytes",
    number
  >
>;

const runCount = 3;
const keysPerScript = 50_000;
const goal: RatioGoal = { is: "at most", ratio: 1.5 };

const plainStrings = `#!lua flags=allow-cross-slot-keys
local value = string.rep("v", 100)
for index = tonumber(ARGV[1]), tonumber(ARGV[2]) do redis.call("SET", "key:" .. index, value) end`;

/** A fifth each of strings, hashes, lists, sets and sorted sets. Every other key expires. */
const mixedTypes = `#!lua flags=allow-cross-slot-keys
for index = tonumber(ARGV[1]), tonumber(ARGV[2]) do
  local key, kind = "key:" .. index, index % 5
  local a, b = redis.sha1hex(key), redis.sha1hex(index)
  if kind == 0 then redis.call("SET", key, a .. b)
  elseif kind == 1 then redis.call("HSET", key, "a", a, "b", b, "n", index)
  elseif kind == 2 then redis.call("RPUSH", key, a, b, index)
  elseif kind == 3 then redis.call("SADD", key, a, b, index)
  else redis.call("ZADD", key, 1, a, 2, b, 3, index) end
  if index % 2 == 0 then redis.call("EXPIRE", key, 86400) end
end`;

export async function backups({ signal, runsTenTimesLarger }: Settings): Promise<void> {
  report("servers", "one Valkey with all slots and MinIO, on loopback, no traffic; repl-diskless-sync-delay 0");
  const [node, engine] = [await program(packages.node24, signal), await bundleProgram("backup-engine")];
  const minio = await Minio.start();
  const runEngine: Bench["runEngine"] = async (call, path, cluster) => {
    const shards = [{ primary: cluster.server(0).pod, replicas: [], slots: allSlots }];
    const job: EngineJob = { call, location: { bucket: minio.bucket, path }, shards, port: cluster.port };
    return JSON.parse(await run(node, [youngGeneration, engine, JSON.stringify(job)], { signal }));
  };
  const bench = { minio, signal, runEngine };
  try {
    const small = await compare("strings of 100 bytes", plainStrings, 500_000, undefined, bench);
    if (runsTenTimesLarger) {
      const large = await compare("strings of 100 bytes", plainStrings, 5_000_000, goal, bench);
      for (const figure of ["backup", "restore"] as const) {
        const ratio = large[`${figure}MiB`] / small[`${figure}MiB`];
        const level = { text: "level, with 20% for noise", met: ratio <= 1.2 };
        report(`ten times the keys, peak RSS of a ${figure}`, `${rounded(ratio)} times as much`, level);
      }
    }
    await compare("keys of mixed types", mixedTypes, runsTenTimesLarger ? 1_000_000 : 200_000, undefined, bench);
  } finally {
    await minio.remove();
  }
}

/** Resolves to the medians. */
async function compare(
  what: string,
  script: string,
  keys: number,
  ratioGoal: RatioGoal | undefined,
  bench: Bench,
): Promise<Run> {
  const runs: Run[] = [];
  await withServer(bench.signal, async (source) => {
    await source.form([allSlots]);
    for (let first = 0; first < keys; first += keysPerScript) {
      bench.signal.throwIfAborted();
      await source.call(0, "EVAL", script, 0, first, Math.min(first + keysPerScript, keys) - 1);
    }
    while (runs.length < runCount) runs.push(await measure(source, keys, bench));
  });
  const medians = mediansOf(runs);
  report(`${keys} ${what}`, `a file of ${rounded(medians.bytes / 2 ** 20)} MiB; medians of ${runCount}`);
  for (const [ours, theirs, peer] of [
    ["backup", "cli", "valkey-cli --rdb"],
    ["restore", "load", "a server loading the file"],
  ] as const) {
    const usage = `${rounded(medians[`${ours}Cpu`])} s of CPU, peak RSS ${rounded(medians[`${ours}MiB`])} MiB`;
    report(`  ${ours}`, `${rounded(medians[ours])} s, ${usage}; ${peer}: ${rounded(medians[theirs])} s`);
    const ratios = runs.map((one) => one[ours] / one[theirs]);
    reportRatios(`  ${ours} against ${peer}`, ratios, ratioGoal);
  }
  return medians;
}

/** The four in turn, so that a change in the machine's load falls on all. Ours include their verification. */
async function measure(source: RedisCluster, keys: number, { minio, signal, runEngine }: Bench): Promise<Run> {
  const folder = await mkdtemp(join(tmpdir(), "keelson-bench-"));
  const path = randomUUID();
  const expectAllKeys = (count: unknown): void => {
    if (count !== keys) throw new Error(`expected ${keys} keys, and found ${count}`);
  };
  try {
    const valkeyCli = join(await programsOf("valkey"), "valkey-cli");
    const address = ["-h", source.server(0).pod.ip, "-p", `${source.port}`];
    const startMs = performance.now();
    await run(valkeyCli, [...address, "--rdb", join(folder, "dump.rdb")], { signal });
    const cli = (performance.now() - startMs) / 1000;
    const backup = await runEngine("takeBackup", path, source);
    expectAllKeys(backup.keys);

    const loader = await RedisCluster.start(["valkey"], { settings: { dir: folder }, signal });
    const load = Number(/DB loaded from disk: ([\d.]+) seconds/.exec(loader.server(0).output)?.[1]);
    const loaded = await loader.call(0, "DBSIZE").finally(() => loader.remove());
    expectAllKeys(loaded);
    const restore = await withServer(signal, async (target) => {
      await target.form([allSlots]);
      const result = await runEngine("restoreBackup", path, target);
      expectAllKeys(await target.call(0, "DBSIZE"));
      return result;
    });
    return {
      cli,
      load,
      bytes: backup.bytes,
      backup: backup.seconds,
      backupCpu: backup.cpuSeconds,
      backupMiB: backup.peakMiB,
      restore: restore.seconds,
      restoreCpu: restore.cpuSeconds,
      restoreMiB: restore.peakMiB,
    };
  } finally {
    await rm(folder, { recursive: true });
    for (const key of await minio.list(path)) await minio.delete(key);
  }
}

async function withServer<T>(signal: AbortSignal, work: (cluster: RedisCluster) => Promise<T>): Promise<T> {
  const cluster = await RedisCluster.start(["valkey"], { signal });
  try {
    return await work(cluster);
  } finally {
    await cluster.remove();
  }
}
