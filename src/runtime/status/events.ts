import { hashJson } from "../../formats/hash.ts";
import { fitName } from "../../formats/names.ts";
import { headBytes, messageOf } from "../../formats/text.ts";
import { timestamp } from "../../formats/time.ts";
import { Semaphore } from "../../kube/async/semaphore.ts";
import type { Client } from "../../kube/client/client.ts";
import { hasCause, ignoring } from "../../kube/errors.ts";
import { Event } from "../../kube/objects/kinds.ts";
import { type KubeObject, keyOf } from "../../kube/objects/object.ts";
import type { Log } from "../log.ts";

export interface EventReport {
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
  /** Makes at most one Event for this object, reason and value, across restarts and replicas, until it expires. */
  readonly once?: string;
  /** Its caller limits how often it comes, so other Events cannot crowd it out. */
  readonly skipRateLimit?: boolean;
}

interface Series {
  readonly name: string;
  readonly firstMs: number;
  count: number;
  /** The write in flight, if any; repeats meanwhile only raise `count`. */
  writing?: Promise<void>;
  written: number;
}

const burst = 25;
const refillMs = 300_000;
const cacheSize = 4096;
const maxInFlight = 5000;

/** Records Events in the background. It never throws and never makes its caller wait. */
export class EventRecorder {
  readonly #client: Client;
  readonly #log: Log;
  readonly #component: string;
  readonly #series = new Map<string, Series>();
  readonly #tokenBuckets = new Map<string, { tokens: number; atMs: number }>();
  readonly #inFlight = new Set<Promise<void>>();
  /** Few at a time, so that throttled Events cannot hold up the requests of reconciles. */
  readonly #semaphore = new Semaphore(8);

  constructor(client: Client, log: Log, component: string) {
    this.#client = client.with({ timeoutMs: 10_000 });
    this.#log = log;
    this.#component = component;
  }

  record(object: KubeObject, event: EventReport): void {
    const { uid, name } = object.metadata;
    const nowMs = Date.now();
    const key = hashJson([uid, event.type, event.reason, event.once ?? event.message], 16);
    const known = this.#series.get(key);
    if (event.once !== undefined && known !== undefined) return;
    const suffix = event.once === undefined ? hashJson([key, nowMs], 16) : key;
    // Some kinds allow characters in their names that Events do not.
    const stem = fitName(
      name
        .toLowerCase()
        .replace(/[^a-z0-9]+/g, "-")
        .replace(/^-|-$/g, "") || "object",
      200,
    );
    const series = known ?? { name: `${stem}.${suffix}`, firstMs: nowMs, count: 0, written: 0 };
    series.count += 1;
    remember(this.#series, key, series);
    if (series.writing !== undefined || this.#inFlight.size >= maxInFlight) return;

    const writing = this.#semaphore
      .acquire(undefined)
      .then(() => this.#write(object, event, series).finally(() => this.#semaphore.release()))
      .catch((error: unknown) => {
        if (event.once !== undefined) this.#series.delete(key);
        // A namespace that is being deleted takes no new Events, and no one can do anything about that.
        const level = hasCause(error, "NamespaceTerminating") ? "debug" : "warn";
        this.#log[level]({ object: keyOf(object.metadata), error: messageOf(error) }, "could not record an Event");
      })
      .finally(() => {
        series.writing = undefined;
        this.#inFlight.delete(writing);
      });
    series.writing = writing;
    this.#inFlight.add(writing);
  }

  /** Resolves when the Events recorded so far have been written or given up. */
  async flush(): Promise<void> {
    await Promise.all(this.#inFlight);
  }

  async #write(object: KubeObject, event: EventReport, series: Series): Promise<void> {
    const { type, reason, message, once, skipRateLimit } = event;
    const { name, namespace, uid, resourceVersion } = object.metadata;
    const metadata = { name: series.name, namespace: namespace ?? "default" };
    // An Event that is made only once cannot flood, and must not be crowded out by those that can.
    while (
      series.written < series.count &&
      (once !== undefined || skipRateLimit || this.#takeToken(`${uid}/${type}`))
    ) {
      const latest = { count: series.count, lastTimestamp: timestamp(Date.now()) };
      const patched =
        series.written > 0 && (await this.#client.patch(Event, metadata, "merge", latest).catch(ignoring(404)));
      if (!patched) {
        await this.#client
          .create(Event, {
            metadata,
            involvedObject: { apiVersion: object.apiVersion, kind: object.kind, name, namespace, uid, resourceVersion },
            type,
            reason,
            message: headBytes(message, 1024),
            source: { component: this.#component },
            reportingComponent: this.#component,
            firstTimestamp: timestamp(series.firstMs),
            ...latest,
          })
          .catch(ignoring(409));
      }
      series.written = latest.count;
    }
  }

  /** Each type has its own allowance, so that routine Events cannot crowd out a Warning. */
  #takeToken(key: string): boolean {
    const atMs = performance.now();
    const before = this.#tokenBuckets.get(key) ?? { tokens: burst, atMs };
    const tokens = Math.min(burst, before.tokens + (atMs - before.atMs) / refillMs);
    remember(this.#tokenBuckets, key, { tokens: tokens >= 1 ? tokens - 1 : tokens, atMs });
    return tokens >= 1;
  }
}

/** Sets `key` as the most recently used, and forgets the least recently used when there are too many. */
function remember<T>(entries: Map<string, T>, key: string, value: T): void {
  entries.delete(key);
  entries.set(key, value);
  const [oldest] = entries.keys();
  if (entries.size > cacheSize && oldest !== undefined) entries.delete(oldest);
}
