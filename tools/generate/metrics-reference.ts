import { registerMetrics } from "../../src/modules/pipelines/status/metrics.ts";
import { RedkeyMetrics } from "../../src/modules/redkey/metrics/metrics.ts";
import { Metrics } from "../../src/runtime/metrics/metrics.ts";
import { code, page, table } from "./markdown.ts";

/** What an operator with every module registers. */
export function metricsReference(): string {
  const metrics = new Metrics();
  metrics.watchInformers(() => []);
  const sampling = new AbortController();
  metrics.watchEventLoop(sampling.signal);
  sampling.abort();
  registerMetrics(metrics.registry);
  new RedkeyMetrics(metrics.registry);
  const all = metrics.registry.getMetricsAsArray() as unknown as Record<"name" | "type" | "help", string>[];
  const rows = all
    .toSorted((left, right) => (left.name < right.name ? -1 : 1))
    .map((metric) => {
      const { labelNames = [] } = metric as { labelNames?: string[] };
      return [code(metric.name), metric.type, labelNames.map(code).join(", "), metric.help];
    });
  const remark =
    "[Monitoring](../monitoring.md) says how to scrape these. The series of each Redis or Valkey server are\nlisted [with Redkey](../redkey.md#metrics).";
  return page("Metrics", remark, table(["Metric", "Type", "Labels", "Meaning"], rows));
}
