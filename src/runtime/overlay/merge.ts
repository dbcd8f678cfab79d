/** Merges a manifest into an object in memory, as an apply would. */
import { childAt, type Path, type Step, valueAt, withValueAt } from "../../formats/field-path.ts";
import { isJsonObject, isList, type Json, type JsonObject, parseJson } from "../../formats/json.ts";
import { changesBetween } from "../../formats/patch/field-changes.ts";
import { applyMergePatch } from "../../formats/patch/merge-patch.ts";
import { type KindSchema, type MergeSchema, schemalessCustomKind } from "../../formats/patch/schema.ts";
import { applyStrategicPatch } from "../../formats/patch/strategic/apply.ts";
import { fieldSetOf, managedFieldsOf, mergeEntries } from "../../kube/objects/managed-fields.ts";
import { isSecret, withStringDataEncoded } from "../../kube/objects/secrets.ts";
import { managersOf, storedFields } from "../target-writes/field-managers.ts";
import type { StoredObject } from "./objects.ts";

/** As a server-side apply by `manager`. A field that it alone owns, and no longer names, goes. */
export function applied(object: StoredObject, manifest: JsonObject, manager: string, schema?: KindSchema): JsonObject {
  const wanted = asStored(manifest);
  const isOwnAlone = (path: Path): boolean => managersOf(object, path)?.every((one) => one === manager) === true;
  const kept = without(object, droppedBy(object, wanted, manager, "Apply", isOwnAlone));
  return applyStrategicPatch(kept, wanted, schema ?? schemalessCustomKind());
}

/**
 * As the three-way merge of kubectl or Helm 3. What goes is what the `previous` manifest had and this one lacks.
 * Without that manifest, it is what `manager` has written.
 */
export function mergedThreeWay(
  object: StoredObject,
  manifest: JsonObject,
  { previous, manager }: { readonly previous: JsonObject | undefined; readonly manager: string },
  schema: KindSchema | undefined,
): JsonObject {
  const wanted = asStored(manifest);
  const builtIn = schema?.custom === false ? schema : undefined;
  const dropped = previous
    ? changesBetween(asStored(previous), wanted, builtIn?.root).flatMap(({ path, before, after }) =>
        after === undefined && before !== null && !isMetadataMap(path) ? [topmostMissing(wanted, path)] : [],
      )
    : droppedBy(object, wanted, manager, "Update", () => true);
  const kept = without(object, dropped);
  return builtIn
    ? applyStrategicPatch(kept, withRetainKeys(wanted, builtIn.root), builtIn)
    : (applyMergePatch(kept, wanted) as JsonObject);
}

export function asStored(object: JsonObject): JsonObject {
  return isSecret(object) ? withStringDataEncoded(object) : object;
}

/** kubectl records `annotations: {}` for a manifest that has none. */
function isMetadataMap([top, key, ...rest]: Path): boolean {
  return top === "metadata" && (key === "annotations" || key === "labels") && rest.length === 0;
}

/** kubectl removes a map that has gone as a whole. It always writes to the annotations, so those never go as one. */
function topmostMissing(manifest: JsonObject, path: Path): Path {
  const from = path[0] === "metadata" ? 2 : 0;
  const at = path.findIndex((_, index) => index >= from && valueAt(manifest, path.slice(0, index + 1)) === undefined);
  return at < 0 ? path : path.slice(0, at + 1);
}

function without(object: JsonObject, paths: readonly Path[]): JsonObject {
  const identity = ["name", "namespace", "uid", "resourceVersion", "creationTimestamp", "generation"];
  return paths
    .filter(([top, key]) => top !== "status" && !(top === "metadata" && identity.includes(String(key))))
    .reduce((rest, path) => withValueAt(rest, path, undefined) as JsonObject, object);
}

/** The fields of a manager that `manifest` lacks. */
function droppedBy(
  object: StoredObject,
  manifest: JsonObject,
  manager: string,
  operation: string,
  mayRemove: (path: Path) => boolean,
): Path[] {
  const entries = managedFieldsOf(object).filter(
    (one) => one.manager === manager && one.operation === operation && !one.subresource,
  );
  const walk = (fields: JsonObject, wanted: Json | undefined, above: Path): Path[] =>
    Object.entries(fields).flatMap(([key, child]) => {
      const step = stepOf(key);
      if (step === undefined || !isJsonObject(child)) return [];
      const path = [...above, step];
      const inner = childIn(wanted, step);
      const isWhole = Object.keys(child).length === 0 || ("." in child && typeof step !== "string");
      return inner === undefined && isWhole && mayRemove(path) ? [path] : walk(child, inner, path);
    });
  return walk(storedFields(object, fieldSetOf(mergeEntries(entries))), manifest, []);
}

function stepOf(key: string): Step | undefined {
  if (key.startsWith("f:")) return key.slice(2);
  if (key.startsWith("k:")) return { keys: parseJson(key.slice(2)) as JsonObject };
  return key.startsWith("v:") ? { value: parseJson(key.slice(2)) } : undefined;
}

/** A manifest may leave out a key that has a default, such as a port's protocol. */
function childIn(parent: Json | undefined, step: Step): Json | undefined {
  if (typeof step !== "object" || !("keys" in step) || !isList(parent)) return childAt(parent, step);
  const keys = Object.entries(step.keys);
  return parent.find((item) => isJsonObject(item) && keys.every(([key, value]) => (item[key] ?? value) === value));
}

/** In a union, such as a Deployment's strategy, kubectl clears the members that the manifest does not name. */
function withRetainKeys(value: Json, schema: MergeSchema | undefined): Json {
  if (schema === undefined) return value;
  if (isList(value)) return schema.mergeKeys.length > 0 ? value.map((item) => withRetainKeys(item, schema)) : value;
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).map(([key, child = null]) => [key, withRetainKeys(child, schema.field(key))]);
  const retains = schema.strategies.includes("retainKeys") && entries.length > 0;
  return { ...Object.fromEntries(entries), ...(retains && { $retainKeys: Object.keys(value) }) };
}
