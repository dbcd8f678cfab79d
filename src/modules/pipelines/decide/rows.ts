/** From the rows that name one object to the one thing that is wanted of it. */

import { isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { withoutNulls } from "../../../formats/shape.ts";
import { withStringDataEncoded } from "../../../kube/secrets.ts";
import { withoutMarks } from "../api/ownership.ts";
import type { Dialect } from "../engine/dialect.ts";
import { Edit } from "./edit.ts";
import { isEmpty, leavesOf, valueAt } from "./leaves.ts";
import type { Claim } from "./plan.ts";

export interface Shaping {
  readonly type: Claim["type"];
  readonly dialect: Dialect;
  readonly isView: boolean;
  readonly isSecret: boolean;
}

const neverWritten = ["name", "namespace", "resourceVersion", "uid", "managedFields"];
const keptByServer = ["creationTimestamp", "generation", "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink"];

/** The part of a row that is written. */
export function shaped(row: JsonObject, { type, dialect, isView, isSecret }: Shaping): JsonObject {
  const { apiVersion: _, kind: __, metadata: all, ...content } = withoutMarks(row);
  const isWritten = ([field, value]: [string, Json | undefined]): boolean =>
    !neverWritten.includes(field) &&
    !isEmpty(value) &&
    // A missing path reads as null, and must not wipe the object's labels along with our own.
    (value !== null || isView) &&
    (isView || (type === "Updater" ? dialect.updaterMetadata.includes(field) : !keptByServer.includes(field)));
  const metadata = Object.fromEntries(Object.entries(isJsonObject(all) ? all : {}).filter(isWritten));
  const whole = { ...(isSecret ? withStringDataEncoded(content) : content), ...(!isEmpty(metadata) && { metadata }) };
  return type === "Updater" && !isView ? (withoutNulls(whole) as JsonObject) : whole;
}

/** `rows` are in rising precedence. A Patcher's merge, and of an Updater's the last counts. */
export function combined(
  rows: readonly JsonObject[],
  type: Claim["type"],
  byPosition: boolean,
): { wanted: JsonObject; clashes: boolean } {
  const last = rows.at(-1) ?? {};
  if (rows.length === 1 || type === "Updater")
    return { wanted: last, clashes: rows.some((row) => !sameJson(row, last)) };
  const edit = new Edit({});
  let clashes = false;
  for (const { path, value } of rows.flatMap((row) => leavesOf(row, byPosition))) {
    const there = valueAt(edit.object, path);
    // In a list, null only holds a place.
    const found = there === null && typeof path.at(-1) === "number" ? undefined : there;
    if (found !== undefined && (isJsonObject(value) || (byPosition && Array.isArray(value)))) continue;
    clashes ||= found !== undefined && !sameJson(found, value);
    edit.set(path, value);
  }
  return { wanted: edit.object, clashes };
}
