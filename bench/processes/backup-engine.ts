/** Runs one backup or restore, which its argument describes in JSON, and prints what that took. */
import { readFileSync } from "node:fs";
import type { Location, Shard } from "../../src/modules/redkey/backup/transfer/types.ts";
import { ClusterClient } from "../../src/modules/redkey/redis/cluster-client.ts";
import { createLog } from "../../src/runtime/log.ts";
import { mebibytesIn } from "../harness/process-usage.ts";

export interface EngineJob {
  readonly call: "takeBackup" | "restoreBackup";
  readonly location: Location;
  readonly shards: readonly Shard[];
  readonly port: number;
}

export interface EngineResult {
  readonly keys: number;
  readonly bytes: number;
  readonly seconds: number;
  readonly cpuSeconds: number;
  readonly peakMiB: number;
}

const { call, location, shards, port }: EngineJob = JSON.parse(process.argv[2] ?? "");
const engine = await import("../../src/modules/redkey/backup/engine.ts");
const { signal } = new AbortController();
const session = { passwords: [undefined], connectTimeoutMs: 10_000, commandTimeoutMs: 20_000, signal };
const ignore = (): void => {};
const servers = new ClusterClient({ port, confirm: async () => {}, beforeWrite: ignore, log: createLog("warn") });

const [startMs, cpuBefore] = [performance.now(), process.cpuUsage()];
const { keys, bytes } = await engine[call](location, shards, {
  connect: (pod) => servers.dedicatedClient(pod, session),
  beforeWrite: ignore,
  onProgress: ignore,
  signal,
});
const { user, system } = process.cpuUsage(cpuBefore);
const result: EngineResult = {
  keys,
  bytes,
  seconds: (performance.now() - startMs) / 1000,
  cpuSeconds: (user + system) / 1e6,
  peakMiB: mebibytesIn(readFileSync("/proc/self/status", "utf8"), "VmHWM"),
};
console.log(JSON.stringify(result));
