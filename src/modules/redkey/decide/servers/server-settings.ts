/**
 * What Keelson sets on running servers besides the user's config: the sync gate, memory limits and shutdown failover.
 */

import { isEphemeral } from "../../api/revision-spec.ts";
import type { Observed, ReachablePod } from "../../observe/observed.ts";
import { servingOrdinal } from "../../observe/pods.ts";
import type { ConfigPairs } from "../../redis/steps/config-set.ts";
import { valueIn } from "../../redis-conf/change.ts";
import { redisConf } from "../../redis-conf/conf.ts";
import { isAppendOnly } from "../../redis-conf/data-files.ts";
import { syncGateOpeningConfig } from "../../redis-conf/managed-lines.ts";
import { type MemoryShares, maxmemoryIn, memoryLimitOf, sharesOf } from "../../redis-conf/memory.ts";
import { ownEntryOf } from "../../topology/model/cluster-state.ts";
import { type Action, optional, serverAction } from "../common/decision.ts";
import { podsToRecreate } from "../common/spec-change.ts";
import { liveConf } from "../kubernetes/config-map.ts";
import { hasFresherCopyElsewhere } from "./data-loss.ts";
import { maxmemoryAfterRaise } from "./migration-maxmemory.ts";

const bufferLimit = "client-output-buffer-limit";
const backlog = "repl-backlog-size";
const announceIp = "replica-announce-ip";
const exitDirective = "shutdown-on-sigterm";

export function serverSettings(observed: Observed): Action[] {
  const { spec, reachable } = observed;
  const conf = liveConf(observed) ?? redisConf(spec);
  // Valkey can fail over when its pod is deleted. Redis rejects that directive, so it is set live, not in the file.
  const failsOverOnShutdown = Boolean(spec.replicasPerPrimary) && valueIn(conf, exitDirective) === undefined;
  const needsAppendOnly = !isEphemeral(spec) && isAppendOnly(conf);
  return reachable.flatMap((pod) => {
    if (pod.isTerminating || podsToRecreate(observed)?.includes(pod.uid)) return [];
    const needsFailoverOnShutdown =
      failsOverOnShutdown && pod.node?.moves === "valkey-atomic" && pod.server.config[exitDirective] !== "failover";
    const pairs = [
      ...memorySettings(pod, conf),
      // Otherwise the next start would load an AOF that the server has stopped writing.
      ...(needsAppendOnly && !pod.server.isAppendOnly && !pod.isLoading ? [["appendonly", "yes"] as const] : []),
      ...(needsFailoverOnShutdown ? [[exitDirective, "failover"] as const] : []),
      // A proxy in between would hide the address by which a primary must know its replica.
      ...(spec.mode === "replication" && pod.server.config[announceIp] !== pod.ip
        ? [[announceIp, pod.ip] as const]
        : []),
      ...(pod.server.isSyncGated && mayOpenSyncGate(pod, observed) ? syncGateOpeningConfig(conf) : []),
    ];
    return pairs.length > 0 ? [serverAction({ do: "configure", pod, pairs })] : [];
  });
}

/**
 * For when all pods stop together. A primary that fails over on shutdown restarts as a primary, and the writes that it
 * then accepts are lost when it meets the new one. These actions are optional, so an unreachable server blocks nothing.
 */
export function disableFailoverOnShutdown({ reachable }: Observed): Action[] {
  const failingOver = reachable.filter(({ server }) => server.config[exitDirective].includes("failover"));
  return optional(
    failingOver.map((pod) => serverAction({ do: "configure", pod, pairs: [[exitDirective, "default"]] })),
  );
}

/** With the gate open, a primary accepts writes, and replicas of its address replace their keys with its own. */
function mayOpenSyncGate(pod: ReachablePod, observed: Observed): boolean {
  if (pod.server.replication !== undefined) return true;
  // In replication mode, the promotion opens it.
  if (observed.spec.mode === "replication") return false;
  if (pod.node === undefined)
    return pod.ordinal === servingOrdinal(observed) && !hasFresherCopyElsewhere(pod, observed);
  return !hasFresherCopyElsewhere(pod, observed) && !isFollowedByAddress(pod, observed);
}

function isFollowedByAddress({ ip, node }: ReachablePod, { reachable }: Observed): boolean {
  return reachable.some(({ server: { replication, keys }, node: other }) => {
    const isWaiting = replication?.host === ip && !replication.isSynced && keys > 0;
    return isWaiting && ownEntryOf(other)?.primaryId !== node?.id;
  });
}

/** Uses the pod's own memory limit, which may come from an older template or a LimitRange. */
function memorySettings(pod: ReachablePod, conf: string): ConfigPairs {
  const limitBytes = memoryLimitOf(pod.object.spec);
  const shares = limitBytes === undefined ? undefined : sharesOf(limitBytes);
  const maxmemoryBytes =
    (pod.server.evicts ? undefined : maxmemoryAfterRaise(pod, conf)) ??
    (shares && maxmemoryOf(pod, maxmemoryIn(conf), shares));
  const limits =
    maxmemoryBytes === undefined || maxmemoryBytes === pod.server.maxmemoryBytes
      ? []
      : [["maxmemory", String(maxmemoryBytes)] as const];
  if (shares === undefined) return limits;
  const replicaLimit = Number(/(?:slave|replica) (\d+)/.exec(pod.server.config[bufferLimit])?.[1]);
  const isBufferTooLarge =
    replicaLimit > shares.replicaBufferBytes && valueIn(conf, `${bufferLimit} replica`) === undefined;
  const isBacklogTooLarge =
    Number(pod.server.config[backlog]) > shares.backlogBytes && valueIn(conf, backlog) === undefined;
  return [
    ...(isBacklogTooLarge ? [[backlog, String(shares.backlogBytes)] as const] : []),
    ...limits,
    ...(isBufferTooLarge ? [[bufferLimit, `replica ${shares.replicaBufferBytes} 0 0`] as const] : []),
  ];
}

function maxmemoryOf(
  { server, isOutdated }: ReachablePod,
  askedBytes: number | undefined,
  shares: MemoryShares,
): number {
  const fits = (bytes: number): boolean => bytes > 0 && bytes <= shares.ceilingBytes;
  if (askedBytes !== undefined) {
    // On an outdated pod, the config's value is meant for its replacement.
    if (fits(server.maxmemoryBytes) && (fits(askedBytes) || isOutdated)) return server.maxmemoryBytes;
    if (fits(askedBytes)) return askedBytes;
  }
  // A lower value would evict keys that the limit has held so far.
  const heldBytes = fits(server.maxmemoryBytes)
    ? server.maxmemoryBytes
    : Math.min(server.usedBytes, shares.ceilingBytes);
  return server.evicts ? Math.max(heldBytes, shares.maxmemoryBytes) : shares.maxmemoryBytes;
}
