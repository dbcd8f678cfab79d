import { messageOf } from "../formats/text.ts";
import { seal } from "./api.ts";
import type { Client } from "./client.ts";
import { kindNotFound } from "./discovery.ts";
import { ApiError, hasCause, hasCode, ignoring, UnavailableError } from "./errors.ts";
import { groupOf, type Kind, type KubeObject, keyOf, type Resource } from "./objects.ts";
import type { Query } from "./paths.ts";
import { type Change, Store } from "./store.ts";
import { type Backoff, backoffMs, Deadline, Pacer, pause } from "./timing.ts";
import type { Trim } from "./trim.ts";
import { type WatchEvent, watch } from "./watch.ts";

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

export interface InformerSurroundings {
  readonly client: Client;
  readonly backoff: Backoff;
  /** Resources, as `apiVersion/plural`, whose streaming list has failed. */
  readonly unstreamable: Set<string>;
  readonly onRestart?: (source: Source) => void;
  readonly onListenerError: (error: unknown) => void;
}

/** A watch that ends sooner than this was not healthy, however politely it ended. */
const healthyWatchMs = 1000;
const forgiveAfterMs = 30_000;
const streamingStallMs = 10_000;
/** For an informer that keeps only identities. Metadata alone can be 256 KiB an object. */
const maxDiscardedPageBytes = 8 * 2 ** 20;

/**
 * Keeps a store equal to what the server holds for one source, and never gives up.
 *
 * It lists, then watches from the list's version, and resumes from the last version seen. When that version is too old
 * it lists again and reports only the differences. While the source cannot be read, `problem` says why and the store
 * keeps its last contents: unreadable never means empty.
 */
export class Informer<T extends KubeObject> {
  readonly source: Source<T>;
  readonly store = new Store<T>();
  contactMs = performance.now();
  readonly #surroundings: InformerSurroundings;
  readonly #listeners = new Set<Listener<T>>();
  readonly #waiters = new Set<() => void>();
  readonly #stopped = new AbortController();
  readonly #client: Client;
  #resting: AbortController | undefined;
  #synced = false;
  #problem: UnavailableError | undefined;
  #version: string | undefined;
  #failures = 0;
  #listed = false;
  #isTelling = false;

  constructor(source: Source<T>, surroundings: InformerSurroundings) {
    this.source = source;
    this.#surroundings = surroundings;
    this.#client = surroundings.client.with({ as: source.as, signal: this.#stopped.signal });
  }

  /** The store has held a whole list at least once. */
  get synced(): boolean {
    return this.#synced;
  }

  get problem(): UnavailableError | undefined {
    return this.#problem;
  }

  /** Listeners have heard only a part of what a list has changed. */
  get isTelling(): boolean {
    return this.#isTelling;
  }

  /** Watching is forbidden but listing is not, so the store follows the server by one list at each retry. */
  get polling(): boolean {
    return this.#problem?.reason === "Forbidden" && this.#listed;
  }

  get listenerCount(): number {
    return this.#listeners.size;
  }

  /** A listener that comes late is told of the current contents at once. */
  add(listener: Listener<T>): void {
    this.#listeners.add(listener);
    for (const object of this.store.list()) this.#tell([listener], { type: "added", object, initial: true });
  }

  remove(listener: Listener<T>): void {
    this.#listeners.delete(listener);
  }

  /** Whether the store reflects everything up to `version`. Versions that are not numbers cannot be compared. */
  hasReached(version: string): boolean {
    const own = this.#version ?? "";
    if (!/^\d+$/.test(own) || !/^\d+$/.test(version)) return own === version;
    return BigInt(own) >= BigInt(version);
  }

  /** Resolves when `holds` is true or the informer stops; it is tried after each change of store, version or state. */
  until(holds: () => boolean, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        const met = this.#stopped.signal.aborted || holds();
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
    this.#resting?.abort();
  }

  stop(): void {
    this.#stopped.abort();
    this.#resting?.abort();
    this.store.replace(new Map(), false);
    this.#checkWaiters();
  }

  /** Resolves after `stop`, and never rejects. */
  async run(): Promise<void> {
    while (!this.#stopped.signal.aborted) {
      const startedMs = performance.now();
      const clean = await this.#listAndWatch().then(
        () => true,
        (error: unknown) => this.#failed(error),
      );
      if (this.#stopped.signal.aborted) return;
      this.#surroundings.onRestart?.(this.source);
      const lastedMs = performance.now() - startedMs;
      if (lastedMs >= forgiveAfterMs && this.contactMs > startedMs) this.#failures = 0;
      if (clean && lastedMs >= healthyWatchMs) continue;
      this.#resting = new AbortController();
      await pause(backoffMs(this.#surroundings.backoff, this.#failures++, Math.random()), this.#resting.signal);
    }
  }

  async #listAndWatch(): Promise<void> {
    const resource = await this.#client.discovery.resolve(this.source);
    if (this.#version === undefined) {
      const { unstreamable } = this.#surroundings;
      const name = `${resource.apiVersion}/${resource.plural}`;
      const streamed = !unstreamable.has(name) && (await this.#streamAndWatch(resource).catch(ignoring(403)));
      if (streamed) return;
      await this.#page(resource).catch((error: unknown) => {
        this.#setListed(false);
        throw error;
      });
      this.#setListed(true);
      // Only now is it clear that streaming was the trouble, and not the server or the user's rights.
      if (streamed === false) unstreamable.add(name);
    }
    await watch(this.#client, resource, this.source, {
      resourceVersion: this.#version,
      onOpen: () => this.#connected(),
      onEvent: (event) => this.#follow(event),
    });
  }

  /** Resolves to false if the server would not stream the list. */
  async #streamAndWatch(resource: Resource<T>): Promise<boolean> {
    let filling: Map<string, T> | undefined = new Map();
    // A server that ignores the request for initial events never sends the closing bookmark.
    const stall = new Deadline(this.#stopped.signal, streamingStallMs, () => new Error("the streaming list stalled"));
    try {
      await watch(this.#client.with({ signal: stall.signal }), resource, this.source, {
        resourceVersion: undefined,
        onOpen: () => undefined,
        onEvent: (event) => {
          if (filling === undefined) return this.#follow(event);
          const { metadata } = event.object;
          if (event.type === "DELETED") filling.delete(keyOf(metadata));
          else if (event.type !== "BOOKMARK") this.#fill(filling, event.object);
          else if (metadata.annotations?.["k8s.io/initial-events-end"] === "true") {
            const whole = filling;
            filling = undefined;
            stall.cancelTimeout();
            return this.#replace(whole, metadata.resourceVersion).then(() => this.#connected());
          }
          if (event.type === "ADDED") stall.restart();
          return undefined;
        },
      });
    } catch (error) {
      const refused = error instanceof ApiError ? ![401, 403, 404, 429].includes(error.code) : stall.signal.aborted;
      if (filling === undefined || !refused) throw error;
    } finally {
      stall.end();
    }
    return filling === undefined;
  }

  async #page(resource: Resource<T>): Promise<void> {
    const objects = new Map<string, T>();
    let version = "";
    const maxPageBytes = this.source.trim && maxDiscardedPageBytes;
    for await (const { items, first, resourceVersion } of this.#client.pages(resource, this.source, { maxPageBytes })) {
      if (first) objects.clear();
      for (const item of items) this.#fill(objects, item);
      version = resourceVersion;
    }
    await this.#replace(objects, version);
  }

  #fill(objects: Map<string, T>, object: T): void {
    const kept = this.#admit(object);
    if (kept === undefined) objects.delete(keyOf(object.metadata));
    else objects.set(keyOf(object.metadata), kept);
  }

  #admit(object: T): T | undefined {
    const { managedFields, trim } = this.source;
    if (!managedFields) {
      // After `delete`, V8 would keep each metadata as a hash table, several times as large.
      const { managedFields: _, ...metadata } = object.metadata;
      Object.assign(object, { metadata });
    }
    const kept = trim === undefined ? object : (trim.apply(object) as T | undefined);
    return kept && this.store.reuse(seal(kept));
  }

  async #replace(objects: Map<string, T>, version: string): Promise<void> {
    this.#stopped.signal.throwIfAborted();
    const changes = this.store.replace(objects, !this.#synced);
    this.#version = version;
    this.contactMs = performance.now();
    // Whoever subscribes while this loop gives way gets the new contents from `add`.
    const listeners = [...this.#listeners];
    const pacer = new Pacer();
    for (const change of changes) {
      this.#tell(listeners, change);
      if (!pacer.due) continue;
      this.#isTelling = true;
      await pacer.giveWay();
    }
    const wasTelling = this.#isTelling && this.#synced;
    this.#isTelling = false;
    if (wasTelling) this.#each([...this.#listeners], (listener) => listener.onState?.());
    this.#setState(true, this.#problem);
  }

  #follow({ type, object }: WatchEvent<T>): undefined {
    this.#stopped.signal.throwIfAborted();
    const kept = type === "ADDED" || type === "MODIFIED" ? this.#admit(object) : undefined;
    this.#version = object.metadata.resourceVersion;
    this.contactMs = performance.now();
    if (type !== "BOOKMARK") {
      const changes = kept === undefined ? this.store.remove(object) : this.store.put(kept);
      for (const change of changes) this.#tell([...this.#listeners], change);
    }
    this.#checkWaiters();
  }

  #connected(): void {
    this.contactMs = performance.now();
    this.#setState(true, undefined);
  }

  #failed(error: unknown): false {
    if (this.#stopped.signal.aborted) return false;
    if (isVersionUnusable(error) || hasCode(error, 403, 404)) this.#version = undefined;
    if (hasCode(error, 404)) this.#client.discovery.forget(groupOf(this.source));
    if (!isVersionUnusable(error)) this.#setState(this.#synced, asUnavailable(this.source, error));
    return false;
  }

  #setListed(listed: boolean): void {
    const before = this.polling;
    this.#listed = listed;
    if (this.polling !== before) this.#each([...this.#listeners], (listener) => listener.onState?.());
  }

  #setState(synced: boolean, problem: UnavailableError | undefined): void {
    const changed = synced !== this.#synced || problem?.reason !== this.#problem?.reason;
    this.#synced = synced;
    this.#problem = problem;
    if (changed) this.#each([...this.#listeners], (listener) => listener.onState?.());
    this.#checkWaiters();
  }

  #tell(listeners: readonly Listener<T>[], change: Change<T>): void {
    this.#each(listeners, (listener) => listener.onChange?.(change));
  }

  #each(listeners: readonly Listener<T>[], call: (listener: Listener<T>) => void): void {
    for (const listener of listeners) {
      try {
        if (this.#listeners.has(listener)) call(listener);
      } catch (error) {
        this.#surroundings.onListenerError(error);
      }
    }
  }

  #checkWaiters(): void {
    for (const check of this.#waiters) check();
  }
}

/** The version is too old to resume from, or, after a restore of etcd, newer than the server's. */
function isVersionUnusable(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  const tooLarge = hasCause(error, "ResourceVersionTooLarge");
  return error.code === 410 || tooLarge || /too large resource version/i.test(error.message);
}

function asUnavailable(kind: Kind, error: unknown): UnavailableError {
  if (error instanceof UnavailableError) return error;
  if (hasCode(error, 404)) return kindNotFound(kind, error);
  return new UnavailableError(hasCode(error, 403) ? "Forbidden" : "ApiUnavailable", messageOf(error), { cause: error });
}
