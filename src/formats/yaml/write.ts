import { isJsonObject, type Json, type JsonObject } from "../json.ts";
import { compareKeys } from "./key-order.ts";
import { formatFloat, resolvePlain } from "./resolve.ts";
import { hasLineBreak, Page, writeString } from "./write-strings.ts";

const longestInlineKeyBytes = 128;

/** Writes YAML as Helm and kubectl do, final line break included. `write` may throw to stop a text that grows too long. */
export function writeGoYaml(value: Json, write: (piece: string) => void): void {
  const page = new Page(write);
  if (isFilled(value)) writeCollection(page, value, 0);
  else writeScalar(page, value, 2);
  page.startLine(0);
}

function isFilled(value: Json): value is readonly Json[] | JsonObject {
  if (Array.isArray(value)) return value.length > 0;
  return isJsonObject(value) && Object.values(value).some((item) => item !== undefined);
}

/** The first entry goes where the page stands, which is in column `indent`. */
function writeCollection(page: Page, collection: readonly Json[] | JsonObject, indent: number): void {
  if (!isJsonObject(collection)) {
    collection.forEach((item, index) => {
      if (index > 0) page.startLine(indent);
      writeAfter(page, "- ", item, indent);
    });
    return;
  }
  const keys = Object.keys(collection).filter((key) => collection[key] !== undefined);
  keys.sort(compareKeys).forEach((key, index) => {
    if (index > 0) page.startLine(indent);
    writeEntry(page, key, collection[key] ?? null, indent);
  });
}

function writeEntry(page: Page, key: string, value: Json, indent: number): void {
  if (hasLineBreak(key) || Buffer.byteLength(key) > longestInlineKeyBytes) {
    writeAfter(page, "? ", key, indent);
    page.startLine(indent);
    writeAfter(page, ": ", value, indent);
    return;
  }
  writeString(page, key, indent + 2, false);
  if (!isFilled(value)) {
    writeAfter(page, ": ", value, indent);
    return;
  }
  const inner = Array.isArray(value) ? indent : indent + 2;
  page.put(":");
  page.startLine(inner);
  writeCollection(page, value, inner);
}

function writeAfter(page: Page, indicator: string, value: Json, indent: number): void {
  page.put(indicator);
  if (isFilled(value)) writeCollection(page, value, indent + 2);
  else writeScalar(page, value, indent + 2);
}

function writeScalar(page: Page, value: Json, indent: number): void {
  if (typeof value === "string") writeString(page, value, indent, true);
  else if (typeof value === "number" || typeof value === "bigint") page.put(formatNumber(value));
  else if (typeof value === "object" && value !== null) page.put(Array.isArray(value) ? "[]" : "{}");
  else page.put(String(value));
}

/** Go writes a number as JSON and reads that back, so a whole float that fits 64 bits comes out as an integer. */
function formatNumber(value: number | bigint): string {
  const reread = resolvePlain(String(value));
  return typeof reread === "bigint" ? String(reread) : formatFloat(Number(value));
}
