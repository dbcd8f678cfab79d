import { isJsonObject, type JsonObject } from "../../../../formats/json.ts";
import type { Change } from "../../../../kube/cache/store.ts";
import type { FoundResource } from "../../../../kube/client/discovery.ts";
import { isLater } from "../../../../kube/client/resource-versions.ts";
import { hasCode } from "../../../../kube/errors.ts";
import { type KubeObject, keyOf, type ObjectRef, refOf } from "../../../../kube/objects/object.ts";
import { isSecret } from "../../../../kube/objects/secrets.ts";
import { recordLabel } from "../../../../runtime/target-writes/revert-records.ts";
import { accessDeniedTo, type NotReadyReason } from "../../api/not-ready.ts";
import type { LiveObject, SourceObject } from "../../api/objects.ts";
import { isCreatedBy } from "../../api/ownership-annotation.ts";
import type { Cluster, Watch } from "../../cluster/cluster.ts";
import { digestKeyLabel } from "../../cluster/digest-key.ts";
import { withoutOwnership } from "../../decide/fields/ownership-metadata.ts";
import { applyMask } from "../../engine/engine.ts";
import type { SourceConfig } from "../../spec/parse.ts";
import type { SourceCache, SourceCaches } from "../cache/source-cache.ts";
import { type ReaderOptions, SourceReader } from "../cache/source-reader.ts";
import { watchNotReady } from "../watch-problem.ts";
import type { SourceInput } from "./source.ts";

export interface NativeSourceOptions extends Omit<ReaderOptions, "onChange" | "onFilled"> {
  readonly config: SourceConfig;
  readonly resource: FoundResource;
  readonly cluster: Cluster;
  readonly sourceCaches: SourceCaches;
  /** It opens one watch for each namespace. */
  readonly namespaces: readonly (string | undefined)[];
  readonly managedFields: boolean;
  /** Objects that this controller created are left out of its sources. */
  readonly ownerKey: string;
  readonly decodesSecrets: boolean;
  /** Whether to keep each object as the engine saw it, for `seen`. */
  readonly keepsSeenObjects: boolean;
  readonly readsViews: boolean;
  /** `counts` is false for an update that the predicate has filtered out. */
  readonly onChange: (change: Change<KubeObject>, counts: boolean) => void;
}

interface Subscription {
  readonly cache: SourceCache;
  readonly reader: SourceReader;
}

/** A Watcher source of a native kind, read from shared caches. */
export class NativeSource implements SourceInput {
  readonly resource: FoundResource;
  /** The last `take` had to skip an object, so rows computed now could be incomplete. */
  hasGap = false;
  readonly #givenToEngine = new Map<string, JsonObject>();
  readonly #options: NativeSourceOptions;
  /** Secrets as the engine saw them. The cache may have a newer version than the rows. */
  readonly #secrets = new Map<string, SourceObject>();
  /** By namespace. */
  readonly #subscriptions = new Map<string | undefined, Subscription>();
  /** For each key, whether the engine may already have an object under it. */
  #changed = new Map<string, boolean>();
  #inBatch = new Set<string>();
  #isClosed = false;

  constructor(options: NativeSourceOptions) {
    const { config, resource, cluster, namespaces, managedFields, sourceCaches, onState, onEvicted } = options;
    this.resource = resource;
    this.#options = options;
    const { apiVersion, kind } = resource;
    const { labelSelector } = config;
    for (const namespace of namespaces) {
      const cache = sourceCaches.of(cluster, { apiVersion, kind, namespace, labelSelector, managedFields });
      const reader = new SourceReader({
        ...options,
        onChange: (change) => this.#cacheChanged(change),
        onFilled: (key) => {
          this.#changed.set(key, true);
          onState();
        },
        onEvicted: (bytes) => {
          this.close();
          onEvicted(bytes);
        },
      });
      this.#subscriptions.set(namespace, { cache, reader });
      if (!this.#isClosed) cache.join(reader);
    }
  }

  get notReady(): NotReadyReason | undefined {
    if (this.#subscriptions.size === 0) {
      const { field, namespace } = this.#options.config;
      return { is: "stopped", message: `${field}: namespace ${namespace} is not among those that Keelson watches` };
    }
    for (const [namespace, subscription] of this.#subscriptions) {
      const notReady = this.#notReadyIn(namespace, subscription);
      if (notReady !== undefined) return { ...notReady, message: `${this.#options.config.field}: ${notReady.message}` };
    }
    return undefined;
  }

  get isKindGone(): boolean {
    return [...this.#subscriptions.values()].some(
      ({ cache }) => cache.watch?.informer.problem?.reason === "KindNotFound",
    );
  }

  get hasChanges(): boolean {
    return this.#changed.size > 0;
  }

  /** The rows do not yet reflect this object as it is cached. */
  isPending(key: string): boolean {
    return this.#changed.has(key) || this.#inBatch.has(key);
  }

  endBatch(): void {
    this.#inBatch = new Set();
  }

  /** Fetches these objects again, with every field that is read. The source is not ready until they arrive. */
  fill(keys: Iterable<string>): void {
    for (const key of keys) {
      const subscription = this.#subscriptionFor(refOf(key));
      subscription?.reader.missing.add(key);
      subscription?.reader.review(key, subscription.cache.get(key));
    }
    for (const { cache, reader } of this.#subscriptions.values()) if (reader.missing.size > 0) cache.refill.start();
  }

  /** An object as the engine saw it. An unused object can have been copied from only through a view. */
  seen(key: string): JsonObject | undefined {
    const { readsViews, isUsed } = this.#options;
    return readsViews || isUsed(key) ? this.#givenToEngine.get(key) : undefined;
  }

  /** Its objects may lack fields; see `fieldsKeptOf`. */
  watchOf(ref: ObjectRef): Watch | undefined {
    return this.#subscriptionFor(ref)?.cache.watch;
  }

  *take(): Iterable<readonly [string, JsonObject | undefined, boolean]> {
    const keys = [...this.#changed.keys()];
    for (const key of keys) this.#inBatch.add(key);
    this.#changed = new Map();
    this.hasGap = false;
    for (const key of keys) {
      const subscription = this.#subscriptionFor(refOf(key));
      // Skip it rather than report it as deleted. It is delivered again when its fields have been fetched.
      if (this.#isClosed || subscription === undefined || subscription.reader.missing.has(key)) {
        this.hasGap = true;
        continue;
      }
      const object = subscription.cache.get(key);
      const level = object && this.#isSource(object) ? subscription.reader.levelOf(object) : undefined;
      const fields = level && subscription.reader.fieldsAt(level);
      const row = object && fields && this.#asRow(applyMask(withoutOwnership(object), fields));
      const isStub = fields !== this.#options.fields.used;
      if (object && row && !isStub && isSecret(this.resource)) this.#secrets.set(key, { stored: object, seen: row });
      else this.#secrets.delete(key);
      if (row === undefined || isStub) this.#givenToEngine.delete(key);
      else if (this.#options.keepsSeenObjects) this.#givenToEngine.set(key, row);
      yield [key, row, isStub];
    }
  }

  originObjects(key: string): SourceObject[] {
    const stored = this.#subscriptionFor(refOf(key))?.cache.get(key);
    const found = this.#secrets.get(key) ?? (stored && { stored });
    return found === undefined ? [] : [found];
  }

  close(): void {
    this.#isClosed = true;
    for (const { cache, reader } of this.#subscriptions.values()) cache.leave(reader);
  }

  #subscriptionFor({ namespace }: ObjectRef): Subscription | undefined {
    return this.#subscriptions.get(namespace) ?? this.#subscriptions.get(undefined);
  }

  #notReadyIn(namespace: string | undefined, { cache, reader }: Subscription): NotReadyReason | undefined {
    const { cluster, resource } = this.#options;
    const notReady = cache.watch && watchNotReady(cache.watch.informer, cluster.user, resource, namespace);
    if (notReady !== undefined || reader.missing.size === 0) return notReady;
    const { error } = cache.refill;
    if (error === undefined) return { is: "syncing", message: `still reading ${resource.plural}` };
    if (!hasCode(error, 403)) return { is: "stopped", message: `cannot list ${resource.plural} just now` };
    return accessDeniedTo(cluster.user, resource, ["list"], namespace);
  }

  #cacheChanged(change: Change<LiveObject>): void {
    const { config, onChange } = this.#options;
    const key = keyOf(change.object.metadata);
    // Bypass the predicate if the kind has no resourceVersion, or a restore of etcd has lowered it.
    const counts =
      change.type !== "modified" ||
      config.predicate === undefined ||
      !isUpdate(change.previous, change.object) ||
      config.predicate(withoutOwnership(change.previous), withoutOwnership(change.object));
    // Drop an object that was added and deleted unseen, so that a long pause does not accumulate keys.
    if (change.type === "deleted" && this.#changed.get(key) === false && !this.#inBatch.has(key))
      this.#changed.delete(key);
    else if (counts && !this.#changed.has(key)) this.#changed.set(key, change.type !== "added");
    onChange(change, counts);
  }

  /** Excludes Keelson's own Secrets, and the controller's own objects: copies would keep each other alive. */
  #isSource(object: LiveObject): boolean {
    const { labels = {} } = object.metadata;
    if (isSecret(this.resource) && (recordLabel in labels || digestKeyLabel in labels)) return false;
    return !isCreatedBy(object, this.#options.ownerKey);
  }

  #asRow(row: JsonObject): JsonObject {
    if (!isSecret(this.resource) || !this.#options.decodesSecrets || !isJsonObject(row.data)) return row;
    const entries = Object.entries(row.data).map(([key, value]) => [key, decoded(String(value))]);
    return { ...row, data: Object.fromEntries(entries) };
  }
}

function isUpdate(
  { metadata: { resourceVersion: before } }: LiveObject,
  { metadata: { resourceVersion: after } }: LiveObject,
): boolean {
  return Boolean(after) && after !== before && !isLater(before, after);
}

/** Decodes base64. A value that is not base64 of valid UTF-8 is returned unchanged. */
function decoded(value: string): string {
  const text = Buffer.from(value, "base64").toString();
  return Buffer.from(text).toString("base64") === value ? text : value;
}
