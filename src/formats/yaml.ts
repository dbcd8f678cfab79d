/** YAML as kubectl reads it, and as both it and YAML 1.2 readers understand it. */
import { LineCounter, parseAllDocuments, stringify, type Tags } from "yaml";
import { isJsonObject, type Json, type JsonObject } from "./json.ts";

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

/** The objects of a YAML or JSON text. Empty documents are skipped and lists are opened. No error quotes the text. */
export function parseManifests(text: string, origin: string): Document[] {
  return parseDocuments(text, origin).flatMap(({ value, line }) =>
    objectsIn(value, `${origin}:${line}`).map((object) => ({ object, line })),
  );
}

/** The same for documents of any shape, of which an empty one is null. */
export function parseDocuments(text: string, origin: string): { value: Json; line: number }[] {
  const lineCounter = new LineCounter();
  const options = { version: "1.1", intAsBigInt: true, customTags: kubectlTags, lineCounter } as const;
  // The parser does not take a lone carriage return for a line break, as kubectl does.
  return parseAllDocuments(text.replace(/\r\n?/g, "\n"), options).map((document) => {
    const [fault] = document.errors;
    if (fault)
      throw new Error(
        `${origin}:${fault.linePos?.[0].line}: not valid YAML (${fault.code.toLowerCase().replaceAll("_", " ")})`,
      );
    const { line } = lineCounter.linePos(document.contents?.range[0] ?? 0);
    let value: Json;
    try {
      value = document.toJS({
        reviver: (_, item) => (typeof item === "bigint" && Number.isSafeInteger(Number(item)) ? Number(item) : item),
      });
    } catch {
      throw new Error(`${origin}:${line}: an alias is unknown, contains itself or is used over 100 times`);
    }
    return { value, line };
  });
}

/** A `List` is opened. */
export function objectsIn(value: Json, origin: string): JsonObject[] {
  if (value === null) return [];
  if (!isJsonObject(value) || typeof value.kind !== "string")
    throw new Error(`${origin}: not a Kubernetes object, as it has no kind`);
  const { kind, items } = value;
  return kind.endsWith("List") && Array.isArray(items) ? items.flatMap((item) => objectsIn(item, origin)) : [value];
}

export function toYaml(value: unknown): string {
  return stringify(value, { compat: "yaml-1.1", aliasDuplicateObjects: false, lineWidth: 0 });
}
