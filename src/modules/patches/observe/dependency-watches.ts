import type { Source } from "../../../kube/cache/informer.ts";
import type { Informers, Subscription } from "../../../kube/cache/informers.ts";
import { identityOnly } from "../../../kube/cache/trim.ts";
import { type Kind, type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import { allObjects, DynamicWatches, isDenied, noObjects, WatchSubscriber } from "../../../runtime/targets/watches.ts";
import { isReadOf, type Read } from "./object-reader.ts";

type Watch = Subscription<KubeObject> & { heardMs: number };
type Sources = readonly [Source, ...Source[]];

const maxNamed = 4;

/** The watches of one account. They hold no content, since an open watch outlives the right to it. */
export function watchesAs(user: string, informers: Informers): DynamicWatches<Watch> {
  return new DynamicWatches((source, listener) => {
    const news = { heardMs: performance.now() };
    const hear = (): void => {
      news.heardMs = performance.now();
    };
    const subscription = informers.subscribe(
      { ...source, as: user, metadataOnly: true, trim: identityOnly() },
      {
        onChange: (change) => {
          hear();
          listener.onChange?.(change);
        },
        onState: () => {
          hear();
          listener.onState?.();
        },
      },
    );
    return Object.assign(news, subscription);
  });
}

/** Wakes a target when something that one of its passes has read changes. */
export class Wakeups {
  readonly #follower: WatchSubscriber<Watch>;
  /** The first few reads of single objects. */
  readonly #named: Read[] = [];

  /** `wake` is told which read the change is about, if it knows. */
  constructor(watches: DynamicWatches<Watch>, wake: (changed?: Read) => void) {
    this.#follower = new WatchSubscriber(watches, {
      onChange: ({ object }) => wake(this.#named.find((read) => isReadOf(read, object, object.metadata))),
      onState: () => wake(),
    });
  }

  /**
   * Call it before the read, so that no change falls between the two. It resolves to false if the account may watch
   * nothing that covers the read.
   */
  follow(read: Read, signal: AbortSignal): Promise<boolean> {
    if (read.name !== undefined && this.#named.length < maxNamed) this.#named.push(read);
    return this.#follow(widestFirst(read), keyFor(read), signal);
  }

  /** Wakes the target when the cluster begins to serve `kind`. */
  async awaitKind({ apiVersion, kind }: Kind, signal: AbortSignal): Promise<void> {
    await this.#follow([{ apiVersion, kind, name: "keelson-awaits-this-kind" }], allObjects, signal);
  }

  /** When a watch that covers the read last had news, which may be from before this pass began to follow it. */
  heardMs(read: Read): number {
    return Math.max(...widestFirst(read).map((source) => this.#follower.find(source, keyFor(read))?.heardMs ?? 0));
  }

  get isEmpty(): boolean {
    return this.#follower.subscriptions.length === 0;
  }

  close(): void {
    this.#follower.close();
  }

  async #follow(sources: Sources, key: string, signal: AbortSignal): Promise<boolean> {
    // A watch's first list is no news to a read that comes after it.
    for (;;) {
      signal.throwIfAborted();
      const { informer } = this.#follower.subscribe(sources, noObjects).watch;
      const hasAnswer = (): boolean => informer.synced || informer.problem !== undefined;
      if (hasAnswer()) break;
      await informer.until(hasAnswer, signal);
      // The informers have been stopped.
      if (!hasAnswer()) return false;
    }
    const { watch } = this.#follower.subscribe(sources, key);
    for (const [rung, source] of sources.entries()) {
      this.#follower.unsubscribe(source, noObjects);
      // A denied watch keeps trying. The widest may; the others are as many as the targets.
      if (rung > 0 && isDenied(this.#follower.find(source, key))) this.#follower.unsubscribe(source, key);
    }
    return !isDenied(watch);
  }
}

function keyFor({ namespace, name = "" }: Read): string {
  return keyOf({ namespace, name });
}

/** What a template works out may differ for each of thousands of targets, so one watch for all of them is tried first. */
function widestFirst({ resource: { apiVersion, kind }, namespace, name, computed }: Read): Sources {
  const anyName = computed.name ? undefined : name;
  const exact: Sources = [{ apiVersion, kind, namespace, name }];
  const inNamespace: Sources = anyName === name ? exact : [{ apiVersion, kind, namespace }, ...exact];
  return computed.namespace && namespace !== undefined
    ? [{ apiVersion, kind, name: anyName }, ...inNamespace]
    : inNamespace;
}
