import type { Informer, Source } from "../../kube/cache/informer.ts";
import { type Informers, type Subscription, sourceKey } from "../../kube/cache/informers.ts";
import type { Change, Reader } from "../../kube/cache/store.ts";
import type { KubeObject } from "../../kube/objects/object.ts";

type ChangeFilter = (change: Change<KubeObject>) => boolean;
type Wake = (cause: Change<KubeObject> | "external") => void;

interface OpenWatch {
  readonly subscription: Subscription<KubeObject>;
  /** From the last finished run. */
  earlier: ChangeFilter[];
  /** From the run in progress. */
  current: ChangeFilter[];
  /** The run has been given the contents or the problem, so later changes must trigger another. */
  listening: boolean;
}

/** The watches that one object's runs have asked for with `context.watch`. */
export class ObjectWatches {
  readonly #informers: Informers;
  readonly #wake: Wake;
  readonly #open = new Map<string, OpenWatch>();

  constructor(informers: Informers, wake: Wake) {
    this.#informers = informers;
    this.#wake = wake;
  }

  get informers(): Informer<KubeObject>[] {
    return [...this.#open.values()].map(({ subscription }) => subscription.informer);
  }

  async watch(source: Source, isRelevant: ChangeFilter, signal: AbortSignal): Promise<Reader<KubeObject>> {
    signal.throwIfAborted();
    const key = sourceKey(source);
    const open = this.#open.get(key) ?? this.#subscribe(source);
    this.#open.set(key, open);
    open.current.push(isRelevant);
    const { informer } = open.subscription;
    await informer.until(() => informer.synced || informer.problem !== undefined, signal);
    open.listening = true;
    const { problem, synced } = informer;
    // Through a passing outage the last contents are served, as they are by every other cache.
    if (problem !== undefined && !(synced && problem.reason === "ApiUnavailable")) throw problem;
    return informer.store;
  }

  /** Ends a run. One that was cut short may not have asked for every watch that it needs, so it releases nothing. */
  endRun(isComplete: boolean): void {
    for (const [key, open] of this.#open) {
      if (open.current.length > 0) {
        open.earlier = open.current;
        open.current = [];
      } else if (isComplete) {
        open.subscription.release();
        this.#open.delete(key);
      }
    }
  }

  #subscribe(source: Source): OpenWatch {
    let open: OpenWatch | undefined;
    const subscription = this.#informers.subscribe(source, {
      onChange: (change) => {
        if (open?.listening && [...open.earlier, ...open.current].some((isRelevant) => isRelevant(change)))
          this.#wake(change);
      },
      onState: () => {
        if (open?.listening) this.#wake("external");
      },
    });
    open = { subscription, earlier: [], current: [], listening: false };
    return open;
  }
}
