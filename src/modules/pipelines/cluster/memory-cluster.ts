/** Objects in memory, for commands that have no cluster. Nothing is validated or defaulted. */

import { isJsonObject, type JsonObject, sameJson } from "../../../formats/json.ts";
import { builtInSchema } from "../../../formats/patch/built-in.ts";
import { applyMergePatch } from "../../../formats/patch/merge-patch.ts";
import { type KindSchema, schemaFromCrd, schemalessCustomKind } from "../../../formats/patch/schema.ts";
import { matchesSelector } from "../../../formats/selector.ts";
import type { Listener, Source } from "../../../kube/cache/informer.ts";
import { Store } from "../../../kube/cache/store.ts";
import type { FoundResource } from "../../../kube/client/discovery.ts";
import { ApiError } from "../../../kube/errors.ts";
import { groupKind, guessResource, type KnownKinds } from "../../../kube/objects/known-kinds.ts";
import { type Kind, type KubeObject, keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { RbacRule } from "../../../kube/rbac/access-review.ts";
import type { RecordHeader, RecordStore } from "../../../runtime/target-writes/revert-records.ts";
import type { LiveObject } from "../api/objects.ts";
import type { Cluster, PatchOptions, Watch } from "./cluster.ts";

interface Watcher {
  readonly source: Source;
  readonly listener: Listener<KubeObject>;
  readonly store: Store<KubeObject>;
}

export class MemoryCluster implements Cluster {
  readonly user = "the test";
  /** Counts writes by controllers, except those that change only the ownership label and annotation. */
  writes = 0;
  readonly #kinds: KnownKinds;
  /** By group and kind, since there is only one version of anything here. */
  readonly #objects = new Map<string, Map<string, LiveObject>>();
  readonly #watchers = new Set<Watcher>();
  readonly #contentOf: (object: LiveObject) => JsonObject;
  /** By owner key, then by object UID. */
  readonly #records = new Map<string, Map<string, { head: RecordHeader; content: object }>>();
  #version = 0;

  constructor(kinds: KnownKinds, contentOf: (object: LiveObject) => JsonObject) {
    this.#kinds = kinds;
    this.#contentOf = contentOf;
  }

  /** A kind that neither Kubernetes nor a given CRD has is taken to be namespaced. */
  async search(group: string, version: string | undefined, kind: string): Promise<FoundResource> {
    const apiVersion = [group, version ?? "v1"].filter(Boolean).join("/");
    const known = this.#kinds.search(group, version ?? "v1", kind) ?? guessResource({ apiVersion, kind }, true);
    return { ...known, hasStatus: true };
  }

  all(kind: Kind): LiveObject[] {
    return [...this.#of(kind).values()];
  }

  watch(source: Source, listener: Listener<KubeObject>, store = new Store<KubeObject>()): Watch {
    const watcher = { source, listener, store };
    this.#watchers.add(watcher);
    for (const object of this.all(source)) notify(watcher, object, true);
    const informer = { synced: true, isNotifying: false, problem: undefined, store, hasReached: (): boolean => true };
    return { informer, release: () => this.#watchers.delete(watcher) };
  }

  async list(source: Source, onObject: (object: LiveObject) => void): Promise<void> {
    for (const object of this.all(source)) if (selects(source, object)) onObject(object);
  }

  async get(kind: Kind, ref: ObjectRef): Promise<LiveObject | undefined> {
    return this.#of(kind).get(keyOf(ref));
  }

  async create(kind: Kind, object: LiveObject): Promise<LiveObject> {
    if (this.#of(kind).has(keyOf(object.metadata))) throw new ApiError("create", 409, "it exists");
    this.writes += 1;
    return this.put(object);
  }

  async patch(_: Kind, object: LiveObject, patch: JsonObject, options?: PatchOptions): Promise<LiveObject> {
    const next = applyMergePatch(this.#current(object), patch) as LiveObject;
    if (options?.dryRun) return next;
    if (!sameJson(this.#contentOf(object), this.#contentOf(next))) this.writes += 1;
    return this.put(next);
  }

  async delete(_: Kind, object: LiveObject): Promise<void> {
    this.writes += 1;
    this.remove(this.#current(object));
  }

  annotate(kind: Kind, object: LiveObject, annotations: JsonObject): Promise<LiveObject> {
    return this.patch(kind, object, { metadata: { annotations } });
  }

  async missingRules(): Promise<RbacRule[]> {
    return [];
  }

  async schema(kind: Kind): Promise<KindSchema> {
    const crd = this.#kinds.crdOf(kind);
    const schema = crd ? schemaFromCrd(crd, kind.apiVersion.split("/").at(-1) ?? "") : builtInSchema(kind);
    return schema ?? schemalessCustomKind();
  }

  records(_: string, ownerKey: string): RecordStore {
    const records = this.#records.get(ownerKey) ?? new Map();
    this.#records.set(ownerKey, records);
    return {
      headers: async () => [...records.values()].map(({ head }) => head),
      load: async ({ uid }) => records.get(uid)?.content,
      save: async (head, content) => void records.set(head.uid, { head, content }),
      remove: async ({ uid }) => void records.delete(uid),
    };
  }

  /** Stores it as a server would, with a UID, a version and a generation. */
  put(object: LiveObject): LiveObject {
    const before = this.#of(object).get(keyOf(object.metadata));
    const { uid = `uid-${this.#version + 1}`, generation = 0, resourceVersion } = before?.metadata ?? {};
    const specOf = (one: LiveObject | undefined): unknown => one && { ...one, metadata: null, status: null };
    const metadata = {
      ...object.metadata,
      uid,
      resourceVersion,
      generation: sameJson(specOf(before), specOf(object)) ? generation : generation + 1,
    };
    if (before !== undefined && sameJson(before, { ...object, metadata })) return before;
    this.#version += 1;
    return this.store({
      ...object,
      metadata: { ...metadata, resourceVersion: String(this.#version) },
    } as unknown as LiveObject);
  }

  /** Stores it as it is. */
  store(object: LiveObject): LiveObject {
    this.#of(object).set(keyOf(object.metadata), object);
    for (const watcher of [...this.#watchers])
      if (groupKind(watcher.source) === groupKind(object)) notify(watcher, object, false);
    return object;
  }

  remove(object: LiveObject): void {
    this.#of(object).delete(keyOf(object.metadata));
    for (const { source, listener, store } of [...this.#watchers]) {
      if (groupKind(source) === groupKind(object))
        for (const change of store.remove(object)) listener.onChange?.(change);
    }
  }

  #current(object: LiveObject): LiveObject {
    const current = this.#of(object).get(keyOf(object.metadata));
    if (current?.metadata.resourceVersion !== object.metadata.resourceVersion)
      throw new ApiError("write", 409, "it has changed");
    return current;
  }

  #of(kind: Kind): Map<string, LiveObject> {
    const objects = this.#objects.get(groupKind(kind)) ?? new Map<string, LiveObject>();
    this.#objects.set(groupKind(kind), objects);
    return objects;
  }
}

function selects(source: Source, { metadata: { namespace, name, labels } }: LiveObject): boolean {
  return (
    (source.namespace ?? namespace) === namespace &&
    (source.name ?? name) === name &&
    matchesSelector(source.labelSelector ?? {}, isJsonObject(labels) ? labels : {})
  );
}

/** Puts the object into a watcher's store, or takes it out if the watch no longer selects it. */
export function notify({ source, listener, store }: Watcher, object: LiveObject, initial: boolean): void {
  const { apiVersion, kind, metadata } = object;
  const sent = source.metadataOnly ? { apiVersion, kind, metadata } : object;
  const kept = selects(source, object) ? (source.trim ? source.trim.apply(sent) : sent) : undefined;
  for (const change of kept === undefined ? store.remove(object) : store.put(kept))
    listener.onChange?.(change.type === "added" ? { ...change, initial } : change);
}
