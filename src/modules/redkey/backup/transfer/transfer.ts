import { setMaxListeners } from "node:events";
import { inParallel } from "../../../../kube/async/parallel.ts";
import { orAbort } from "../../../../kube/async/timing.ts";
import type { NodeClient } from "../../redis/protocol/node-client.ts";
import type { PodRef } from "../../topology/model/types.ts";
import type { Progress, TransferContext } from "./types.ts";

const progressEveryMs = 200;

/** The lifetime of one backup or restore. Its first failure, or the caller's signal, ends all its work and connections. */
export class Transfer {
  readonly #context: TransferContext;
  readonly #controller = new AbortController();
  readonly #clients = new Set<NodeClient>();
  readonly #onAbort = (): void => this.fail(this.#context.signal.reason);
  #reportedAtMs = Number.NEGATIVE_INFINITY;
  #stage: Progress["stage"] | undefined;

  constructor(context: TransferContext) {
    this.#context = context;
    setMaxListeners(0, this.signal);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Rejects with the first failure, and not with what that caused. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    this.#context.signal.throwIfAborted();
    this.#context.signal.addEventListener("abort", this.#onAbort);
    try {
      return await work();
    } catch (error) {
      throw this.signal.aborted ? this.signal.reason : error;
    } finally {
      this.#context.signal.removeEventListener("abort", this.#onAbort);
      this.fail(new Error("the transfer has ended"));
    }
  }

  fail(error: unknown): void {
    this.#controller.abort(error);
    for (const client of this.#clients) this.release(client);
  }

  beforeWrite(): void {
    this.signal.throwIfAborted();
    this.#context.beforeWrite();
  }

  /** The connection lasts until it is released or the transfer ends. */
  async connect(pod: PodRef): Promise<NodeClient> {
    this.signal.throwIfAborted();
    const connecting = this.#context.connect(pod).then((client) => {
      if (this.signal.aborted) client.connection.close();
      else this.#clients.add(client);
      return client;
    });
    return orAbort(connecting, this.signal);
  }

  release(client: NodeClient): void {
    this.#clients.delete(client);
    client.connection.close();
  }

  async withClient<T>(pod: PodRef, work: (client: NodeClient) => Promise<T>): Promise<T> {
    const client = await this.connect(pod);
    try {
      return await work(client);
    } finally {
      this.release(client);
    }
  }

  /** Works on `count` items at a time. A failure stops the others at once. */
  async map<T, Result>(
    items: readonly T[],
    work: (item: T, index: number) => Promise<Result>,
    count?: number,
  ): Promise<Result[]> {
    const results: Result[] = [];
    const one = async (item: T, index: number): Promise<void> => {
      try {
        results[index] = await work(item, index);
      } catch (error) {
        this.fail(error);
        throw error;
      }
    };
    await inParallel(items, one, count);
    return results;
  }

  /** A function that adds to what has been copied, and reports the sum. */
  copyCounter(totalKeys: number): (keys: number, bytes: number) => void {
    const progress = { stage: "Copying" as const, keys: 0, bytes: 0, totalKeys };
    return (keys, bytes) => {
      progress.keys += keys;
      progress.bytes += bytes;
      this.report(progress);
    };
  }

  /** Passes on the first report of each stage, and then a few a second. */
  report(progress: Progress): void {
    const nowMs = performance.now();
    if (progress.stage === this.#stage && nowMs - this.#reportedAtMs < progressEveryMs) return;
    this.#stage = progress.stage;
    this.#reportedAtMs = nowMs;
    this.#context.onProgress({ ...progress });
  }
}
