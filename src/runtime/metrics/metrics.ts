import { monitorEventLoopDelay } from "node:perf_hooks";
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { selectorText } from "../../formats/selector.ts";
import type { Informer } from "../../kube/cache/informer.ts";
import type { KubeObject } from "../../kube/objects/object.ts";
import type { TextResponse } from "../http/listener.ts";
import { canGoStale } from "./stale-caches.ts";

export interface QueueGauges {
  readonly name: string;
  readonly depth: { readonly change: number; readonly routine: number };
  /** For how long each running key has been running. */
  readonly runningSeconds: readonly number[];
}

const byObject = ["kind", "namespace", "name", "state", "reason"] as const;
export type ObjectState = Readonly<Record<(typeof byObject)[number], string>>;

const secondsBuckets = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];
const byController = ["controller"] as const;
const byQueue = ["name", "controller"] as const;
const byInformer = ["api_version", "kind", "namespace", "selector"] as const;

/** The process's metrics. Names shared with controller-runtime and client-go keep existing dashboards working. */
export class Metrics {
  readonly registry = new Registry();
  /** Read at each scrape. */
  readonly queues = new Set<() => QueueGauges>();
  readonly objects = new Set<() => readonly ObjectState[]>();

  readonly build = this.#gauge("keelson_build_info", "1, with the operator's version.", ["version"]);
  readonly reconciles = this.#counter(
    "controller_runtime_reconcile_total",
    "Reconciles by result: success, error, requeue or requeue_after.",
    ["controller", "result"],
  );
  readonly errors = this.#counter("controller_runtime_reconcile_errors_total", "Failed reconciles.", byController);
  readonly terminalErrors = this.#counter(
    "controller_runtime_terminal_reconcile_errors_total",
    "Always 0, since every failed reconcile is retried. Dashboards made for controller-runtime ask for it.",
    byController,
  );
  readonly reconcileTime = this.#histogram(
    "controller_runtime_reconcile_time_seconds",
    "Reconcile time.",
    byController,
  );
  readonly activeWorkers = this.#gauge("controller_runtime_active_workers", "Reconciles running now.", byController);
  readonly maxWorkers = this.#gauge(
    "controller_runtime_max_concurrent_reconciles",
    "Reconciles that may run at once.",
    byController,
  );
  readonly webhookRequests = this.#counter("controller_runtime_webhook_requests_total", "Admission requests.", [
    "webhook",
    "code",
  ]);
  readonly webhookLatency = this.#histogram("controller_runtime_webhook_latency_seconds", "Admission time.", [
    "webhook",
  ]);
  readonly queueAdds = this.#counter("workqueue_adds_total", "Keys queued.", byQueue);
  readonly queueRetries = this.#counter("workqueue_retries_total", "Keys queued again after a back-off.", byQueue);
  readonly queueWait = this.#histogram("workqueue_queue_duration_seconds", "Time a key waited in the queue.", byQueue);
  readonly workTime = this.#histogram("workqueue_work_duration_seconds", "Time a key was worked on.", byQueue);
  readonly requests = this.#counter("rest_client_requests_total", "Requests to the API server.", [
    "code",
    "method",
    "host",
  ]);
  readonly leader = this.#gauge("leader_election_master_status", "1 while this process holds the Lease.", ["name"]);
  readonly informerRestarts = this.#counter(
    "keelson_informer_restarts_total",
    "Watches that ended and were opened again.",
    byInformer,
  );

  constructor() {
    this.#gauge(
      "keelson_object_state",
      "1 for each managed object, as `keelson status` shows it.",
      byObject,
      (gauge) => {
        for (const read of this.objects) for (const labels of read()) gauge.set(labels, 1);
      },
    );
    new Counter({
      name: "process_cpu_seconds_total",
      help: "Processor time, user and system.",
      registers: [this.registry],
      collect(): void {
        const { user, system } = process.cpuUsage();
        this.reset();
        this.inc((user + system) / 1e6);
      },
    });
    this.#gauge(
      "workqueue_depth",
      "Keys waiting. Priority 0 is changes, and -100 first lists and resyncs.",
      [...byQueue, "priority"],
      (gauge) => {
        for (const { name, depth } of this.#queueGauges()) {
          gauge.set({ name, controller: name, priority: "0" }, depth.change);
          gauge.set({ name, controller: name, priority: "-100" }, depth.routine);
        }
      },
    );
    this.#perQueue("workqueue_unfinished_work_seconds", "Time spent so far on running keys.", (all) =>
      all.reduce((sum, seconds) => sum + seconds, 0),
    );
    this.#perQueue("workqueue_longest_running_processor_seconds", "Age of the oldest running key.", (all) =>
      Math.max(0, ...all),
    );
    this.#gauge("process_resident_memory_bytes", "Resident memory.", [], (gauge) => {
      gauge.set(process.memoryUsage.rss());
    });
    this.#gauge("nodejs_heap_size_used_bytes", "JavaScript heap in use.", [], (gauge) => {
      gauge.set(process.memoryUsage().heapUsed);
    });
  }

  /** Informers that differ only in a name, and all impersonated ones of a kind, are added up: the labels stay few. */
  watchInformers(informers: () => readonly Informer<KubeObject>[]): void {
    this.#gauge(
      "keelson_informer_objects",
      "Objects cached. Watches made as another account have no namespace or selector.",
      byInformer,
      (gauge) => {
        for (const { source, store } of informers()) gauge.inc(informerLabels(source), store.size);
      },
    );
    const worst = (name: string, help: string, msOf: (informer: Informer<KubeObject>) => number): void => {
      this.#gauge(name, help, byInformer, (gauge) => {
        for (const informer of informers()
          .filter(canGoStale)
          .toSorted((left, right) => msOf(left) - msOf(right)))
          gauge.set(informerLabels(informer.source), msOf(informer) / 1000);
      });
    };
    worst(
      "keelson_informer_last_contact_seconds",
      "Time since the server was last heard.",
      ({ contactMs }) => performance.now() - contactMs,
    );
    worst(
      "keelson_informer_stale_seconds",
      "Time since the cache was last known to be current: 0 while it watches.",
      ({ staleMs }) => staleMs,
    );
  }

  /** Sampling wakes the process ten times a second, so it is only for a process that serves its metrics. */
  watchEventLoop(signal: AbortSignal): void {
    const resolutionMs = 100;
    const delays = monitorEventLoopDelay({ resolution: resolutionMs });
    delays.enable();
    signal.addEventListener("abort", () => delays.disable());
    this.#gauge("keelson_event_loop_lag_seconds", "Longest stall since the last scrape.", [], (gauge) => {
      gauge.set(Math.max(0, delays.max / 1e9 - resolutionMs / 1000));
      delays.reset();
    });
  }

  async scrape(): Promise<TextResponse> {
    return { status: 200, body: await this.registry.metrics(), contentType: this.registry.contentType };
  }

  #queueGauges(): QueueGauges[] {
    return [...this.queues].map((read) => read());
  }

  #perQueue(name: string, help: string, of: (runningSeconds: readonly number[]) => number): void {
    this.#gauge(name, help, byQueue, (gauge) => {
      for (const queue of this.#queueGauges()) {
        gauge.set({ name: queue.name, controller: queue.name }, of(queue.runningSeconds));
      }
    });
  }

  #counter<L extends string>(name: string, help: string, labelNames: readonly L[]): Counter<L> {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  #histogram<L extends string>(name: string, help: string, labelNames: readonly L[]): Histogram<L> {
    return new Histogram({ name, help, labelNames, buckets: secondsBuckets, registers: [this.registry] });
  }

  #gauge<L extends string>(
    name: string,
    help: string,
    labels: readonly L[],
    fill?: (gauge: Gauge<L>) => void,
  ): Gauge<L> {
    const collect = (): void => {
      gauge.reset();
      fill?.(gauge);
    };
    const gauge: Gauge<L> = new Gauge({
      name,
      help,
      labelNames: labels,
      registers: [this.registry],
      ...(fill && { collect }),
    });
    return gauge;
  }
}

export function informerLabels(source: Informer<KubeObject>["source"]): Record<(typeof byInformer)[number], string> {
  const { apiVersion, kind } = source;
  const { namespace = "", labelSelector = {} } = source.as === undefined ? source : {};
  return { api_version: apiVersion, kind, namespace, selector: selectorText(labelSelector) };
}
