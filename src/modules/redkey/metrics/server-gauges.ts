import type { Metric, Registry } from "prom-client";
import type { Sample } from "./server-series.ts";

/** Gauges whose names and labels are known only once a cluster has been read. */
export class ServerGauges {
  readonly #registry: Registry;
  /** By metric, then by cluster. */
  readonly #samples = new Map<string, Map<string, Sample[]>>();

  constructor(registry: Registry) {
    this.#registry = registry;
  }

  /** Replaces all of that cluster's series, so that none outlives its pod, key or label. */
  publish(cluster: string, samples: readonly Sample[]): void {
    for (const byCluster of this.#samples.values()) byCluster.delete(cluster);
    for (const sample of samples) {
      const byCluster = this.#samples.get(sample.name) ?? this.#register(sample.name);
      byCluster?.set(cluster, [...(byCluster.get(cluster) ?? []), sample]);
    }
    for (const [name, byCluster] of this.#samples) {
      if (byCluster.size > 0) continue;
      this.#samples.delete(name);
      this.#registry.removeSingleMetric(name);
    }
  }

  /** Returns `undefined` for a name that one of the operator's own metrics has. */
  #register(name: string): Map<string, Sample[]> | undefined {
    if (this.#registry.getSingleMetric(name) !== undefined) return undefined;
    const byCluster = new Map<string, Sample[]>();
    const described = { name, help: "Read from a Redkey's servers.", type: "gauge" };
    // The library's Gauge needs fixed label names, so register the minimal object that the registry accepts.
    const metric = { name, get: () => ({ ...described, values: [...byCluster.values()].flat() }) };
    this.#registry.registerMetric(metric as unknown as Metric);
    this.#samples.set(name, byCluster);
    return byCluster;
  }
}
