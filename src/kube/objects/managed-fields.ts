/** Entries of `metadata.managedFields`. */
import { isJsonObject, type JsonObject } from "../../formats/json.ts";
import type { KubeObject } from "./object.ts";

export function managedFieldsOf({ metadata }: KubeObject): JsonObject[] {
  return (metadata.managedFields ?? []).filter(isJsonObject);
}

/** For a patch, in which an empty list would mean "leave them as they are". */
export function managedFieldsForPatch(entries: readonly JsonObject[]): readonly JsonObject[] {
  return entries.length > 0 ? entries : [{}];
}

export function fieldSetOf({ fieldsV1 }: JsonObject): JsonObject {
  return isJsonObject(fieldsV1) ? fieldsV1 : {};
}

/** One entry that owns all that these do, under the name of the last. */
export function mergeEntries(entries: readonly JsonObject[]): JsonObject {
  return { ...entries.at(-1), fieldsV1: entries.map(fieldSetOf).reduce(union, {}) };
}

/** One entry for each manager, operation and subresource, which is how the server distinguishes them. */
export function mergeEntriesByManager(entries: readonly JsonObject[]): JsonObject[] {
  const managerKeyOf = ({ manager, operation, subresource, apiVersion }: JsonObject): string =>
    JSON.stringify([manager, operation, subresource, operation === "Update" && apiVersion]);
  return [...new Set(entries.map(managerKeyOf))].map((managerKey) =>
    mergeEntries(entries.filter((one) => managerKeyOf(one) === managerKey)),
  );
}

/** The paths of the fields that an entry owns, without the objects that merely contain them. */
export function leafPathsOf(fields: JsonObject, above = ""): string[] {
  return Object.entries(fields).flatMap(([key, child]) => {
    if (key === ".") return [];
    const path = `${above}.${key.replace(/^f:/, "")}`;
    return isJsonObject(child) && Object.keys(child).length > 0 ? leafPathsOf(child, path) : [path];
  });
}

function union(left: JsonObject, right: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.keys({ ...left, ...right }).map((key) => {
      const [one, other] = [left, right].map((side) => (Object.hasOwn(side, key) ? side[key] : undefined));
      if (!isJsonObject(one) || !isJsonObject(other)) return [key, one ?? other];
      // An empty set means the field itself, which beside children is spelled ".".
      const isMixed = (Object.keys(one).length === 0) !== (Object.keys(other).length === 0);
      return [key, { ...(isMixed && { ".": {} }), ...union(one, other) }];
    }),
  );
}

/** Where a client-side apply keeps the manifest that it applied last. */
export const lastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration";
