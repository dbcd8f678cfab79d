import type { Source } from "../../kube/informer.ts";
import { type Informers, type Subscription, sourceKey } from "../../kube/informers.ts";
import { type Kind, type KubeObject, keyOf } from "../../kube/objects.ts";
import type { Read } from "./observe/object-reader.ts";

interface Watch<T> {
  readonly id: string;
  readonly subscription: Subscription<KubeObject>;
  /** By the key of the object that they read; for a list, by `namespace/` or the empty string. */
  readonly followers: Map<string, Set<T>>;
  holds: number;
}

/** One follower's interest in one watch. */
export interface Follow<T> {
  readonly watch: Watch<T>;
  readonly key: string;
}

/**
 * Wakes followers when something that they have read changes. The watches are one account's and hold no content, since
 * an open watch outlives the right to it.
 */
export class Wakeups<T> {
  readonly #informers: Informers;
  readonly #user: string;
  readonly #wake: (follower: T) => void;
  readonly #watches = new Map<string, Watch<T>>();

  constructor(informers: Informers, user: string, wake: (follower: T) => void) {
    this.#informers = informers;
    this.#user = user;
    this.#wake = wake;
  }

  /**
   * Call it before the read, so that no change falls between the two. It adds to `follows`, and resolves to false if
   * the account may watch nothing that covers the read.
   */
  async follow(read: Read, follower: T, follows: Follow<T>[], signal: AbortSignal): Promise<boolean> {
    const key = keyOf({ namespace: read.namespace, name: read.name ?? "" });
    for (const [rung, source] of widestFirst(read).entries()) {
      if (await this.#hold(source, key, follower, follows, signal)) return true;
      // A refused watch keeps trying. The widest may; the others are as many as the targets.
      if (rung > 0) this.release(follower, follows.splice(-1));
    }
    return false;
  }

  /** Wakes the follower when the cluster begins to serve `kind`. */
  async awaitKind({ apiVersion, kind }: Kind, follower: T, follows: Follow<T>[], signal: AbortSignal): Promise<void> {
    await this.#hold({ apiVersion, kind, name: "keelson-awaits-this-kind" }, "", follower, follows, signal);
  }

  /** Ends the follows of an earlier pass. Those that are also in `kept` go on without a gap. */
  release(follower: T, follows: readonly Follow<T>[], kept: readonly Follow<T>[] = []): void {
    for (const { watch, key } of follows) {
      const followers = watch.followers.get(key);
      if (!kept.some((other) => other.watch === watch && other.key === key)) followers?.delete(follower);
      if (followers?.size === 0) watch.followers.delete(key);
      watch.holds -= 1;
      if (watch.holds > 0) continue;
      watch.subscription.release();
      this.#watches.delete(watch.id);
    }
  }

  async #hold(what: Source, key: string, follower: T, follows: Follow<T>[], signal: AbortSignal): Promise<boolean> {
    signal.throwIfAborted();
    const source = { ...what, as: this.#user, metadataOnly: true, identityAnd: [] };
    const id = sourceKey(source);
    const watch = this.#watches.get(id) ?? this.#start(id, source);
    watch.holds += 1;
    follows.push({ watch, key });
    const { informer } = watch.subscription;
    const hasAnswer = (): boolean => informer.synced || informer.problem !== undefined;
    if (!hasAnswer()) await informer.until(hasAnswer, signal);
    watch.followers.set(key, (watch.followers.get(key) ?? new Set<T>()).add(follower));
    return informer.problem?.reason !== "Forbidden";
  }

  #start(id: string, source: Source): Watch<T> {
    const followers = new Map<string, Set<T>>();
    const wake = (keys: Iterable<string>): void => {
      for (const key of keys) for (const follower of followers.get(key) ?? []) this.#wake(follower);
    };
    const subscription = this.#informers.subscribe(source, {
      onChange: ({ object: { metadata } }) => wake([keyOf(metadata), `${metadata.namespace}/`, ""]),
      onState: () => wake(followers.keys()),
    });
    const watch = { id, subscription, followers, holds: 0 };
    this.#watches.set(id, watch);
    return watch;
  }
}

/** What a template works out may differ for each of thousands of targets, so one watch for all of them is tried first. */
function widestFirst({ resource: { apiVersion, kind }, namespace, name, computed }: Read): Source[] {
  const anyName = computed.name ? undefined : name;
  const scopes = [
    ...(computed.namespace && namespace !== undefined ? [{ name: anyName }] : []),
    ...(anyName !== name ? [{ namespace }] : []),
    { namespace, name },
  ];
  return scopes.map((scope) => ({ apiVersion, kind, ...scope }));
}
