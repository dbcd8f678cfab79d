/** The label and the annotation by which a controller knows its native targets, and what it wrote to each. */
import { createHash, createHmac } from "node:crypto";
import * as z from "zod/mini";
import { hashJson } from "../../../formats/hash.ts";
import { canonicalJson, isJsonObject, type Json, type JsonObject, parseJson } from "../../../formats/json.ts";
import type { Stored } from "../cluster.ts";
import { Edit } from "../decide/edit.ts";
import { isEmpty } from "../decide/leaves.ts";
import type { Claim, Digest } from "../decide/plan.ts";

const prefix = "pipeline.keelson.dev/";
const markedFields = ["labels", "annotations"];
export const maxMarkBytes = 32 * 1024;

/** The key of both the label and the annotation. */
export function markKey(operator: string, controller: string): string {
  return `${prefix}${hashJson([operator, controller], 20)}`;
}

/** With a key, for Secrets: an annotation is shown by tools that hide the data, and a short value can be guessed. */
export function digester(key?: string): Digest {
  return (value: Json | undefined): string => {
    const hash = key === undefined ? createHash("sha256") : createHmac("sha256", key);
    return hash
      .update(value === undefined ? "" : canonicalJson(value))
      .digest("base64url")
      .slice(0, 11);
  };
}

/** As pipelines see it. */
export function withoutMarks(object: JsonObject): JsonObject {
  let edit: Edit | undefined;
  for (const field of markedFields) {
    const map = isJsonObject(object.metadata) ? object.metadata[field] : undefined;
    for (const key of isJsonObject(map) ? Object.keys(map) : []) {
      if (!key.startsWith(prefix)) continue;
      edit ??= new Edit(object);
      edit.remove(["metadata", field, key], 1);
    }
  }
  return edit?.object ?? object;
}

const path = z.array(z.union([z.string(), z.int()])).check(z.minLength(1));
const markSchema = z.object({
  kind: z.string(),
  namespace: z.optional(z.string()),
  name: z.string(),
  uid: z.optional(z.string()),
  type: z.enum(["Updater", "Patcher"]),
  created: z.boolean(),
  row: z.string(),
  leaves: z.array(z.tuple([path, z.string(), z.optional(z.string())])),
  empties: z.optional(z.array(path)),
});

/** A new object has no UID yet; it is added by the next write. */
export function markText(
  { kind, metadata: { namespace, name, uid } }: Stored,
  { type, created, row, leaves, empties }: Claim,
): string {
  const listed = leaves.map(({ path, digest, stored }) =>
    stored === undefined ? [path, digest] : [path, digest, stored],
  );
  return JSON.stringify({ version: 1, kind, namespace, name, uid, type, created, row, leaves: listed, empties });
}

/** `undefined` if there is no mark, or it was copied from another object. Throws if it cannot be understood. */
export function claimOn(object: Stored, key: string): Claim | undefined {
  const text = object.metadata.annotations?.[key];
  if (text === undefined) return undefined;
  let mark: z.infer<typeof markSchema> | undefined;
  let version: Json | undefined;
  try {
    const parsed = parseJson(text);
    version = isJsonObject(parsed) ? parsed.version : undefined;
    mark = z.safeParse(markSchema, parsed).data;
  } catch {
    mark = undefined;
  }
  if (version !== 1 || mark === undefined) {
    const why =
      typeof version === "number" && version !== 1
        ? `is in format ${version}, which this Keelson does not know`
        : "is damaged";
    throw new UnreadableMark(`its annotation ${key} ${why}; remove it to have the object taken over afresh`);
  }
  const { namespace, name, uid } = object.metadata;
  if (mark.kind !== object.kind || mark.namespace !== namespace || mark.name !== name || (mark.uid ?? uid) !== uid)
    return undefined;
  const { type, created, row, empties } = mark;
  return {
    type,
    created,
    row,
    empties,
    leaves: mark.leaves.map(([path, digest, stored]) => ({ path, digest, stored })),
  };
}

export class UnreadableMark extends Error {}

/** Why a row with this `metadata` cannot be marked. The mark would take the place of all the object's own keys. */
export function markingProblem(metadata: JsonObject): string | undefined {
  const field = markedFields.find(
    (one) => metadata[one] != null && !isJsonObject(metadata[one]) && !isEmpty(metadata[one]),
  );
  return field && `metadata.${field} must be a map`;
}

/** `object` with this mark, or with none. */
export function marked(object: JsonObject, key: string, text: string | undefined): JsonObject {
  const edit = new Edit(object);
  for (const field of markedFields) {
    if (text === undefined) edit.remove(["metadata", field, key], 1);
    else edit.set(["metadata", field, key], field === "labels" ? "true" : text);
  }
  return edit.object;
}
