import { type Log, originOf } from "../../runtime/log.ts";
import type { Metrics } from "../../runtime/metrics.ts";
import { type Next, Workers } from "../../runtime/workers.ts";

/** The workers that write native targets, with a turn for each controller. */
export function targetWriters(metrics: Metrics, log: Log, work: (key: string) => Promise<Next>): Workers {
  return new Workers({
    name: "pipeline-target",
    metrics,
    work,
    concurrency: 40,
    fairness: { groupOf: (key) => key.slice(0, key.indexOf(" ")), perGroup: 8 },
    backoff: { minMs: 25, maxMs: 60_000 },
    onError: (_, error) => {
      log.error(originOf(error), "a write to a target failed");
      return { do: "fail", terminal: false };
    },
  });
}
