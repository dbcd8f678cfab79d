import { hashJson } from "../../../formats/hash.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import { timingsOf } from "../api/timings.ts";
import type { Observed, ReachablePod } from "../observe/observed.ts";
import type { Statistics } from "../redis/cluster-client.ts";
import type { HealthReport } from "../status/server-conditions.ts";
import type { ServerGauges } from "./server-gauges.ts";
import { defaultInfoKeys, healthSamples, infoSamples, labelled, topologySamples } from "./server-series.ts";

/** Reads one cluster's servers at its interval, and sooner when its settings, its pods or its health change. */
export class Collector {
  readonly #ref: ObjectRef;
  readonly #gauges: ServerGauges;
  #last = { fingerprint: "", dueMs: 0 };

  constructor({ namespace, name }: ObjectRef, gauges: ServerGauges) {
    this.#ref = { namespace, name };
    this.#gauges = gauges;
  }

  get dueInMs(): number {
    return this.#last.dueMs - performance.now();
  }

  async collectIfDue(
    { spec, reachable }: Observed,
    { topology, isHealthy }: HealthReport,
    statisticsOf: (pod: ReachablePod) => Promise<Statistics>,
  ): Promise<void> {
    const health = topology && { ...topology, isHealthy };
    const settings = spec.robinConfig?.metrics;
    const fingerprint = hashJson([settings, health, reachable.map(({ uid }) => uid)], 16);
    if (fingerprint === this.#last.fingerprint && this.dueInMs > 0) return;
    this.#last = { fingerprint, dueMs: performance.now() + timingsOf(spec).collectionMs };

    // A server that has gone since it was seen has no series, and the next reconcile finds out why.
    const replies = await Promise.allSettled(reachable.map(async (pod) => ({ pod, ...(await statisticsOf(pod)) })));
    const read = replies.flatMap((answer) => (answer.status === "fulfilled" ? [answer.value] : []));
    const [seed] = read.toSorted((a, b) => (b.pod.node?.members.length ?? 0) - (a.pod.node?.members.length ?? 0));
    const nodeStates = reachable.flatMap(({ node }) => node ?? []);
    const samples = [
      ...read.flatMap(({ pod, info }) => infoSamples(pod.name, info, settings?.redisInfoKeys ?? defaultInfoKeys)),
      ...(seed?.pod.node ? topologySamples(seed.pod.node, seed.clusterInfo, Date.now()) : []),
      ...(health ? healthSamples(health, nodeStates) : []),
    ];
    const { name: cluster, namespace = "" } = this.#ref;
    this.#gauges.publish(keyOf(this.#ref), labelled(samples, { cluster, namespace }, settings?.metricsLabels));
  }

  removeSeries(): void {
    this.#gauges.publish(keyOf(this.#ref), []);
  }
}
