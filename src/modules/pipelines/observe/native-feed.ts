import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import type { FoundResource } from "../../../kube/discovery.ts";
import { type KubeObject, keyOf, type ObjectRef, refOf } from "../../../kube/objects.ts";
import { isSecret } from "../../../kube/secrets.ts";
import type { Change } from "../../../kube/store.ts";
import { recordLabel } from "../../../runtime/targets/records.ts";
import { isCreatedBy, withoutMarks } from "../api/ownership.ts";
import type { SourceWiring } from "../api/wiring.ts";
import type { Cluster, Stored, Watch } from "../cluster.ts";
import { digestKeyLabel } from "../digest-key.ts";
import { type Trouble, watchTrouble } from "../status/trouble.ts";
import type { Feed, SourceObject } from "./feed.ts";

export interface NativeFeedOptions {
  readonly wiring: SourceWiring;
  readonly resource: FoundResource;
  readonly cluster: Cluster;
  /** One watch for each. */
  readonly namespaces: readonly (string | undefined)[];
  readonly managedFields: boolean;
  /** Of its controller, whose own creations are no source. */
  readonly markKey: string;
  readonly decodesSecrets: boolean;
  /** Keep each object as the engine was given it. */
  readonly remembers: boolean;
  /** `counts` is false for an update that the predicate has filtered out. */
  readonly onChange: (change: Change<KubeObject>, counts: boolean) => void;
  readonly onState: () => void;
}

export class NativeFeed implements Feed {
  readonly resource: FoundResource;
  readonly given = new Map<string, JsonObject>();
  readonly #options: NativeFeedOptions;
  /** The cache may have moved on since a row was made from one of these. */
  readonly #secrets = new Map<string, SourceObject>();
  readonly #watches = new Map<string | undefined, Watch>();
  /** For each key, whether the engine may already have an object under it. */
  #changed = new Map<string, boolean>();
  #inBatch: ReadonlyMap<string, boolean> = new Map();

  constructor(options: NativeFeedOptions) {
    const { wiring, resource, cluster, namespaces, managedFields, onState } = options;
    this.resource = resource;
    this.#options = options;
    for (const namespace of namespaces) {
      const source = {
        apiVersion: resource.apiVersion,
        kind: resource.kind,
        namespace,
        labelSelector: wiring.labelSelector,
        managedFields,
      };
      this.#watches.set(namespace, cluster.watch(source, { onChange: (change) => this.#heard(change), onState }));
    }
  }

  get trouble(): Trouble | undefined {
    if (this.#watches.size === 0) {
      const { field, namespace } = this.#options.wiring;
      return { is: "stopped", message: `${field}: namespace ${namespace} is not among those that Keelson watches` };
    }
    for (const [namespace, { informer }] of this.#watches) {
      const trouble = watchTrouble(informer, this.#options.cluster.user, this.resource, namespace);
      if (trouble !== undefined) return { ...trouble, message: `${this.#options.wiring.field}: ${trouble.message}` };
    }
    return undefined;
  }

  get isUnserved(): boolean {
    return [...this.#watches.values()].some(({ informer }) => informer.problem?.reason === "KindNotFound");
  }

  get hasNews(): boolean {
    return this.#changed.size > 0;
  }

  /** The rows do not yet reflect this object as it is cached. */
  isPending(key: string): boolean {
    return this.#changed.has(key) || this.#inBatch.has(key);
  }

  endBatch(): void {
    this.#inBatch = new Map();
  }

  watchOf({ namespace }: ObjectRef): Watch | undefined {
    return this.#watches.get(namespace) ?? this.#watches.get(undefined);
  }

  *take(): Iterable<readonly [string, JsonObject | undefined]> {
    this.#inBatch = this.#changed;
    this.#changed = new Map();
    for (const key of this.#inBatch.keys()) {
      const ref = refOf(key);
      const object = this.watchOf(ref)?.informer.store.get(ref) as Stored | undefined;
      const row = object && this.#isSource(object) ? this.#asRow(object) : undefined;
      if (object && row && isSecret(this.resource)) this.#secrets.set(key, { stored: object, seen: row });
      else this.#secrets.delete(key);
      if (row === undefined) this.given.delete(key);
      else if (this.#options.remembers) this.given.set(key, row);
      yield [key, row];
    }
  }

  objectsBehind(key: string): SourceObject[] {
    const ref = refOf(key);
    const stored = this.watchOf(ref)?.informer.store.get(ref) as Stored | undefined;
    const found = this.#secrets.get(key) ?? (stored && { stored });
    return found === undefined ? [] : [found];
  }

  close(): void {
    for (const watch of this.#watches.values()) watch.release();
  }

  #heard(change: Change<KubeObject>): void {
    const { wiring, onChange } = this.#options;
    const key = keyOf(change.object.metadata);
    const counts =
      change.type !== "modified" ||
      (wiring.predicate?.(withoutMarks(change.previous as Stored), withoutMarks(change.object as Stored)) ?? true);
    // What comes and goes during a long pause must not pile up.
    if (change.type === "deleted" && this.#changed.get(key) === false && !this.#inBatch.has(key))
      this.#changed.delete(key);
    else if (counts && !this.#changed.has(key)) this.#changed.set(key, change.type !== "added");
    onChange(change, counts);
  }

  /** Copies would otherwise keep each other alive, and a revert record would be copied or patched like any Secret. */
  #isSource(object: Stored): boolean {
    const { labels = {} } = object.metadata;
    if (isSecret(this.resource) && (recordLabel in labels || digestKeyLabel in labels)) return false;
    return !isCreatedBy(object, this.#options.markKey);
  }

  #asRow(object: Stored): JsonObject {
    const row = withoutMarks(object);
    if (!isSecret(this.resource) || !this.#options.decodesSecrets || !isJsonObject(row.data)) return row;
    return {
      ...row,
      data: Object.fromEntries(Object.entries(row.data).map(([key, value]) => [key, decoded(String(value))])),
    };
  }
}

/** What is not base64, or not text, stays as it is. */
function decoded(value: string): string {
  const text = Buffer.from(value, "base64").toString();
  return Buffer.from(text).toString("base64") === value ? text : value;
}
