import type { Source } from "../../../../kube/cache/informer.ts";
import { sourceKey } from "../../../../kube/cache/informers.ts";
import { type Change, Store } from "../../../../kube/cache/store.ts";
import { type KubeObject, keyOf, refOf } from "../../../../kube/objects/object.ts";
import type { LiveObject } from "../../api/objects.ts";
import type { Cluster, Watch } from "../../cluster/cluster.ts";
import { applyMask, type FieldMask, maskIncludes, unionMasks } from "../../engine/engine.ts";
import type { Clock } from "../clock.ts";
import type { MemoryHolder, SharedBudget } from "./memory-budget.ts";
import { Refill } from "./refill.ts";
import { isMetadataOnly, type Level } from "./source-fields.ts";
import type { SourceReader } from "./source-reader.ts";
import { bytesOf, fieldsKeptOf, trimForCache } from "./trimmed-objects.ts";

export interface SourceCacheOptions {
  readonly cluster: Cluster;
  readonly source: Source;
  readonly budget: SharedBudget;
  readonly clock: Clock;
  readonly onClosed: () => void;
}

/** A cache below both this size and this share of the budget keeps no stubs, and so fetches nothing twice. */
const [maxSpareBytes, maxSpareShare] = [4 * 2 ** 20, 1 / 32];
/** A stub of an object this small would save too little. */
const smallObjectBytes = 1024;

let watchCount = 0;

/**
 * Caches the objects of one source, trimmed to the fields that its readers need and counted against the memory budget.
 * Readers share one watch, so controllers that share views see a change in the same batch.
 */
export class SourceCache {
  readonly refill: Refill;
  readonly #options: SourceCacheOptions;
  readonly #readers = new Map<SourceReader, MemoryHolder>();
  /** Cached unions of the readers' field masks, keyed by the level that each reader needs. */
  readonly #unions = new Map<string, FieldMask>();
  /** Objects of a list in progress. They are trimmed and counted, but not yet in the store. */
  readonly #arriving = new Map<string, LiveObject>();
  /** The object being admitted. It is not charged yet, but counts when choosing whom to evict. */
  #admitting: LiveObject | undefined;
  #watch: Watch | undefined;
  #watchId = 0;
  #isMetadataOnly = false;
  /** The objects of the previous watch. They are served until the current watch has listed. */
  #previousStore: Store<KubeObject> | undefined;
  /** Readers are being notified of a change, and the informer may have more changes queued. */
  #isNotifying = false;
  #bytes = 0;

  constructor(options: SourceCacheOptions) {
    this.#options = options;
    this.refill = new Refill({
      ...options,
      missing: () => new Set([...this.#readers.keys()].flatMap(({ missing }) => [...missing])),
      cachedCount: () => this.#store?.size ?? 0,
      onObject: (object) => this.#refilled(object),
      onState: () => this.#notifyState(),
    });
  }

  get watch(): Watch | undefined {
    return this.#watch;
  }

  get(key: string): LiveObject | undefined {
    return this.#store?.get(refOf(key)) as LiveObject | undefined;
  }

  join(reader: SourceReader): void {
    const { isStarting, onEvicted } = reader.options;
    const holder: MemoryHolder = {
      isStarting,
      bytes: () => this.#bytesFor(reader),
      evict: (bytes) => {
        this.leave(reader);
        onEvicted(bytes);
      },
    };
    this.#readers.set(reader, holder);
    this.#options.budget.holders.add(holder);
    this.#unions.clear();
    for (const object of this.#objects()) reader.notify({ type: "added", object, initial: true });
    if (this.#watch === undefined || this.#mustWiden) this.#openWatch();
    else this.refill.start();
  }

  leave(reader: SourceReader): void {
    const holder = this.#readers.get(reader);
    if (holder === undefined) return;
    this.#readers.delete(reader);
    this.#options.budget.holders.delete(holder);
    this.#unions.clear();
    this.refill.stop();
    if (this.#readers.size === 0) this.#close();
    else this.#shrink();
  }

  #shrink(): void {
    for (const object of this.#objects()) {
      const fields = this.#union((one) => one.levelOf(object));
      if (!maskIncludes(fields, fieldsKeptOf(object))) this.#swap(object, trimForCache(object, fields));
    }
    // A list in progress still holds fields that only the departed reader needed, so restart it.
    if (this.#arriving.size > 0 && !this.#isAheadOfReaders) this.#openWatch();
    else this.refill.start();
  }

  /** The store may have changes that readers have not seen. Replacing the watch now would lose those changes. */
  get #isAheadOfReaders(): boolean {
    return this.#previousStore === undefined && (this.#isNotifying || this.#watch?.informer.isNotifying === true);
  }

  /** A reader needs more than the watch asks for, and the watch can be replaced now. */
  get #mustWiden(): boolean {
    return this.#isMetadataOnly && !this.#needsOnlyMetadata && !this.#isAheadOfReaders;
  }

  get #needsOnlyMetadata(): boolean {
    return [...this.#readers.keys()].every(({ options }) => isMetadataOnly(options.fields));
  }

  get #store(): Store<KubeObject> | undefined {
    return this.#previousStore ?? this.#watch?.informer.store;
  }

  #objects(): LiveObject[] {
    return (this.#store?.list() ?? []) as LiveObject[];
  }

  #openWatch(): void {
    const { cluster, source } = this.#options;
    const previousStore = new Store<KubeObject>();
    for (const object of this.#objects()) previousStore.put(object);
    this.#previousStore = previousStore;
    this.#closeWatch();
    const id = this.#watchId;
    this.#isMetadataOnly = this.#needsOnlyMetadata;
    const trim = {
      key: `pipeline source ${id}`,
      apply: (object: KubeObject) => (id === this.#watchId ? this.#arrived(object as LiveObject) : undefined),
    };
    const watch = cluster.watch(
      { ...source, metadataOnly: this.#isMetadataOnly, trim },
      {
        onChange: (change) => this.#previousStore === undefined && this.#changed(change as Change<LiveObject>),
        onState: () => this.#watchChanged(),
      },
    );
    // An in-memory cluster lists synchronously, which may have exhausted the budget and closed this watch.
    if (id === this.#watchId) this.#watch = watch;
    else watch.release();
    this.#watchChanged();
  }

  #closeWatch(): void {
    this.#watchId = ++watchCount;
    this.refill.stop();
    this.#watch?.release();
    this.#watch = undefined;
    this.#forgetArriving();
  }

  #close(): void {
    this.#closeWatch();
    this.#previousStore = undefined;
    this.#charge(-this.#bytes);
    this.#options.onClosed();
  }

  #watchChanged(): void {
    const { informer } = this.#watch ?? {};
    const previousStore = this.#previousStore;
    if (previousStore !== undefined && informer?.synced && !informer.isNotifying) {
      const objects = informer.store.list();
      const changes = previousStore.replace(new Map(objects.map((object) => [keyOf(object.metadata), object])), false);
      this.#previousStore = undefined;
      for (const change of changes) this.#notify(change as Change<LiveObject>);
      this.#arriving.clear();
      this.#charge(objects.reduce((sum, object) => sum + bytesOf(object as LiveObject), 0) - this.#bytes);
      for (const reader of this.#readers.keys()) for (const key of reader.missing) reader.review(key, this.get(key));
      this.refill.start();
    } else if (informer?.problem !== undefined) this.#forgetArriving();
    if (this.#mustWiden) this.#openWatch();
    else this.#notifyState();
  }

  #arrived(object: LiveObject): LiveObject | undefined {
    const key = keyOf(object.metadata);
    this.#setArriving(key, undefined);
    const kept = this.#admit(key, object);
    // The informer discards an unchanged copy, so do not count one.
    if (kept !== undefined && !isCopyOf(kept, this.get(key))) this.#setArriving(key, kept);
    return kept;
  }

  #changed(change: Change<LiveObject>): void {
    const { type, object } = change;
    const [before, after] =
      type === "deleted" ? [object, undefined] : [type === "modified" ? change.previous : undefined, object];
    const key = keyOf(object.metadata);
    this.#setArriving(key, undefined);
    this.#charge(bytesOf(after) - bytesOf(before));
    this.#isNotifying = true;
    try {
      this.#notify(change);
    } finally {
      this.#isNotifying = false;
    }
    if (this.#isMissing(key)) this.refill.start();
  }

  #refilled(object: LiveObject): void {
    const key = keyOf(object.metadata);
    const kept = this.#isMissing(key) ? this.#admit(key, object) : undefined;
    const previous = this.get(key);
    if (kept === undefined || previous === undefined || !this.#isMissing(key) || !isSameVersion(previous, kept)) return;
    this.#swap(previous, kept);
    this.#notify({ type: "modified", previous, object: kept });
  }

  #isMissing(key: string): boolean {
    for (const { missing } of this.#readers.keys()) if (missing.has(key)) return true;
    return false;
  }

  /** Trims an object and makes room for it. Returns `undefined` if an eviction closed the watch. */
  #admit(key: string, object: LiveObject): LiveObject | undefined {
    const { budget } = this.#options;
    for (const id = this.#watchId; id === this.#watchId; ) {
      const previous = this.get(key);
      const kept = trimForCache(object, this.#fieldsFor(key, object), previous);
      this.#admitting = kept;
      const hasEvicted = budget.evictFor(bytesOf(kept) - bytesOf(previous));
      this.#admitting = undefined;
      if (!hasEvicted) return kept;
    }
    return undefined;
  }

  #fieldsFor(key: string, object: LiveObject): FieldMask {
    if (this.#bytes < Math.min(maxSpareBytes, maxSpareShare * this.#options.budget.maxBytes))
      return this.#union(() => "spare");
    const [most, least] = [this.#union(() => "used"), this.#union((one) => one.levelNeeded(key))];
    return most === least || bytesOf(applyMask(object, most)) <= smallObjectBytes ? most : least;
  }

  #union(levelFor: (reader: SourceReader) => Level | undefined): FieldMask {
    const readers = [...this.#readers.keys()];
    const levels = readers.map(levelFor);
    const id = levels.join();
    const fields = this.#unions.get(id) ?? unionMasks(readers.map((reader, at) => reader.fieldsAt(levels[at])));
    this.#unions.set(id, fields);
    return fields;
  }

  /** What the cache would take if it had only this reader. */
  #bytesFor(reader: SourceReader): number {
    if (this.#readers.size === 1) return this.#bytes + bytesOf(this.#admitting);
    return [...this.#objects(), ...this.#arriving.values(), ...(this.#admitting ? [this.#admitting] : [])].reduce(
      (sum, object) => sum + bytesOf(applyMask(object, reader.fieldsAt(reader.levelOf(object)))),
      0,
    );
  }

  /** Replaces an object by another copy of the same version. */
  #swap(previous: LiveObject, object: LiveObject): void {
    this.#store?.remove(previous);
    this.#store?.put(object);
    this.#charge(bytesOf(object) - bytesOf(previous));
  }

  #setArriving(key: string, object: LiveObject | undefined): void {
    this.#charge(bytesOf(object) - bytesOf(this.#arriving.get(key)));
    if (object === undefined) this.#arriving.delete(key);
    else this.#arriving.set(key, object);
  }

  #forgetArriving(): void {
    for (const key of this.#arriving.keys()) this.#setArriving(key, undefined);
  }

  #charge(bytes: number): void {
    this.#bytes += bytes;
    this.#options.budget.usedBytes += bytes;
  }

  #notify(change: Change<LiveObject>): void {
    for (const reader of this.#readers.keys()) reader.notify(change);
  }

  #notifyState(): void {
    for (const { options } of this.#readers.keys()) options.onState();
  }
}

function isSameVersion({ metadata: left }: LiveObject, { metadata: right }: LiveObject): boolean {
  return left.uid === right.uid && left.resourceVersion === right.resourceVersion;
}

/** `trimForCache` shares each field that has not changed. */
function isCopyOf(object: LiveObject, stored: LiveObject | undefined): boolean {
  return stored !== undefined && Object.keys(object).every((field) => object[field] === stored[field]);
}

/** One cache for each account and source. A cache closes when its last reader leaves. */
export class SourceCaches {
  readonly #budget: SharedBudget;
  readonly #clock: Clock;
  readonly #open = new Map<string, SourceCache>();

  constructor(budget: SharedBudget, clock: Clock) {
    this.#budget = budget;
    this.#clock = clock;
  }

  of(cluster: Cluster, source: Source): SourceCache {
    const key = sourceKey({ ...source, as: cluster.user });
    const onClosed = (): void => void this.#open.delete(key);
    const cache =
      this.#open.get(key) ?? new SourceCache({ cluster, source, budget: this.#budget, clock: this.#clock, onClosed });
    this.#open.set(key, cache);
    return cache;
  }
}
