import type { Informer, Source } from "../../kube/cache/informer.ts";
import { type Informers, type Subscription, sourceKey } from "../../kube/cache/informers.ts";
import type { Change, Reader } from "../../kube/cache/store.ts";
import type { KubeObject } from "../../kube/objects/object.ts";

type Matters = (change: Change<KubeObject>) => boolean;
type Wake = (cause: Change<KubeObject> | "news") => void;

interface Held {
  readonly subscription: Subscription<KubeObject>;
  /** From the last finished run. */
  earlier: Matters[];
  /** From the run in progress. */
  current: Matters[];
  /** The run has been given the contents or the problem, so what happens from now on is news to it. */
  listening: boolean;
}

/** The watches that one object's runs have asked for with `context.watch`. */
export class RunTimeWatches {
  readonly #informers: Informers;
  readonly #wake: Wake;
  readonly #held = new Map<string, Held>();

  constructor(informers: Informers, wake: Wake) {
    this.#informers = informers;
    this.#wake = wake;
  }

  get informers(): Informer<KubeObject>[] {
    return [...this.#held.values()].map(({ subscription }) => subscription.informer);
  }

  async watch(source: Source, matters: Matters, signal: AbortSignal): Promise<Reader<KubeObject>> {
    signal.throwIfAborted();
    const key = sourceKey(source);
    const held = this.#held.get(key) ?? this.#subscribe(source);
    this.#held.set(key, held);
    held.current.push(matters);
    const { informer } = held.subscription;
    await informer.until(() => informer.synced || informer.problem !== undefined, signal);
    held.listening = true;
    const { problem, synced } = informer;
    // Through a passing outage the last contents are served, as they are by every other cache.
    if (problem !== undefined && !(synced && problem.reason === "ApiUnavailable")) throw problem;
    return informer.store;
  }

  /** Ends a run. One that was cut short may not have come to all that it needs, so it releases nothing. */
  endRun(whole: boolean): void {
    for (const [key, held] of this.#held) {
      if (held.current.length > 0) {
        held.earlier = held.current;
        held.current = [];
      } else if (whole) {
        held.subscription.release();
        this.#held.delete(key);
      }
    }
  }

  #subscribe(source: Source): Held {
    let held: Held | undefined;
    const subscription = this.#informers.subscribe(source, {
      onChange: (change) => {
        if (held?.listening && [...held.earlier, ...held.current].some((matters) => matters(change)))
          this.#wake(change);
      },
      onState: () => {
        if (held?.listening) this.#wake("news");
      },
    });
    held = { subscription, earlier: [], current: [], listening: false };
    return held;
  }
}
