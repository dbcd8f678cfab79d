/** The API calls that controllers make, as one user. Previews use `MemoryCluster` or `DryRunCluster` instead. */

import type { JsonObject } from "../../../formats/json.ts";
import { builtInSchema } from "../../../formats/patch/built-in.ts";
import type { KindSchema } from "../../../formats/patch/schema.ts";
import type { Informer, Listener, Source } from "../../../kube/cache/informer.ts";
import type { Client } from "../../../kube/client/client.ts";
import type { FoundResource } from "../../../kube/client/discovery.ts";
import type { Kind, KubeObject, ObjectRef } from "../../../kube/objects/object.ts";
import { missingRules, type RbacRule } from "../../../kube/rbac/access-review.ts";
import { type RecordStore, SecretRecordStore } from "../../../runtime/target-writes/revert-records.ts";
import type { Schemas } from "../../../runtime/target-writes/schemas.ts";
import type { LiveObject } from "../api/objects.ts";
import { ownerKeyPrefix } from "../api/ownership-annotation.ts";

export const fieldManager = "keelson-pipelines";

export interface Watch {
  readonly informer: Pick<Informer<KubeObject>, "synced" | "isNotifying" | "problem" | "store" | "hasReached">;
  release(): void;
}

export interface PatchOptions {
  readonly subresource?: "status";
  readonly dryRun?: boolean;
}

export interface Cluster {
  /** The user's name, for messages. */
  readonly user: string;
  search(group: string, version: string | undefined, kind: string): Promise<FoundResource>;
  watch(source: Source, listener: Listener<KubeObject>): Watch;
  /** Passes each object on as it arrives, in the form that a watch of `source` would give. */
  list(source: Source, onObject: (object: LiveObject) => void, signal: AbortSignal): Promise<void>;
  get(resource: FoundResource, ref: ObjectRef): Promise<LiveObject | undefined>;
  create(resource: FoundResource, object: LiveObject, options?: { readonly dryRun: boolean }): Promise<LiveObject>;
  /** A merge patch. It fails with 409 if `object` is out of date. */
  patch(resource: FoundResource, object: LiveObject, patch: JsonObject, options?: PatchOptions): Promise<LiveObject>;
  /** Fails with 409 if `object` is out of date. An object that is already gone is not an error. */
  delete(resource: FoundResource, object: LiveObject): Promise<void>;
  /** Checks only the UID, not the version, because other controllers write to a new object at once. */
  annotate(
    resource: FoundResource,
    object: LiveObject,
    annotations: Readonly<Record<string, string>>,
  ): Promise<LiveObject>;
  missingRules(rules: readonly RbacRule[], namespace: string | undefined): Promise<RbacRule[]>;
  /** How the kind's lists merge; `undefined` if that is not published. */
  schema(kind: Kind): Promise<KindSchema | undefined>;
  /** The revert records of one controller. Keelson accesses them as itself, so the user needs no RBAC rule for them. */
  records(operator: string, ownerKey: string): RecordStore;
}

export interface Connection {
  readonly client: Client;
  readonly informers: { subscribe(source: Source, listener: Listener<KubeObject>): Watch };
  readonly schemas: Pick<Schemas, "of">;
  /** The namespace of the revert records. A command leaves it out, and searches all namespaces. */
  readonly namespace: string | undefined;
}

/** Impersonates the user `as`, if one is given. */
export function liveCluster(
  { client: shared, informers, schemas, namespace }: Connection,
  as: string | undefined,
): Cluster {
  const client = shared.with({ as, fieldManager });
  return {
    user: as ?? "Keelson",
    search: (...args) => client.discovery.search(...args),
    watch: (source, listener) => informers.subscribe({ ...source, as }, listener),
    list: async (source, onObject, signal) => {
      const keep = (object: KubeObject): undefined => {
        const { managedFields: _, ...metadata } = object.metadata;
        onObject((source.managedFields ? object : { ...object, metadata }) as LiveObject);
      };
      await client.with({ signal }).list(source, source, { keep });
    },
    get: async (resource, ref) => (await client.get(resource, ref)) as LiveObject | undefined,
    create: async (resource, object, options) => (await client.create(resource, object, options)) as LiveObject,
    patch: async (resource, { metadata }, patch, options) => {
      const guarded = {
        ...patch,
        metadata: { ...(patch.metadata as JsonObject), resourceVersion: metadata.resourceVersion },
      };
      return (await client.patch(resource, metadata, "merge", guarded, options)) as LiveObject;
    },
    delete: async (resource, { metadata }) => {
      const preconditions = { uid: metadata.uid, resourceVersion: metadata.resourceVersion };
      await client.delete(resource, metadata, { preconditions, propagationPolicy: "Background" });
    },
    annotate: async (resource, { metadata }, annotations) =>
      (await client.patch(resource, metadata, "merge", { metadata: { uid: metadata.uid, annotations } })) as LiveObject,
    missingRules: (rules, where) => missingRules(client, rules, where),
    schema: async (kind) => builtInSchema(kind) ?? schemas.of(kind),
    records: (operator, ownerKey) =>
      new SecretRecordStore(shared, namespace, {
        id: ownerKey.slice(ownerKeyPrefix.length),
        annotations: { "keelson.dev/operator-name": operator },
      }),
  };
}
