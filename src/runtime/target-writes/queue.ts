import type { Metrics } from "../metrics/metrics.ts";
import type { ReconcileResult } from "../queue/result.ts";
import { Workers } from "../queue/workers.ts";

export interface TargetQueueOptions {
  readonly name: string;
  readonly metrics: Metrics;
  readonly backoff: { readonly minMs: number; readonly maxMs: number };
  readonly work: (writer: string, target: string, signal: AbortSignal) => Promise<ReconcileResult>;
  readonly onError: (writer: string, target: string, error: unknown) => ReconcileResult;
}

/** `writer` identifies the Patch or pipeline that writes, and has no spaces. */
export function targetKey(writer: string, target: string): string {
  return `${writer} ${target}`;
}

export function splitTargetKey(key: string): [writer: string, target: string] {
  const space = key.indexOf(" ");
  return [key.slice(0, space), key.slice(space + 1)];
}

/** The workers that write to targets. A writer gets at most eight at once, so a slow one cannot block the others. */
export function targetQueue({ name, metrics, backoff, work, onError }: TargetQueueOptions): Workers {
  return new Workers({
    name,
    metrics,
    backoff,
    concurrency: 40,
    fairness: { groupOf: (key) => splitTargetKey(key)[0], perGroup: 8 },
    work: (key, signal) => work(...splitTargetKey(key), signal),
    onError: (key, error) => onError(...splitTargetKey(key), error),
  });
}
