/** Shares one list among the targets whose templates look it up. Templates get copies, so none can change it. */
import { orAbort } from "../../../kube/async/timing.ts";
import { Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import { type ClusterReader, maxListBytes, sizeOf } from "./cluster-reader.ts";
import type { ObjectReader, ReadRequest } from "./object-reader.ts";

interface SharedList {
  /** On the clock of `performance.now`, just before the request left. */
  readonly startedMs: number;
  /** Is `undefined` if the reconcile that asked was aborted, which says nothing about the list. */
  readonly answer: Promise<readonly Unstructured[] | Failure | undefined>;
  /** Present once the answer has come. */
  cached?: { readonly bytes: number; readonly expiry: NodeJS.Timeout };
}

/** Counted from the answer, so it also bounds how long a revoked permission goes unnoticed. */
const keepMs = 2000;

export class SharedLists {
  readonly #lists = new Map<string, SharedList>();

  /**
   * A reader that shares its lists, and its failures to list, with other readers of the same user.
   * Only a list that began after `changedMs(read)` is used.
   */
  readerFor(reader: ClusterReader, changedMs: (read: ReadRequest) => number): ObjectReader {
    return {
      ...reader,
      read: (read) => (read.name === undefined ? this.#list(reader, read, changedMs(read)) : reader.read(read)),
    };
  }

  async #list(reader: ClusterReader, read: ReadRequest, changedMs: number): Promise<readonly Unstructured[]> {
    const { resource, namespace, computed } = read;
    // `computed` is in the key because a failure's message names the namespace only if no template computed it.
    const key = JSON.stringify([reader.user, resource.apiVersion, resource.kind, namespace, computed.namespace]);
    const known = this.#lists.get(key);
    const isFresh = known !== undefined && known.startedMs > changedMs;
    if (known === undefined || (!isFresh && known.cached)) return this.#start(key, reader, read);
    // A request that is too old is awaited too, so that all who need a newer list then share one request.
    const answer = await (reader.signal ? orAbort(known.answer, reader.signal) : known.answer);
    // A loop would keep the old list in memory while it waited for the new one.
    if (!isFresh || answer === undefined) return this.#list(reader, read, changedMs);
    if (answer instanceof Failure) throw answer;
    return answer;
  }

  #start(key: string, reader: ObjectReader, read: ReadRequest): Promise<readonly Unstructured[]> {
    this.#drop(key);
    const startedMs = performance.now();
    const reading = reader.read(read);
    const list: SharedList = {
      startedMs,
      answer: reading.then(
        (items) => this.#cache(key, list, items),
        (error: unknown) => (error instanceof Failure ? this.#cache(key, list, error) : this.#drop(key)),
      ),
    };
    this.#lists.set(key, list);
    return reading;
  }

  /** Evicts the oldest lists, so that the cache holds at most `maxListBytes`. */
  #cache<T extends readonly Unstructured[] | Failure>(key: string, list: SharedList, answer: T): T {
    const bytes = answer instanceof Failure ? 0 : sizeOf(answer);
    let cachedBytes = bytes;
    for (const [other, { cached }] of [...this.#lists].reverse()) {
      cachedBytes += cached?.bytes ?? 0;
      if (cached?.bytes && cachedBytes > maxListBytes) this.#drop(other);
    }
    list.cached = { bytes, expiry: setTimeout(() => this.#drop(key), keepMs).unref() };
    return answer;
  }

  #drop(key: string): undefined {
    clearTimeout(this.#lists.get(key)?.cached?.expiry);
    this.#lists.delete(key);
  }
}
