/** What is left of an embedded resource's metadata once it has been through Go's ObjectMeta. */
import { isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";
import { ownField } from "../api/path.ts";

/** Gives `undefined` for a value of the wrong type, which drops the whole field. */
type Reader = (value: Json) => Json | undefined;

const text: Reader = (value) => (value === null ? "" : typeof value === "string" ? value : undefined);
const flag: Reader = (value) => (typeof value === "boolean" ? value : undefined);
const integer: Reader = (value) => (Number.isInteger(value) || typeof value === "bigint" ? value : undefined);
const rfc3339 = /^\d{4}-\d\d-\d\dT\d\d?:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:\d\d)$/;
const time: Reader = (value) => (typeof value === "string" && rfc3339.test(value) ? value : undefined);

function listOf(item: Reader): Reader {
  return (value) => {
    const items = Array.isArray(value) ? value.map(item) : [undefined];
    return items.includes(undefined) ? undefined : (items as Json[]);
  };
}

const textMap: Reader = (value) => {
  if (!isJsonObject(value)) return undefined;
  const entries = Object.entries(value).map(([key, child = null]) => [key, text(child)] as const);
  return entries.some(([, child]) => child === undefined) ? undefined : Object.fromEntries(entries);
};

const ownerReference: Reader = (value) => {
  if (!isJsonObject(value)) return undefined;
  const entries = [
    ...["apiVersion", "kind", "name", "uid"].map((key) => [key, text(value[key] ?? null)] as const),
    ...["controller", "blockOwnerDeletion"].flatMap((key) =>
      (value[key] ?? null) === null ? [] : [[key, flag(value[key] ?? null)] as const],
    ),
  ];
  return entries.some(([, child]) => child === undefined) ? undefined : Object.fromEntries(entries);
};

const readers: Readonly<Record<string, Reader>> = {
  name: text,
  generateName: text,
  namespace: text,
  selfLink: text,
  uid: text,
  resourceVersion: text,
  generation: (value) => (value === 0 ? undefined : integer(value)),
  creationTimestamp: time,
  deletionTimestamp: time,
  deletionGracePeriodSeconds: integer,
  labels: textMap,
  annotations: textMap,
  ownerReferences: listOf(ownerReference),
  finalizers: listOf(text),
  managedFields: listOf((value) => (isJsonObject(value) ? value : undefined)),
};

export function asObjectMeta(metadata: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(metadata).flatMap(([key, given = null]) => {
      const value = ownField(readers, key)?.(given);
      const isEmpty = value === "" || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
      return value === undefined || isEmpty ? [] : [[key, value]];
    }),
  );
}
