/** Kubernetes objects from the text of a file, read as kubectl reads them. No error quotes the text. */
import { isJsonObject, type Json, type JsonObject } from "../json.ts";
import { type Document, readConfigDocuments, readManifestDocuments } from "./documents.ts";
import { YamlError } from "./errors.ts";

/** The objects of a YAML or JSON text, with each `List` replaced by its items. `origin` names the text in errors. */
export function parseManifests(text: string, origin: string): { object: JsonObject; line: number }[] {
  return parseDocuments(text, origin).flatMap(({ value, line }) =>
    objectsIn(value, `${origin}:${line}`).map((object) => ({ object, line })),
  );
}

/** The documents of a manifest file that are not empty, whatever their shape. */
export function parseDocuments(text: string, origin: string): Document[] {
  return withOrigin(origin, () => readManifestDocuments(text));
}

/** The first document that is not empty, of a file that kubectl does not split, such as a kustomization. */
export function parseConfigFile(text: string, origin: string): Json | undefined {
  return withOrigin(origin, () => readConfigDocuments(text)[0]);
}

function withOrigin<T>(origin: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    if (!(cause instanceof YamlError)) throw cause;
    throw new Error(`${origin}:${cause.line}:${cause.column}: ${cause.problem}`, { cause });
  }
}

/** The object that a document is, or the items if it is a `List`. */
export function objectsIn(value: Json, origin: string): JsonObject[] {
  if (value === null) return [];
  if (!isJsonObject(value) || typeof value.kind !== "string")
    throw new Error(`${origin}: not a Kubernetes object, as it has no kind`);
  const { apiVersion, kind, items } = value;
  if (!kind.endsWith("List") || !Array.isArray(items)) return [value];
  // The items of a list of one kind, as the API serves it, do not name that kind.
  const implied = kind === "List" ? undefined : { apiVersion, kind: kind.slice(0, -"List".length) };
  return items.flatMap((item) =>
    objectsIn(implied && isJsonObject(item) && item.kind === undefined ? { ...implied, ...item } : item, origin),
  );
}
