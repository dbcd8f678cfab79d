import { Counter, Gauge, Histogram, type Registry } from "prom-client";

/** Counts the work of one controller. */
export interface ControllerMetrics {
  observeBatch(seconds: number, probes: number): void;
  /** Takes a difference, because a controller shares its series with the retraction of its former targets. */
  addRows(rows: number): void;
  wrote(): void;
  skipped(): void;
  failed(count?: number): void;
  remove(): void;
}

export type MetricsFactory = (operator: string, controller: string) => ControllerMetrics;

export function registerMetrics(registry: Registry): MetricsFactory {
  const named = (
    name: string,
    help: string,
  ): { name: string; help: string; labelNames: string[]; registers: Registry[] } => ({
    name: `keelson_pipeline_${name}`,
    help,
    labelNames: ["operator", "controller"],
    registers: [registry],
  });
  const rows = new Gauge(named("rows", "Rows kept, in all stages."));
  const probes = new Counter(named("probes_total", "Tuples that joins have examined."));
  const batches = new Histogram({
    ...named("batch_seconds", "Time that a batch took."),
    buckets: [0.0001, 0.001, 0.01, 0.1, 1, 10],
  });
  const writes = new Counter(named("writes_total", "Writes to targets."));
  const skipped = new Counter(named("skipped_writes_total", "Targets that were looked at and needed no write."));
  const errors = new Counter(named("errors_total", "Rows and writes that failed."));
  return (operator, controller) => {
    const labels = { operator, controller };
    for (const metric of [rows, probes, writes, skipped, errors]) metric.inc(labels, 0);
    // A request may end after its controller has gone, and counting it would bring the series back for good.
    let isRemoved = false;
    const add = (metric: Counter | Gauge, count = 1): void => {
      if (!isRemoved && count !== 0) metric.inc(labels, count);
    };
    return {
      observeBatch: (seconds, newProbes) => {
        batches.observe(labels, seconds);
        add(probes, newProbes);
      },
      addRows: (count) => add(rows, count),
      wrote: () => add(writes),
      skipped: () => add(skipped),
      failed: (count) => add(errors, count),
      remove: () => {
        isRemoved = true;
        for (const metric of [rows, probes, batches, writes, skipped, errors]) metric.remove(labels);
      },
    };
  };
}
