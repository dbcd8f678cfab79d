/** Validates the `apiVersion`, `kind` and `metadata` of an `x-kubernetes-embedded-resource`. */
import { isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";
import { isDnsLabel, isLabelValue, isObjectName, isQualifiedName } from "../../../formats/names.ts";

/** Fields of the metadata with rules that are left to the server. */
const uncheckedFields = ["generateName", "generation", "ownerReferences", "finalizers", "managedFields"];

/** `undefined` if only the API server can tell. */
export function isValidResource({ apiVersion, kind, metadata = {} }: JsonObject): boolean | undefined {
  if (typeof apiVersion !== "string" || typeof kind !== "string" || !isJsonObject(metadata)) return false;
  const { name, namespace, labels, annotations } = metadata;
  const entries = (map: Json | undefined): [string, unknown][] => (isJsonObject(map) ? Object.entries(map) : []);
  const isValid =
    apiVersion !== "" &&
    apiVersion.split("/").length <= 2 &&
    /^[a-z]/i.test(kind) &&
    isDnsLabel(kind.toLowerCase()) &&
    (!name || isObjectName(String(name))) &&
    (!namespace || isDnsLabel(String(namespace))) &&
    entries(labels).every(([key, value]) => isQualifiedName(key) && isLabelValue(String(value))) &&
    entries(annotations).every(([key]) => isQualifiedName(key.toLowerCase()));
  return isValid && (uncheckedFields.every((key) => metadata[key] === undefined) || undefined);
}
