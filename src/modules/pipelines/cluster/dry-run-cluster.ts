/** Reads a live cluster once, sends each write as a dry run, and keeps the results in memory. */
import { hashText } from "../../../formats/hash.ts";
import { type JsonObject, parseJson, sameJson, stringifyJson } from "../../../formats/json.ts";
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import { applyMergePatch } from "../../../formats/patch/merge-patch.ts";
import type { Listener, Source } from "../../../kube/cache/informer.ts";
import { Store } from "../../../kube/cache/store.ts";
import type { Client } from "../../../kube/client/client.ts";
import type { FoundResource } from "../../../kube/client/discovery.ts";
import { hasCode, UnavailableError } from "../../../kube/errors.ts";
import { groupKind, KnownKinds } from "../../../kube/objects/known-kinds.ts";
import { type Kind, type KubeObject, keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { RecordStore } from "../../../runtime/target-writes/revert-records.ts";
import { Schemas } from "../../../runtime/target-writes/schemas.ts";
import type { LiveObject } from "../api/objects.ts";
import { withoutOwnership } from "../decide/fields/ownership-metadata.ts";
import { type Cluster, fieldManager, liveCluster, type PatchOptions, type Watch } from "./cluster.ts";
import { MemoryCluster } from "./memory-cluster.ts";

/** One object as the cluster has it, and as the controllers would leave it. */
export interface Effect {
  readonly before: LiveObject | undefined;
  readonly after: LiveObject | undefined;
  readonly isRecreated: boolean;
}

interface TrackedObject {
  readonly kind: Kind;
  readonly ref: ObjectRef;
  readonly live: LiveObject | undefined;
  /** The object was created in this preview, so the server does not have it. */
  isNew?: boolean;
  isWritten?: boolean;
}

export class DryRunCluster {
  readonly #client: Client;
  readonly #schemas: Schemas;
  readonly #memory = new MemoryCluster(new KnownKinds([]), (object) => object);
  readonly #known = new Map<string, TrackedObject>();
  readonly #reads = new Set<Promise<unknown>>();
  #version = 0;

  constructor(client: Client) {
    this.#client = client;
    this.#schemas = new Schemas(client);
  }

  /** Waits for the reads in flight. Resolves to whether there were any. */
  async finishReads(): Promise<boolean> {
    return (await Promise.allSettled(this.#reads)).length > 0;
  }

  /** Every object that has been read from the server. */
  objects(): LiveObject[] {
    return [...this.#known.values()].flatMap(({ live }) => live ?? []);
  }

  async effects(): Promise<Effect[]> {
    const written = [...this.#known].filter(([, { isWritten }]) => isWritten).sort(([a], [b]) => (a < b ? -1 : 1));
    return Promise.all(
      written.map(async ([, { kind, ref, live, isNew }]) => {
        const after = await this.#memory.get(kind, ref);
        return { before: live, after, isRecreated: live !== undefined && after !== undefined && isNew === true };
      }),
    );
  }

  as(user: string | undefined): Cluster {
    const client = this.#client.with({ as: user, fieldManager });
    const informers = {
      subscribe: (source: Source, listener: Listener<KubeObject>) => this.#watch(client, source, listener),
    };
    const live = liveCluster({ client: this.#client, informers, schemas: this.#schemas, namespace: undefined }, user);
    return {
      ...live,
      user: user ?? "you",
      search: (...args) => this.#track(live.search(...args)),
      missingRules: (...args) => this.#track(live.missingRules(...args)),
      get: async (resource, ref) => {
        this.#remember(resource, ref, await live.get(resource, ref));
        return this.#memory.get(resource, ref);
      },
      create: (resource, object, options) =>
        options?.dryRun ? live.create(resource, object, options) : this.#create(live, resource, object),
      patch: (...args) => this.#patch(client, ...args),
      annotate: (resource, object, annotations) => this.#patch(client, resource, object, { metadata: { annotations } }),
      delete: async (resource, object) => {
        const known = this.#remember(resource, object.metadata, undefined);
        if (!known.isNew) await client.delete(resource, object.metadata, { dryRun: true });
        known.isWritten = true;
        this.#memory.remove(object);
      },
      records: (...args) => inMemoryOver(live.records(...args), this.#memory.records(...args)),
    };
  }

  #watch(client: Client, source: Source, listener: Listener<KubeObject>): Watch {
    // This watch only waits for an object to appear. In a preview, only our own controllers can create one.
    if (source.metadataOnly) return this.#memory.watch(source, listener);
    const informer = {
      synced: false,
      isNotifying: false,
      problem: undefined as UnavailableError | undefined,
      store: new Store<KubeObject>(),
      hasReached: (): boolean => true,
    };
    let release: (() => void) | undefined = () => undefined;
    const listed = client.list(source, source).then(
      (objects) => {
        for (const object of objects) this.#remember(source, object.metadata, object as LiveObject);
        if (release !== undefined) ({ release } = this.#memory.watch(source, listener, informer.store));
        informer.synced = true;
      },
      (cause: unknown) => {
        informer.problem = new UnavailableError(hasCode(cause, 403) ? "Forbidden" : "ApiUnavailable", "", { cause });
      },
    );
    void this.#track(listed.then(() => release && listener.onState?.()));
    return {
      informer,
      release: () => {
        release?.();
        release = undefined;
      },
    };
  }

  async #create(live: Cluster, resource: FoundResource, object: LiveObject): Promise<LiveObject> {
    const known = this.#remember(resource, object.metadata, undefined);
    const { namespace = "", name } = object.metadata;
    const isInNewNamespace = this.#known.get(idOf({ apiVersion: "v1", kind: "Namespace" }, { name: namespace }))?.isNew;
    // If the object is being recreated, the server still has it. So do the dry run under another name.
    const temporaryName = known.live === undefined ? name : `p${hashText(name, 16)}`;
    const renamed = { ...object, metadata: { ...object.metadata, name: temporaryName } } as LiveObject;
    const created = await live.create(resource, renamed, { dryRun: true }).then(
      (reply) => parseJson(stringifyJson(reply).replaceAll(temporaryName, name)) as LiveObject,
      (error: unknown) => {
        if (!(hasCode(error, 404) && isInNewNamespace)) throw error;
        return { ...object, metadata: { ...object.metadata, uid: `new-${this.#version}` } } as LiveObject;
      },
    );
    known.isNew = true;
    return this.#store(known, created);
  }

  async #patch(
    client: Client,
    resource: FoundResource,
    object: LiveObject,
    patch: JsonObject,
    { subresource, dryRun }: PatchOptions = {},
  ): Promise<LiveObject> {
    const known = this.#remember(resource, object.metadata, undefined);
    const next = applyMergePatch(object, patch) as LiveObject;
    if (dryRun) return next;
    if (known.isNew || known.live === undefined) return this.#store(known, next);
    // The server still has the object as first read, so each dry run must include the earlier writes.
    const body = mergePatchBetween(comparable(known.live), comparable(next));
    const options = { subresource, dryRun: true };
    const reply = (await client.patch(resource, object.metadata, "merge", body, options)) as LiveObject;
    if (sameJson(withoutOwnership(comparable(object)), withoutOwnership(comparable(next))))
      return this.#store(known, next);
    if (subresource !== undefined) return this.#store(known, withStatusOf(reply, next));
    return this.#store(known, resource.hasStatus ? withStatusOf(next, reply) : reply);
  }

  #store(known: TrackedObject, object: LiveObject): LiveObject {
    this.#version += 1;
    known.isWritten = true;
    const metadata = { ...object.metadata, resourceVersion: `new-${this.#version}` };
    return this.#memory.store({ ...object, metadata } as LiveObject);
  }

  /** Keeps the first copy that was read of an object, so that all controllers see the same cluster. */
  #remember({ apiVersion, kind }: Kind, ref: ObjectRef, live: LiveObject | undefined): TrackedObject {
    const id = idOf({ apiVersion, kind }, ref);
    const known = this.#known.get(id) ?? { kind: { apiVersion, kind }, ref, live };
    if (!this.#known.has(id) && live !== undefined) this.#memory.store(live);
    this.#known.set(id, known);
    return known;
  }

  #track<T>(read: Promise<T>): Promise<T> {
    const tracked = read.finally(() => this.#reads.delete(tracked));
    this.#reads.add(tracked);
    return tracked;
  }
}

function withStatusOf({ status }: LiveObject, object: LiveObject): LiveObject {
  return { ...object, status } as unknown as LiveObject;
}

function idOf(kind: Kind, ref: ObjectRef): string {
  return `${groupKind(kind)} ${keyOf(ref)}`;
}

/** Without `resourceVersion`, `generation` and `managedFields`. */
export function comparable(object: LiveObject): JsonObject {
  const { resourceVersion: _, generation: __, managedFields: ___, ...metadata } = object.metadata;
  return { ...object, metadata: metadata as unknown as JsonObject };
}

function inMemoryOver(live: RecordStore, memory: RecordStore): RecordStore {
  return { ...memory, load: async (...args) => (await memory.load(...args)) ?? live.load(...args) };
}
