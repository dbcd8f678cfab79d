/** YAML as kubectl reads it, and as both it and YAML 1.2 readers understand it. */
import { type Scalar, type Tags } from "yaml";
import { FileFault } from "../file-limits.ts";
import { isJsonObject, type Json, type JsonObject } from "../json.ts";
import { type Dialect, plainLines, yamlDocuments } from "./documents.ts";
import { jsonDocuments } from "./json-stream.ts";

export interface Document {
  readonly object: JsonObject;
  readonly line: number;
}

/** YAML 1.1, so that `0644` is octal and `yes` is true, but with dates, `1:30`, `e2` and `.` left as strings. */
function kubectlTags(tags: Tags): Tags {
  return tags.flatMap((tag): Tags => {
    if (typeof tag === "string") return [tag];
    if (tag.format === "TIME" || tag.tag.endsWith(":timestamp")) return [];
    if (!tag.tag.endsWith(":float") || tag.collection !== undefined || tag.test === undefined) return [tag];
    return [{ ...tag, test: new RegExp(`^(?=[-+]?(?:\\.?\\d|\\.[iInN]))(?:${tag.test.source})`) }];
  });
}

function kubectlScalar({ value, source = "" }: Scalar): Json | undefined {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  // A commit such as 1234e567 is too large for a number, and so is text.
  if (typeof value === "number" && !Number.isFinite(value)) return /\d/.test(source) ? source : undefined;
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  return value instanceof Date ? source : (value as Json);
}

const kubectl: Dialect = {
  name: "YAML",
  options: { version: "1.1", intAsBigInt: true, customTags: kubectlTags },
  repeatedKeys: "refuse",
  scalar: kubectlScalar,
};

/** The objects of a YAML or JSON text. Empty documents are skipped and lists are opened. No error quotes the text. */
export function parseManifests(text: string, origin: string): Document[] {
  return parseDocuments(text, origin).flatMap(({ value, line }) =>
    objectsIn(value, `${origin}:${line}`).map((object) => ({ object, line })),
  );
}

/** The same for documents of any shape, of which an empty one is null. */
export function parseDocuments(text: string, origin: string): { value: Json; line: number }[] {
  try {
    return jsonDocuments(plainLines(text)) ?? yamlDocuments(text, kubectl);
  } catch (cause) {
    throw cause instanceof FileFault ? new Error(`${origin}:${cause.line}: ${cause.message}`, { cause }) : cause;
  }
}

/** A `List` is opened. */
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
