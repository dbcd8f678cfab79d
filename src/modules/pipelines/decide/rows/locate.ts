import { isDnsLabel, isObjectName } from "../../../../formats/names.ts";
import type { ObjectRef, Resource } from "../../../../kube/objects/object.ts";
import type { Scope } from "../../../../runtime/controller/cache.ts";

/** The key and reference of the native object that a row names, or a message if it may not be written. */
export function locate(
  { namespace, name }: ObjectRef,
  resource: Resource,
  scope: Scope,
): { key: string; ref: ObjectRef } | string {
  if (!isObjectName(name)) return "metadata.name cannot name an object";
  if (!resource.namespaced) return { key: name, ref: { name } };
  if (namespace === undefined) return `metadata.namespace is missing, and ${resource.kind} is namespaced`;
  if (!isDnsLabel(namespace)) return "metadata.namespace is not a namespace name";
  if (scope !== "all" && !scope.includes(namespace)) return "its namespace is not among those that Keelson watches";
  return { key: `${namespace}/${name}`, ref: { namespace, name } };
}
