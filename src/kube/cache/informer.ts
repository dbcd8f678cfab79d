import { hashText } from "../../formats/hash.ts";
import { stringifyJson } from "../../formats/json.ts";
import { messageOf } from "../../formats/text.ts";
import { type Backoff, backoffMs, Pacer, pause } from "../async/timing.ts";
import type { Client } from "../client/client.ts";
import { kindNotFound } from "../client/discovery.ts";
import type { Query } from "../client/paths.ts";
import { hasReached } from "../client/resource-versions.ts";
import { hasCode, UnavailableError } from "../errors.ts";
import { groupOf, type Kind, type KubeObject } from "../objects/object.ts";
import { freezeInTests } from "../transport/api.ts";
import { isVersionUnusable, Reflector, RollbackError, type ServerKnowledge, type Sink } from "./reflector.ts";
import { type Change, contentDigest, Store } from "./store.ts";
import type { Trim } from "./trim.ts";

/** Everything that decides what an informer holds. Equal sources share one informer. */
export interface Source<T extends KubeObject = KubeObject> extends Kind<T>, Query {
  /** The user to impersonate. Informers are never shared between users. */
  readonly as?: string;
  /** Keep `metadata.managedFields`, which is often a third of an object. */
  readonly managedFields?: boolean;
  readonly trim?: Trim;
}

export interface Listener<T> {
  onChange?(change: Change<T>): void;
  /** `synced` or `problem` has changed. */
  onState?(): void;
}

export interface InformerDependencies {
  readonly client: Client;
  readonly backoff: Backoff;
  /** The least time between two lists of a source that cannot be watched. */
  readonly pollMs: number;
  readonly server: ServerKnowledge;
  readonly onRollback: (error: RollbackError, source: Source) => void;
  readonly onRestart?: (source: Source) => void;
  readonly onListenerError: (error: unknown) => void;
}

/** A watch that ends sooner than this counts as a failure, even if it ended without an error. */
const healthyWatchMs = 1000;
const resetBackoffAfterMs = 30_000;
/** After this many failures in a row, each try starts with a list, so that the store follows even if no watch works. */
const relistAfterFailures = 3;
/** Polling waits this many times as long as the last list took, up to twice `pollMs`, to spare a busy server. */
const pollDelayFactor = 10;

/**
 * Keeps a store equal to what the server holds for one source, and never gives up.
 *
 * After a new list it reports only the differences. While the source cannot be read, `problem` says why and the store
 * keeps its last contents: unreadable never means empty.
 */
export class Informer<T extends KubeObject> {
  readonly source: Source<T>;
  readonly store = new Store<T>();
  /** When the server last answered, on the monotonic clock. */
  contactMs = performance.now();
  readonly #dependencies: InformerDependencies;
  readonly #listeners = new Set<Listener<T>>();
  readonly #waiters = new Set<() => void>();
  readonly #reflector: Reflector<T>;
  readonly #client: Client;
  /** Aborts the list, watch or back-off in progress. */
  #attempt = new AbortController();
  #isWaiting = false;
  #isRecovering = false;
  #isStopped = false;
  #watchingSinceMs: number | undefined;
  /** When the store was last known to be current, if it is not watching. */
  #lastCurrentMs = performance.now();
  #synced = false;
  #problem: UnavailableError | undefined;
  #failures = 0;
  #lastListSucceeded = false;
  #isNotifying = false;

  constructor(source: Source<T>, dependencies: InformerDependencies) {
    this.source = source;
    this.#dependencies = dependencies;
    this.#client = dependencies.client.with({ as: source.as });
    this.#reflector = new Reflector(source, this.#sink(), dependencies.server);
  }

  /** The store has held a whole list at least once. */
  get synced(): boolean {
    return this.#synced;
  }

  get problem(): UnavailableError | undefined {
    return this.#problem;
  }

  /** True while listeners have been notified of only some of the changes from a list. */
  get isNotifying(): boolean {
    return this.#isNotifying;
  }

  /** Watching is forbidden but listing is not, so the store follows the server by one list at each retry. */
  get polling(): boolean {
    return this.#problem?.reason === "Forbidden" && this.#lastListSucceeded;
  }

  get version(): string | undefined {
    return this.#reflector.version;
  }

  /** Objects have arrived since the last failure, though `problem` stays until the list is whole. */
  get isRecovering(): boolean {
    return this.#isRecovering;
  }

  get isWatching(): boolean {
    return this.#watchingSinceMs !== undefined;
  }

  /** For how long changes may have been missed. */
  get staleMs(): number {
    return this.isWatching ? 0 : performance.now() - this.#lastCurrentMs;
  }

  get listenerCount(): number {
    return this.#listeners.size;
  }

  /** A new listener gets an `added` change for each object that is already in the store. */
  add(listener: Listener<T>): void {
    this.#listeners.add(listener);
    for (const object of this.store.list()) this.#notify([listener], { type: "added", object, initial: true });
  }

  remove(listener: Listener<T>): void {
    this.#listeners.delete(listener);
  }

  /** Whether the store reflects everything up to `version`. Versions that are not numbers cannot be compared. */
  hasReached(version: string): boolean {
    return hasReached(this.#reflector.version, version);
  }

  /** Resolves when `condition` is true or the informer stops; it is tried after each change of store, version or state. */
  until(condition: () => boolean, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        const met = this.#isStopped || condition();
        if (!met && !signal.aborted) return;
        this.#waiters.delete(check);
        signal.removeEventListener("abort", check);
        if (met) resolve();
        else reject(signal.reason);
      };
      this.#waiters.add(check);
      signal.addEventListener("abort", check);
      check();
    });
  }

  /** Cuts a back-off short, because its cause may have gone. */
  retryNow(): void {
    this.#failures = 0;
    if (this.#isWaiting) this.#attempt.abort();
  }

  /** Checks whether etcd was restored to an earlier version while the watch stayed open. Never rejects. */
  async checkVersion(): Promise<void> {
    const client = this.#client.with({ signal: this.#attempt.signal });
    try {
      await this.#reflector.checkVersion(client, await client.discovery.resolve(this.source));
    } catch (error) {
      // The watch reports any other trouble.
      if (error instanceof RollbackError) this.#dependencies.onRollback(error, this.source);
    }
  }

  /** Gives up the watch and lists afresh. */
  rolledBack(error: RollbackError): void {
    this.#reflector.forget();
    this.#attempt.abort(error);
    this.#watchEnded();
    this.#failures = 0;
    if (this.#problem === undefined) this.#setState(this.#synced, asUnavailable(this.source, error));
  }

  stop(): void {
    this.#isStopped = true;
    this.#attempt.abort();
    this.store.replace(new Map(), false);
    this.#checkWaiters();
  }

  /** Resolves after `stop`, and never rejects. */
  async run(): Promise<void> {
    while (!this.#isStopped) {
      this.#attempt = new AbortController();
      const { signal } = this.#attempt;
      const delayMs = await this.#listAndWatch(signal);
      this.#isWaiting = true;
      if (delayMs > 0) await pause(delayMs, signal);
      this.#isWaiting = false;
    }
  }

  /** Resolves to the delay before the next attempt. */
  async #listAndWatch(signal: AbortSignal): Promise<number> {
    const { backoff, pollMs, onRestart } = this.#dependencies;
    const client = this.#client.with({ signal });
    const startedMs = performance.now();
    const outcome = await client.discovery
      .resolve(this.source)
      .then((resource) => this.#reflector.run(client, resource))
      .catch((error: unknown) => (signal.aborted ? "failed" : this.#handleError(error)));
    const wasHealthy = this.#watchEnded();
    if (signal.aborted) return 0;
    const lastedMs = performance.now() - startedMs;
    if (outcome === "polled") {
      this.#failures = 0;
      this.#setState(true, undefined);
      return Math.min(Math.max(pollMs, pollDelayFactor * lastedMs), 2 * pollMs);
    }
    onRestart?.(this.source);
    if (lastedMs >= resetBackoffAfterMs && this.contactMs > startedMs) this.#failures = 0;
    if (outcome === "watched" && wasHealthy) return 0;
    this.#failures += 1;
    if (this.#failures >= relistAfterFailures && outcome !== "throttled") this.#reflector.forget();
    return backoffMs(backoff, this.#failures - 1, Math.random());
  }

  #sink(): Sink<T> {
    return {
      admit: (object, byContent) => {
        this.#isRecovering = true;
        const kept = toStored(object, this.source, byContent);
        return kept && this.store.reuse(freezeInTests(kept));
      },
      replace: (objects) => this.#replace(objects),
      change: (object, kept) => {
        const changes = kept === undefined ? this.store.remove(object) : this.store.put(kept);
        for (const change of changes) this.#notify([...this.#listeners], change);
      },
      advanced: () => {
        this.contactMs = performance.now();
        this.#checkWaiters();
      },
      watching: () => {
        this.contactMs = this.#watchingSinceMs = performance.now();
        this.#setState(true, undefined);
      },
      listed: (succeeded) => {
        const before = this.polling;
        this.#lastListSucceeded = succeeded;
        if (this.polling !== before) this.#forEachListener([...this.#listeners], (listener) => listener.onState?.());
      },
    };
  }

  async #replace(objects: Map<string, T>): Promise<void> {
    const changes = this.store.replace(objects, !this.#synced);
    this.contactMs = this.#lastCurrentMs = performance.now();
    // A listener that is added while this loop yields gets the new contents from `add`.
    const listeners = [...this.#listeners];
    const pacer = new Pacer();
    for (const change of changes) {
      this.#notify(listeners, change);
      if (!pacer.due) continue;
      this.#isNotifying = true;
      await pacer.yield();
    }
    const wasNotifying = this.#isNotifying && this.#synced;
    this.#isNotifying = false;
    if (wasNotifying) this.#forEachListener([...this.#listeners], (listener) => listener.onState?.());
    this.#setState(true, this.#problem);
  }

  /** Returns whether there was a healthy watch. */
  #watchEnded(): boolean {
    const nowMs = performance.now();
    const wasHealthy = nowMs - (this.#watchingSinceMs ?? nowMs) >= healthyWatchMs;
    if (wasHealthy) this.#lastCurrentMs = nowMs;
    this.#watchingSinceMs = undefined;
    return wasHealthy;
  }

  #handleError(error: unknown): "failed" | "throttled" {
    this.#isRecovering = false;
    if (hasCode(error, 404)) this.#client.discovery.forget(groupOf(this.source));
    if (error instanceof RollbackError) this.#dependencies.onRollback(error, this.source);
    else if (!isVersionUnusable(error)) this.#setState(this.#synced, asUnavailable(this.source, error));
    return hasCode(error, 429) ? "throttled" : "failed";
  }

  #setState(synced: boolean, problem: UnavailableError | undefined): void {
    const changed = synced !== this.#synced || problem?.reason !== this.#problem?.reason;
    this.#synced = synced;
    this.#problem = problem;
    if (changed) this.#forEachListener([...this.#listeners], (listener) => listener.onState?.());
    this.#checkWaiters();
  }

  #notify(listeners: readonly Listener<T>[], change: Change<T>): void {
    this.#forEachListener(listeners, (listener) => listener.onChange?.(change));
  }

  #forEachListener(listeners: readonly Listener<T>[], call: (listener: Listener<T>) => void): void {
    for (const listener of listeners) {
      try {
        if (this.#listeners.has(listener)) call(listener);
      } catch (error) {
        this.#dependencies.onListenerError(error);
      }
    }
  }

  #checkWaiters(): void {
    for (const check of this.#waiters) check();
  }
}

/** What the store keeps of `object`. It may modify `object`, which is not shared yet. */
function toStored<T extends KubeObject>(object: T, source: Source<T>, byContent: boolean): T | undefined {
  const { managedFields, metadataOnly, trim } = source;
  if (!managedFields && object.metadata.managedFields !== undefined) {
    // After `delete`, V8 would keep each metadata as a hash table, several times as large.
    const { managedFields: _, ...metadata } = object.metadata;
    Object.assign(object, { metadata });
  }
  if (trim === undefined && !byContent) return object;
  const { apiVersion, kind, metadata } = object;
  const requested = byContent && metadataOnly ? { apiVersion, kind, metadata } : object;
  const kept = (trim === undefined ? requested : trim.apply(requested)) as T | undefined;
  if (kept === undefined || !byContent) return kept;
  // The metrics API gives the time of the request as each object's creation.
  const content = stringifyJson({ ...object, metadata: { ...metadata, creationTimestamp: undefined } });
  return { ...kept, [contentDigest]: hashText(content, 32) };
}

function asUnavailable(kind: Kind, error: unknown): UnavailableError {
  if (error instanceof UnavailableError) return error;
  if (hasCode(error, 404)) return kindNotFound(kind, error);
  return new UnavailableError(hasCode(error, 403) ? "Forbidden" : "ApiUnavailable", messageOf(error), { cause: error });
}
