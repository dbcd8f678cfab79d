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
  readonly meetWaitMs: number;
  readonly stallMs: number;
  readonly collectionMs: number;
}

export function timingsOf({ robinConfig }: RevisionSpec): Timings {
  const { reconciler = {}, cluster = {}, metrics = {} } = robinConfig ?? {};
  const backOffMs = millisecondsIn(cluster.connectionBackOffSeconds, 10);
  return {
    idleMs: millisecondsIn(reconciler.intervalSeconds, 30),
    afterErrorMs: millisecondsIn(reconciler.intervalOnErrorSeconds, 10),
    whileWaitingMs: millisecondsIn(reconciler.intervalOnWaitSeconds, 10),
    backOffMs,
    unreachableMs: backOffMs * positive(cluster.connectionMaxRetries, 10),
    commandTimeoutMs: millisecondsIn(cluster.clusterCommandTimeoutSeconds, 24),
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
