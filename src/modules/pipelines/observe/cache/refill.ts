import { inParallel } from "../../../../kube/async/parallel.ts";
import { backoffMs } from "../../../../kube/async/timing.ts";
import type { Source } from "../../../../kube/cache/informer.ts";
import { refOf } from "../../../../kube/objects/object.ts";
import type { LiveObject } from "../../api/objects.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Clock } from "../clock.ts";

export interface RefillOptions {
  readonly cluster: Cluster;
  readonly clock: Clock;
  readonly source: Source;
  /** The keys of the cached objects that lack fields. */
  readonly missing: () => ReadonlySet<string>;
  readonly cachedCount: () => number;
  readonly onObject: (object: LiveObject) => void;
  readonly onState: () => void;
}

const backoff = { minMs: 500, maxMs: 30_000 };
/** If more than 16 objects and more than 10% are missing, one list is cheaper than a request for each. */
const [maxSingleReads, maxSingleShare] = [16, 0.1];

/** Fetches again the cached objects that lack fields. It lists by name, so that a source needs no `get` verb. */
export class Refill {
  /** Why the last attempt failed, if it did. */
  error: unknown;
  readonly #options: RefillOptions;
  #running: AbortController | undefined;
  #cancelTimer: (() => void) | undefined;

  constructor(options: RefillOptions) {
    this.#options = options;
  }

  start(): void {
    if (this.#running !== undefined || this.#options.missing().size === 0) return;
    this.#cancelTimer?.();
    this.error = undefined;
    void this.#run(0);
  }

  stop(): void {
    this.#running?.abort();
    this.#running = undefined;
    this.#cancelTimer?.();
  }

  async #run(failures: number): Promise<void> {
    const { missing, clock, onState } = this.#options;
    const [asked, running] = [[...missing()], new AbortController()];
    this.#running = running;
    const error = await this.#read(asked, running.signal).catch((cause: unknown) => cause);
    if (running.signal.aborted) return;
    this.#running = undefined;
    const left = missing();
    this.error = left.size > 0 ? error : undefined;
    // An object that is still missing has changed or gone, and the watch will soon report that. Retry with back-off.
    if (asked.some((key) => left.has(key)))
      this.#cancelTimer = clock.after(backoffMs(backoff, failures), () => void this.#run(failures + 1));
    else this.start();
    onState();
  }

  async #read(keys: readonly string[], signal: AbortSignal): Promise<void> {
    const { cluster, source, cachedCount, onObject } = this.#options;
    // Yield first, so that no object arrives before `start` has returned.
    await Promise.resolve();
    if (keys.length > Math.max(maxSingleReads, maxSingleShare * cachedCount()))
      return cluster.list(source, onObject, signal);
    await inParallel(keys, (key) => cluster.list({ ...source, ...refOf(key) }, onObject, signal), 4);
  }
}
