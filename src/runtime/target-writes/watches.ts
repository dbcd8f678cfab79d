/** Watches on kinds that users name, made as an account that may be denied some of them. */
import type { Informer, Listener, Source } from "../../kube/cache/informer.ts";
import { sourceKey } from "../../kube/cache/informers.ts";
import type { Change } from "../../kube/cache/store.ts";
import { type KubeObject, keyOf } from "../../kube/objects/object.ts";

export interface Watch {
  readonly informer: Pick<Informer<KubeObject>, "problem">;
  release(): void;
}

export interface WatchListener {
  onChange(change: Change<KubeObject>): void;
  /** The watch that serves the subscription to `key` has synced, failed or recovered. */
  onState(key: string): void;
}

interface SharedWatch<W> {
  readonly watch: W;
  readonly listeners: Map<string, Set<WatchListener>>;
}

/** The key that subscribes to every object of a watch. Other keys are an object's key, or `namespace/`. */
export const allObjects = "";
/** The key that keeps a watch open without receiving its events. */
export const noObjects = "/nothing/";

export function isDenied(watch: Watch | undefined): boolean {
  return watch?.informer.problem?.reason === "Forbidden";
}

/** One watch for each source, open while it has subscribers. An event reaches only the subscribers to its keys. */
export class DynamicWatches<W extends Watch> {
  readonly #openWatch: (source: Source, listener: Listener<KubeObject>) => W;
  readonly #open = new Map<string, SharedWatch<W>>();

  constructor(subscribe: (source: Source, listener: Listener<KubeObject>) => W) {
    this.#openWatch = subscribe;
  }

  /** Only the listener that opens a watch gets events for the objects that the watch holds already. */
  subscribe(source: Source, key: string, listener: WatchListener): WatchSubscription<W> {
    const id = sourceKey(source);
    const listeners = this.#open.get(id)?.listeners ?? new Map<string, Set<WatchListener>>();
    listeners.set(key, (listeners.get(key) ?? new Set<WatchListener>()).add(listener));
    const watch = this.#open.get(id)?.watch ?? this.#openWatch(source, dispatchingTo(listeners));
    this.#open.set(id, { watch, listeners });
    const unsubscribe = (): void => {
      listeners.get(key)?.delete(listener);
      if (listeners.get(key)?.size === 0) listeners.delete(key);
      if (listeners.size > 0) return;
      watch.release();
      this.#open.delete(id);
    };
    return { source, watch, unsubscribe };
  }
}

export interface WatchSubscription<W> {
  readonly source: Source;
  readonly watch: W;
  unsubscribe(): void;
}

/** The subscriptions of one listener. Subscribing twice to the same source and key has no effect. */
export class WatchSubscriber<W extends Watch> {
  readonly #watches: DynamicWatches<W>;
  readonly #listener: WatchListener;
  readonly #subscriptions = new Map<string, WatchSubscription<W>>();

  constructor(watches: DynamicWatches<W>, listener: WatchListener) {
    this.#watches = watches;
    this.#listener = listener;
  }

  get subscriptions(): WatchSubscription<W>[] {
    return [...this.#subscriptions.values()];
  }

  get isEmpty(): boolean {
    return this.#subscriptions.size === 0;
  }

  find(source: Source, key: string): W | undefined {
    return this.#subscriptions.get(idOf(source) + key)?.watch;
  }

  /**
   * Subscribes to `key` through the widest source that is not known to be denied, or else the narrowest. The denied ones are
   * subscribed to as well: they keep retrying, and report when access is granted.
   */
  subscribe([source, ...narrower]: readonly [Source, ...Source[]], key: string): WatchSubscription<W> {
    const id = idOf(source) + key;
    const subscription = this.#subscriptions.get(id) ?? this.#watches.subscribe(source, key, this.#listener);
    this.#subscriptions.set(id, subscription);
    const [next, ...rest] = narrower;
    return next !== undefined && isDenied(subscription.watch) ? this.subscribe([next, ...rest], key) : subscription;
  }

  unsubscribe(source: Source, key: string): void {
    const id = idOf(source) + key;
    this.#subscriptions.get(id)?.unsubscribe();
    this.#subscriptions.delete(id);
  }

  close(): void {
    for (const { unsubscribe } of this.#subscriptions.values()) unsubscribe();
    this.#subscriptions.clear();
  }
}

/** Caches `sourceKey`, since a subscriber may ask about one source at every reconcile. */
const ids = new WeakMap<Source, string>();

function idOf(source: Source): string {
  const id = ids.get(source) ?? sourceKey(source);
  ids.set(source, id);
  return id;
}

function dispatchingTo(listeners: SharedWatch<unknown>["listeners"]): Listener<KubeObject> {
  return {
    onChange: (change) => {
      const { metadata } = change.object;
      for (const key of [keyOf(metadata), `${metadata.namespace}/`, allObjects])
        for (const listener of listeners.get(key) ?? []) listener.onChange(change);
    },
    onState: () => {
      for (const [key, all] of listeners) if (key !== noObjects) for (const listener of all) listener.onState(key);
    },
  };
}
