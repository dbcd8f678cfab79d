import { once, setMaxListeners } from "node:events";
import { setImmediate as nextTurn, setTimeout as wait } from "node:timers/promises";

/** Waits `delayMs`, or less if `signal` aborts. Never rejects: callers check the signal. */
export async function pause(delayMs: number, signal: AbortSignal | undefined): Promise<void> {
  await wait(delayMs, undefined, { signal }).catch(() => undefined);
}

export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}

/** Settles as `promise` does, or rejects as soon as `signal` aborts. */
export function orAbort<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/**
 * A signal that aborts with its parent or when time runs out. Unlike `AbortSignal.any` on Node 20, it leaves nothing
 * on a long-lived parent once it is ended.
 */
export class Deadline {
  readonly #parent: AbortSignal | undefined;
  readonly #timer: NodeJS.Timeout;
  readonly #onParentAbort = (): void => this.#abort(this.#parent?.reason);
  #controller: AbortController | undefined;
  #aborted: { readonly reason: unknown } | undefined;
  #onAbort: (() => void) | undefined;

  constructor(parent: AbortSignal | undefined, timeoutMs: number, expired: () => Error) {
    this.#parent = parent;
    this.#timer = setTimeout(() => this.#abort(expired()), timeoutMs);
    if (parent?.aborted) this.#onParentAbort();
    parent?.addEventListener("abort", this.#onParentAbort, { once: true });
  }

  /** Made on first use. A signal is costly, so code that runs for each request uses `aborted` and `onAbort`. */
  get signal(): AbortSignal {
    if (this.#controller === undefined) {
      this.#controller = new AbortController();
      // A reconcile may have any number of requests open at once.
      setMaxListeners(0, this.#controller.signal);
      if (this.#aborted) this.#controller.abort(this.#aborted.reason);
    }
    return this.#controller.signal;
  }

  get aborted(): { readonly reason: unknown } | undefined {
    return this.#aborted;
  }

  /** Sets the one function that a later abort calls. */
  onAbort(listener: () => void): void {
    this.#onAbort = listener;
  }

  /** Counts the time again from now. */
  restart(): void {
    this.#timer.refresh();
  }

  /** From here on, only the parent can abort the signal. */
  cancelTimeout(): void {
    clearTimeout(this.#timer);
  }

  end(): void {
    this.cancelTimeout();
    this.#parent?.removeEventListener("abort", this.#onParentAbort);
  }

  #abort(reason: unknown): void {
    if (this.#aborted) return;
    this.#aborted = { reason };
    this.#controller?.abort(reason);
    this.#onAbort?.();
  }
}

/** Lets a long loop yield to the event loop, so that Leases renew and probes answer: `if (pacer.due) await pacer.yield()`. */
export class Pacer {
  readonly #sliceMs: number;
  #sinceMs = performance.now();

  constructor(sliceMs = 20) {
    this.#sliceMs = sliceMs;
  }

  get due(): boolean {
    return performance.now() - this.#sinceMs >= this.#sliceMs;
  }

  async yield(): Promise<void> {
    await nextTurn();
    this.#sinceMs = performance.now();
  }
}

export interface Backoff {
  readonly minMs: number;
  readonly maxMs: number;
}

/** The delay after `failures` earlier failures. `jitter`, from 0 to 1, adds up to as much again, within the maximum. */
export function backoffMs({ minMs, maxMs }: Backoff, failures: number, jitter = 0): number {
  const ceilingMs = jitter > 0 ? maxMs / 2 : maxMs;
  return Math.min(minMs * 2 ** failures, ceilingMs) * (1 + jitter);
}
