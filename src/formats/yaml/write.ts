/** The YAML that the template function `toYaml` gives. What Keelson itself prints comes from to-yaml.ts. */
import { isJsonObject, type Json, type JsonObject } from "../json.ts";
import { compareKeys } from "./key-order.ts";
import { formatFloat, resolvePlain } from "./resolve.ts";
import { hasLineBreak, LineWriter, writeString } from "./write-strings.ts";

const longestInlineKeyBytes = 128;

/** Writes YAML as Helm and kubectl do, final line break included. `write` may throw to stop a text that grows too long. */
export function writeGoYaml(value: Json, write: (piece: string) => void): void {
  const writer = new LineWriter(write);
  if (isNonEmptyCollection(value)) writeCollection(writer, value, 0);
  else writeScalar(writer, value, 2);
  writer.startLine(0);
}

function isNonEmptyCollection(value: Json): value is readonly Json[] | JsonObject {
  if (Array.isArray(value)) return value.length > 0;
  return isJsonObject(value) && Object.values(value).some((item) => item !== undefined);
}

/** The writer must already be in column `indent`, where the first entry goes. */
function writeCollection(writer: LineWriter, collection: readonly Json[] | JsonObject, indent: number): void {
  if (!isJsonObject(collection)) {
    collection.forEach((item, index) => {
      if (index > 0) writer.startLine(indent);
      writeAfter(writer, "- ", item, indent);
    });
    return;
  }
  const keys = Object.keys(collection).filter((key) => collection[key] !== undefined);
  keys.sort(compareKeys).forEach((key, index) => {
    if (index > 0) writer.startLine(indent);
    writeEntry(writer, key, collection[key] ?? null, indent);
  });
}

function writeEntry(writer: LineWriter, key: string, value: Json, indent: number): void {
  if (hasLineBreak(key) || Buffer.byteLength(key) > longestInlineKeyBytes) {
    writeAfter(writer, "? ", key, indent);
    writer.startLine(indent);
    writeAfter(writer, ": ", value, indent);
    return;
  }
  writeString(writer, key, indent + 2, false);
  if (!isNonEmptyCollection(value)) {
    writeAfter(writer, ": ", value, indent);
    return;
  }
  const inner = Array.isArray(value) ? indent : indent + 2;
  writer.put(":");
  writer.startLine(inner);
  writeCollection(writer, value, inner);
}

function writeAfter(writer: LineWriter, indicator: string, value: Json, indent: number): void {
  writer.put(indicator);
  if (isNonEmptyCollection(value)) writeCollection(writer, value, indent + 2);
  else writeScalar(writer, value, indent + 2);
}

function writeScalar(writer: LineWriter, value: Json, indent: number): void {
  if (typeof value === "string") writeString(writer, value, indent, true);
  else if (typeof value === "number" || typeof value === "bigint") writer.put(formatNumber(value));
  else if (typeof value === "object" && value !== null) writer.put(Array.isArray(value) ? "[]" : "{}");
  else writer.put(String(value));
}

/** Go writes a number as JSON and reads that back, so a whole float that fits 64 bits comes out as an integer. */
function formatNumber(value: number | bigint): string {
  const reread = resolvePlain(String(value));
  return typeof reread === "bigint" ? String(reread) : formatFloat(Number(value));
}
