import type { Source } from "../../../kube/cache/informer.ts";
import type { Informers, Subscription } from "../../../kube/cache/informers.ts";
import { identityOnly } from "../../../kube/cache/trim.ts";
import { type Kind, type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import {
  allObjects,
  DynamicWatches,
  isDenied,
  noObjects,
  WatchSubscriber,
} from "../../../runtime/target-writes/watches.ts";
import { isReadOf, type ReadRequest } from "./object-reader.ts";

type Watch = Subscription<KubeObject> & { lastEventMs: number };
type Sources = readonly [Source, ...Source[]];

const maxNamed = 4;

/** The watches of one account. They hold metadata only, since an open watch goes on after its permission is revoked. */
export function watchesAs(user: string, informers: Informers): DynamicWatches<Watch> {
  return new DynamicWatches((source, listener) => {
    const activity = { lastEventMs: performance.now() };
    const noteEvent = (): void => {
      activity.lastEventMs = performance.now();
    };
    const subscription = informers.subscribe(
      { ...source, as: user, metadataOnly: true, trim: identityOnly() },
      {
        onChange: (change) => {
          noteEvent();
          listener.onChange?.(change);
        },
        onState: () => {
          noteEvent();
          listener.onState?.();
        },
      },
    );
    return Object.assign(activity, subscription);
  });
}

/** Wakes a target when an object that its reconcile has read changes: a source, or the result of a lookup. */
export class DependencyWatches {
  readonly #subscriber: WatchSubscriber<Watch>;
  /** The first few reads of single objects, which can be prefetched when they change. */
  readonly #named: ReadRequest[] = [];

  /** `wake` is told which read the change is about, if it knows. */
  constructor(watches: DynamicWatches<Watch>, wake: (changed?: ReadRequest) => void) {
    this.#subscriber = new WatchSubscriber(watches, {
      onChange: ({ object }) => wake(this.#named.find((read) => isReadOf(read, object, object.metadata))),
      onState: () => wake(),
    });
  }

  /**
   * Call it before the read, so that no change falls between the two. It resolves to false if the account may watch
   * nothing that covers the read.
   */
  watch(read: ReadRequest, signal: AbortSignal): Promise<boolean> {
    if (read.name !== undefined && this.#named.length < maxNamed) this.#named.push(read);
    return this.#subscribe(widestFirst(read), keyFor(read), signal);
  }

  /** Wakes the target when the cluster begins to serve `kind`. */
  async watchForKind({ apiVersion, kind }: Kind, signal: AbortSignal): Promise<void> {
    await this.#subscribe([{ apiVersion, kind, name: "keelson-awaits-this-kind" }], allObjects, signal);
  }

  /** When a watch that covers the read last had an event, which may be before this reconcile subscribed to it. */
  lastEventMs(read: ReadRequest): number {
    return Math.max(
      ...widestFirst(read).map((source) => this.#subscriber.find(source, keyFor(read))?.lastEventMs ?? 0),
    );
  }

  get isEmpty(): boolean {
    return this.#subscriber.isEmpty;
  }

  close(): void {
    this.#subscriber.close();
  }

  async #subscribe(sources: Sources, key: string, signal: AbortSignal): Promise<boolean> {
    // Wait for the first list without receiving its events: the read comes later, and sees those objects anyway.
    for (;;) {
      signal.throwIfAborted();
      const { informer } = this.#subscriber.subscribe(sources, noObjects).watch;
      const hasAnswer = (): boolean => informer.synced || informer.problem !== undefined;
      if (hasAnswer()) break;
      await informer.until(hasAnswer, signal);
      // The informers have been stopped.
      if (!hasAnswer()) return false;
    }
    const { watch } = this.#subscriber.subscribe(sources, key);
    for (const [index, source] of sources.entries()) {
      this.#subscriber.unsubscribe(source, noObjects);
      // A denied watch keeps retrying. Keep only the widest, since there may be a narrower one for every target.
      if (index > 0 && isDenied(this.#subscriber.find(source, key))) this.#subscriber.unsubscribe(source, key);
    }
    return !isDenied(watch);
  }
}

function keyFor({ namespace, name = "" }: ReadRequest): string {
  return keyOf({ namespace, name });
}

/** A computed name may differ for each of thousands of targets, so one watch for all of them is tried first. */
function widestFirst({ resource: { apiVersion, kind }, namespace, name, computed }: ReadRequest): Sources {
  const anyName = computed.name ? undefined : name;
  const exact: Sources = [{ apiVersion, kind, namespace, name }];
  const inNamespace: Sources = anyName === name ? exact : [{ apiVersion, kind, namespace }, ...exact];
  return computed.namespace && namespace !== undefined
    ? [{ apiVersion, kind, name: anyName }, ...inNamespace]
    : inNamespace;
}
