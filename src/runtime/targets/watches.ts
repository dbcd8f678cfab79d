/** Watches on kinds that users name, made as an account that may be denied some of them. */
import type { Informer, Listener, Source } from "../../kube/cache/informer.ts";
import { sourceKey } from "../../kube/cache/informers.ts";
import type { Change } from "../../kube/cache/store.ts";
import { type KubeObject, keyOf } from "../../kube/objects/object.ts";

export interface Watch {
  readonly informer: Pick<Informer<KubeObject>, "problem">;
  release(): void;
}

export interface FollowerListener {
  onChange(change: Change<KubeObject>): void;
  /** The watch through which `key` is followed has synced, failed or recovered. */
  onState(key: string): void;
}

interface Shared<W> {
  readonly watch: W;
  readonly listeners: Map<string, Set<FollowerListener>>;
}

/** Follows a whole watch. The other keys are that of an object, and `namespace/`. */
export const everything = "";
/** Keeps a watch open without hearing of it. */
export const nothing = "/nothing/";

export function isDenied(watch: Watch | undefined): boolean {
  return watch?.informer.problem?.reason === "Forbidden";
}

/** One watch for each source, open while it has followers. A change costs only as much as it has followers. */
export class DynamicWatches<W extends Watch> {
  readonly #subscribe: (source: Source, listener: Listener<KubeObject>) => W;
  readonly #open = new Map<string, Shared<W>>();

  constructor(subscribe: (source: Source, listener: Listener<KubeObject>) => W) {
    this.#subscribe = subscribe;
  }

  /** Only the listener that opens a watch is told of what the watch holds already. */
  join(source: Source, key: string, listener: FollowerListener): Joined<W> {
    const id = sourceKey(source);
    const listeners = this.#open.get(id)?.listeners ?? new Map<string, Set<FollowerListener>>();
    listeners.set(key, (listeners.get(key) ?? new Set<FollowerListener>()).add(listener));
    const watch = this.#open.get(id)?.watch ?? this.#subscribe(source, dispatchingTo(listeners));
    this.#open.set(id, { watch, listeners });
    const leave = (): void => {
      listeners.get(key)?.delete(listener);
      if (listeners.get(key)?.size === 0) listeners.delete(key);
      if (listeners.size > 0) return;
      watch.release();
      this.#open.delete(id);
    };
    return { source, watch, leave };
  }
}

export interface Joined<W> {
  readonly source: Source;
  readonly watch: W;
  leave(): void;
}

/** What one listener follows. To follow the same thing again changes nothing. */
export class Follower<W extends Watch> {
  readonly #watches: DynamicWatches<W>;
  readonly #listener: FollowerListener;
  readonly #joined = new Map<string, Joined<W>>();

  constructor(watches: DynamicWatches<W>, listener: FollowerListener) {
    this.#watches = watches;
    this.#listener = listener;
  }

  get joined(): Joined<W>[] {
    return [...this.#joined.values()];
  }

  get isEmpty(): boolean {
    return this.#joined.size === 0;
  }

  find(source: Source, key: string): W | undefined {
    return this.#joined.get(idOf(source) + key)?.watch;
  }

  /**
   * Follows `key` through the widest source that is not known to be denied, or else the narrowest. The denied ones are
   * followed too: they keep trying, and say when the right is granted.
   */
  follow([source, ...narrower]: readonly [Source, ...Source[]], key: string): Joined<W> {
    const id = idOf(source) + key;
    const joined = this.#joined.get(id) ?? this.#watches.join(source, key, this.#listener);
    this.#joined.set(id, joined);
    const [next, ...rest] = narrower;
    return next !== undefined && isDenied(joined.watch) ? this.follow([next, ...rest], key) : joined;
  }

  unfollow(source: Source, key: string): void {
    const id = idOf(source) + key;
    this.#joined.get(id)?.leave();
    this.#joined.delete(id);
  }

  close(): void {
    for (const { leave } of this.#joined.values()) leave();
    this.#joined.clear();
  }
}

/** A follower may ask about one source at every reconcile. */
const ids = new WeakMap<Source, string>();

function idOf(source: Source): string {
  const id = ids.get(source) ?? sourceKey(source);
  ids.set(source, id);
  return id;
}

function dispatchingTo(listeners: Shared<unknown>["listeners"]): Listener<KubeObject> {
  return {
    onChange: (change) => {
      const { metadata } = change.object;
      for (const key of [keyOf(metadata), `${metadata.namespace}/`, everything])
        for (const listener of listeners.get(key) ?? []) listener.onChange(change);
    },
    onState: () => {
      for (const [key, all] of listeners) if (key !== nothing) for (const listener of all) listener.onState(key);
    },
  };
}
