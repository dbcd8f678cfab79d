import { type Log, originOf } from "../../../runtime/log.ts";
import type { Metrics } from "../../../runtime/metrics/metrics.ts";
import { failed } from "../../../runtime/queue/result.ts";
import type { Workers } from "../../../runtime/queue/workers.ts";
import { type TargetQueueOptions, targetQueue } from "../../../runtime/targets/queue.ts";

/** The work queue that reconciles native objects, for the operator and for the library. */
export function createWriteQueue(metrics: Metrics, log: Log, work: TargetQueueOptions["work"]): Workers {
  return targetQueue({
    name: "pipeline-target",
    metrics,
    work,
    backoff: { minMs: 25, maxMs: 60_000 },
    onError: (_, __, error) => {
      log.error(originOf(error), "a write to a target failed");
      return failed();
    },
  });
}
