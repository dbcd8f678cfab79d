import type { Labels } from "../../formats/selector.ts";

export interface OwnerReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  readonly controller?: boolean;
  readonly blockOwnerDeletion?: boolean;
}

export interface ObjectMeta {
  readonly name: string;
  readonly namespace?: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly generation?: number;
  readonly creationTimestamp: string;
  readonly deletionTimestamp?: string;
  readonly deletionGracePeriodSeconds?: number;
  readonly labels?: Labels;
  readonly annotations?: Labels;
  readonly ownerReferences?: readonly OwnerReference[];
  readonly finalizers?: readonly string[];
  readonly managedFields?: readonly unknown[];
}

/** An object as the API server returned it: plain JSON, shared between readers, never to be changed. */
export interface KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: ObjectMeta;
}

/** An object to be written, which lacks the fields that the server sets. */
export type Manifest<T extends KubeObject> = Omit<T, keyof KubeObject> & {
  readonly apiVersion?: string;
  readonly kind?: string;
  readonly metadata: Partial<ObjectMeta> & { readonly name: string };
};

export interface ObjectRef {
  readonly name: string;
  readonly namespace?: string;
}

/** A kind by the names a manifest gives it. Discovery finds the rest. */
export interface Kind<T extends KubeObject = KubeObject> {
  readonly apiVersion: string;
  readonly kind: string;
  /** Never set: it carries the type of the kind's objects. */
  readonly objectType?: T;
}

/** A kind with its plural and scope, which make its URL. */
export interface Resource<T extends KubeObject = KubeObject> extends Kind<T> {
  readonly plural: string;
  readonly namespaced: boolean;
}

export function groupOf({ apiVersion }: { readonly apiVersion: string }): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** `namespace/name`, or `name` for a cluster-scoped object. */
export function keyOf({ namespace, name }: ObjectRef): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function refOf(key: string): ObjectRef {
  const slash = key.indexOf("/");
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

export function controllerOf(object: KubeObject): OwnerReference | undefined {
  return object.metadata.ownerReferences?.find((owner) => owner.controller);
}

/** Leaves out `blockOwnerDeletion`, which some clusters allow only to those who may update the owner's finalizers. */
export function controlledBy({ apiVersion, kind, metadata }: KubeObject): OwnerReference {
  return { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true };
}

/** Items of built-in lists have no kind, and metadata-only objects have the wrong one. Changes `object`. */
export function withKind<T extends object>({ apiVersion, kind }: Kind, object: T): T {
  const named = object as { apiVersion?: string; kind?: string };
  named.apiVersion = apiVersion;
  named.kind = kind;
  return object;
}
