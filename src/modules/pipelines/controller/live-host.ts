import { originOf } from "../../../runtime/log.ts";
import type { Metrics } from "../../../runtime/metrics/metrics.ts";
import { failed } from "../../../runtime/queue/result.ts";
import type { Workers } from "../../../runtime/queue/workers.ts";
import { targetQueue } from "../../../runtime/target-writes/queue.ts";
import { realClock } from "../observe/clock.ts";
import { registerMetrics } from "../status/metrics.ts";
import { Host } from "./batch-host/host.ts";
import type { HostDependencies } from "./batch-host/options.ts";

/** A host on the real clock, with the work queue that reconciles its native objects. The caller starts that queue. */
export function createLiveHost(
  metrics: Metrics,
  dependencies: Omit<HostDependencies, "clock" | "controllerMetrics" | "enqueue">,
): { host: Host; writers: Workers } {
  const writers = targetQueue({
    name: "pipeline-target",
    metrics,
    work: (serial, target) => host.work(serial, target),
    backoff: { minMs: 25, maxMs: 60_000 },
    onError: (_, __, error) => {
      dependencies.log.error(originOf(error), "a write to a target failed");
      return failed();
    },
  });
  const host: Host = new Host({
    ...dependencies,
    clock: realClock,
    controllerMetrics: registerMetrics(metrics.registry),
    enqueue: (key, priority) => writers.add(key, priority),
  });
  return { host, writers };
}
