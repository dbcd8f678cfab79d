import { backoffMs, pause } from "../../../../kube/async/timing.ts";
import type { NodeClient } from "../../redis/protocol/node-client.ts";
import { stallMs } from "../transfer/chunks.ts";
import type { Primary } from "./primaries.ts";
import { busyServerMs, readServerInfo, type ServerInfo } from "./server-info.ts";

/** For a replica that keeps making progress, as in a full sync. */
const maxWaitMs = 3_600_000;

/** Waits until a replica has all that its primary had when it was read. Throws if it follows another server. */
export async function waitForReplica(replica: NodeClient, primary: Primary, signal: AbortSignal): Promise<ServerInfo> {
  const [name, primaryName] = [replica.pod.name, primary.shard.primary.name];
  const startMs = performance.now();
  let progress = { offset: -1, atMs: startMs };
  for (let polls = 0; ; polls += 1) {
    signal.throwIfAborted();
    const info = await readServerInfo(replica, busyServerMs);
    const isSynced = info.role === "synced replica";
    if (info.role === "primary" || (isSynced && info.replicationId !== primary.info.replicationId))
      throw new Error(`pod ${name} is not a replica of pod ${primaryName}`);
    if (isSynced && info.offset >= primary.info.offset) return info;
    const nowMs = performance.now();
    if (info.offset !== progress.offset || info.role === "syncing replica")
      progress = { offset: info.offset, atMs: nowMs };
    if (nowMs - progress.atMs > stallMs || nowMs - startMs > maxWaitMs)
      throw new Error(`pod ${name} does not catch up with its primary, pod ${primaryName}`);
    await pause(backoffMs({ minMs: 5, maxMs: 250 }, polls), signal);
  }
}
