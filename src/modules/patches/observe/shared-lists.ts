/** One list for the many targets whose templates look it up. Templates work on copies, so none can change it. */
import { orAbort } from "../../../kube/async/timing.ts";
import { Failure } from "../api/failure.ts";
import { maxListBytes, sizeOf } from "./limited-list.ts";
import type { Read, Subject, World } from "./object-reader.ts";

interface SharedList {
  /** On the clock of `performance.now`, just before the request left. */
  readonly startedMs: number;
  /** Is `undefined` if the target that asked was cut short, which says nothing about the list. */
  readonly answer: Promise<readonly Subject[] | Failure | undefined>;
  /** Present once the answer has come. */
  kept?: { readonly bytes: number; readonly expiry: NodeJS.Timeout };
}

/** Counted from the answer, so it also bounds how long a revoked right goes unnoticed. */
const keepMs = 2000;

export class SharedLists {
  readonly #lists = new Map<string, SharedList>();

  /**
   * The account's `world`, in which a list, or the refusal of one, may be that of another reader with the same user.
   * Only a list that began after `changedMs(read)` will do.
   */
  worldOf(
    { user, world }: { readonly user: string; readonly world: World },
    changedMs: (read: Read) => number = () => Number.NEGATIVE_INFINITY,
  ): World {
    return {
      ...world,
      read: (read) => (read.name === undefined ? this.#list(user, world, read, changedMs(read)) : world.read(read)),
    };
  }

  async #list(user: string, world: World, read: Read, changedMs: number): Promise<readonly Subject[]> {
    const { resource, namespace, computed } = read;
    // A refusal names the namespace only if no template worked it out.
    const key = JSON.stringify([user, resource.apiVersion, resource.kind, namespace, computed.namespace]);
    const known = this.#lists.get(key);
    const isFresh = known !== undefined && known.startedMs > changedMs;
    if (known === undefined || (!isFresh && known.kept)) return this.#start(key, world, read);
    // One that is too old is waited for as well, so that all who need a newer one share the next.
    const answer = await (world.signal ? orAbort(known.answer, world.signal) : known.answer);
    // A loop would keep the old list in memory while it waited for the new one.
    if (!isFresh || answer === undefined) return this.#list(user, world, read, changedMs);
    if (answer instanceof Failure) throw answer;
    return answer;
  }

  #start(key: string, world: World, read: Read): Promise<readonly Subject[]> {
    this.#drop(key);
    const startedMs = performance.now();
    const reading = world.read(read);
    const list: SharedList = {
      startedMs,
      answer: reading.then(
        (items) => this.#keep(key, list, items),
        (error: unknown) => (error instanceof Failure ? this.#keep(key, list, error) : this.#drop(key)),
      ),
    };
    this.#lists.set(key, list);
    return reading;
  }

  /** The oldest lists make room, so that all together are no larger than one may be. */
  #keep<T extends readonly Subject[] | Failure>(key: string, list: SharedList, answer: T): T {
    const bytes = answer instanceof Failure ? 0 : sizeOf(answer);
    let keptBytes = bytes;
    for (const [other, { kept }] of [...this.#lists].reverse()) {
      keptBytes += kept?.bytes ?? 0;
      if (kept?.bytes && keptBytes > maxListBytes) this.#drop(other);
    }
    list.kept = { bytes, expiry: setTimeout(() => this.#drop(key), keepMs).unref() };
    return answer;
  }

  #drop(key: string): undefined {
    clearTimeout(this.#lists.get(key)?.kept?.expiry);
    this.#lists.delete(key);
  }
}
