/** Intervals and timeouts from `spec.robin.config`, with their defaults. */
import type { RevisionSpec } from "./schema.ts";

export interface Timings {
  readonly idleMs: number;
  readonly afterErrorMs: number;
  readonly whileWaitingMs: number;
  readonly backOffMs: number;
  /** How long an operation may wait for a server that does not answer before it shows Error. */
  readonly unreachableMs: number;
  readonly commandTimeoutMs: number;
  /** The deadline of the commands that read a server's state. */
  readonly observeTimeoutMs: number;
  readonly meetWaitMs: number;
  readonly stallMs: number;
  readonly collectionMs: number;
}

/** In replication mode only Keelson notices a lost primary, so it looks often and waits little for an answer. */
const replicationIdleMs = 1000;
const replicationObserveMs = 3000;

export function timingsOf({ robinConfig, mode }: RevisionSpec): Timings {
  const { reconciler = {}, cluster = {}, metrics = {} } = robinConfig ?? {};
  const backOffMs = millisecondsIn(cluster.connectionBackOffSeconds, 10);
  const commandTimeoutMs = millisecondsIn(cluster.clusterCommandTimeoutSeconds, 24);
  const isReplication = mode === "replication";
  const capped = (delayMs: number): number => (isReplication ? Math.min(delayMs, replicationIdleMs) : delayMs);
  return {
    idleMs: capped(millisecondsIn(reconciler.intervalSeconds, 30)),
    afterErrorMs: capped(millisecondsIn(reconciler.intervalOnErrorSeconds, 10)),
    whileWaitingMs: capped(millisecondsIn(reconciler.intervalOnWaitSeconds, 10)),
    backOffMs: capped(backOffMs),
    unreachableMs: backOffMs * positive(cluster.connectionMaxRetries, 10),
    commandTimeoutMs,
    observeTimeoutMs: isReplication ? Math.min(commandTimeoutMs, replicationObserveMs) : commandTimeoutMs,
    meetWaitMs: millisecondsIn(cluster.clusterMeetWaitSeconds, 5),
    stallMs: millisecondsIn(cluster.rebalanceTimeoutSeconds, 600),
    collectionMs: millisecondsIn(metrics.collectionIntervalSeconds, 60),
  };
}

function millisecondsIn(seconds: number | undefined, fallback: number): number {
  return Math.min(positive(seconds, fallback), 86_400) * 1000;
}

function positive(value: number | undefined, fallback: number): number {
  return value !== undefined && value > 0 ? value : fallback;
}
