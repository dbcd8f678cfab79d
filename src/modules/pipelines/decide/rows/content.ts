/** Turns the rows that name one object into the content to write. */

import { valueAt } from "../../../../formats/field-path.ts";
import { isJsonObject, isList, type Json, type JsonObject, sameJson, withoutNulls } from "../../../../formats/json.ts";
import type { Ownership } from "../../api/ownership.ts";
import type { Dialect } from "../../engine/engine.ts";
import { Edit } from "../fields/edit.ts";
import { withoutOwnership } from "../fields/ownership-metadata.ts";
import { isEmpty, isItem, type ListRules, splitFields } from "../fields/split.ts";
import { type SecretValue, withSecretData } from "./secret-data.ts";

export interface ContentRules {
  readonly type: Ownership["type"];
  readonly dialect: Dialect;
  readonly isView: boolean;
  readonly isSecret: boolean;
  /** With `retain: true`, owner references are dropped, so that the garbage collector cannot delete the object. */
  readonly isRetained?: boolean;
  /** Whether this pipeline, or one upstream, writes an explicit null for this key. */
  readonly writesNull?: (key: string) => boolean;
}

const neverWritten = ["name", "namespace", "resourceVersion", "uid", "managedFields"];
const keptByServer = ["creationTimestamp", "generation", "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink"];

/** The part of a row that is written. */
export function writableContent(
  row: JsonObject,
  contentRules: ContentRules,
  secretValues: () => readonly SecretValue[],
): JsonObject {
  const { type, dialect, isView, isSecret, isRetained, writesNull = () => false } = contentRules;
  const { apiVersion: _, kind: __, metadata: all, ...content } = withoutOwnership(row);
  const isWritten = ([field, value]: [string, Json | undefined]): boolean =>
    !neverWritten.includes(field) &&
    !isEmpty(value) &&
    // A null must not wipe the object's labels along with our own.
    (value !== null || isView) &&
    !(isRetained && field === "ownerReferences") &&
    (isView || (type === "Updater" ? dialect.updaterMetadata.includes(field) : !keptByServer.includes(field)));
  const metadata = Object.fromEntries(Object.entries(isJsonObject(all) ? all : {}).filter(isWritten));
  const whole = { ...content, ...(!isEmpty(metadata) && { metadata }) };
  if (isView) return whole;
  const clean = (type === "Updater" ? withoutNulls(whole) : withWrittenNulls(whole, writesNull)) as JsonObject;
  return isSecret ? withSecretData(clean, secretValues()) : withoutRollingUpdate(clean);
}

/** Keeps only the nulls that the pipeline wrote. A missing path also gives null, and must delete nothing. */
function withWrittenNulls(value: Json, writesNull: (key: string) => boolean): Json {
  if (isList(value)) return value.map((item) => withWrittenNulls(item, writesNull));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child = null]) =>
      child === null && !writesNull(key) ? [] : [[key, withWrittenNulls(child, writesNull)]],
    ),
  );
}

/** The server defaults `rollingUpdate`, and rejects it beside another strategy. A row that sets one deletes it. */
function withoutRollingUpdate(row: JsonObject): JsonObject {
  const field = ["strategy", "updateStrategy"].find((name) =>
    ["Recreate", "OnDelete"].includes(valueAt(row, ["spec", name, "type"]) as string),
  );
  if (field === undefined || valueAt(row, ["spec", field, "rollingUpdate"]) !== undefined) return row;
  const edit = new Edit(row);
  edit.set(["spec", field, "rollingUpdate"], null);
  return edit.object;
}

/** The keys under which a pipeline's text has a null, or an operator that gives one. */
export function keysSetToNull(pipeline: Json): Set<string> {
  const keys = new Set<string>();
  const visit = (value: Json | undefined, key: string): void => {
    if (value === null) keys.add(key);
    if (isList(value)) for (const item of value) visit(item, key);
    for (const [name, child] of isJsonObject(value) ? Object.entries(value) : []) {
      if (name === "@nil" || name === "@noop") keys.add(key);
      else if (name === "@setField" && isList(child)) visit(child[1], String(child[0]));
      else if (!name.startsWith("@")) visit(child, name);
      // A null that is compared, or that stands for no argument, is not written.
      else if (child !== null && !["@eq", "@neq"].includes(name)) visit(child, key);
    }
  };
  visit(pipeline, "");
  return keys;
}

/** `rows` are in rising precedence. A Patcher's rows are merged. For an Updater, the last row wins. */
export function mergeRows(rows: readonly JsonObject[], rules: ListRules): { wanted: JsonObject; clashes: boolean } {
  const last = rows.at(-1) ?? {};
  if (rows.length === 1 || rules.type === "Updater")
    return { wanted: last, clashes: rows.some((row) => !sameJson(row, last)) };
  const edit = new Edit({});
  let clashes = false;
  for (const field of rows.flatMap((row) => splitFields(row, rules))) {
    const { path, value } = field;
    const there = valueAt(edit.object, path);
    // In a list, null only holds a place.
    const found = there === null && typeof path.at(-1) === "number" ? undefined : there;
    if (found !== undefined && (isItem(field) || isJsonObject(value) || (rules.byPosition && isList(value)))) continue;
    clashes ||= found !== undefined && !sameJson(found, value);
    edit.set(path, value);
  }
  return { wanted: edit.object, clashes };
}
