/**
 * Predicts which writes the API server refuses for an object with an invalid value. An update may keep the value
 * ("ratcheting") only if the server can correlate it with the stored value and finds it unchanged.
 */

import { valueAt } from "../../../formats/field-path.ts";
import { isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { type Effect, type Operation, operations } from "../api/finding.ts";
import { ownField, type ValuePath } from "../api/path.ts";
import { childOf, empty, resourceFields, type Schema } from "../api/schema.ts";
import type { Violation } from "./validate.ts";

export interface Ratcheting {
  /** False before Kubernetes 1.30, where an invalid value stops every write. */
  readonly ratchets?: boolean;
  /** False before Kubernetes 1.33, where that is still so for writes to the status subresource. */
  readonly ratchetsStatus?: boolean;
}

export interface ValidationError {
  /** A keyword, or a CEL rule. A `rule-on-update` uses `oldSelf` or cannot be evaluated, and is never forgiven. */
  readonly kind: Violation["keyword"] | "rule" | "rule-on-update" | "rule-on-create";
  readonly path: ValuePath;
}

export interface FailingWrites {
  readonly fails: readonly Operation[];
  /** For `edit`. */
  readonly within?: ValuePath;
}

interface VersionSchema {
  readonly next: Schema;
  readonly hasStatus?: boolean;
}

/** One list for each combination, as every object of a large CRD may have the same. */
const combinations = new Map<string, readonly Operation[]>();

export function ratchetingOf(minorVersion: number): Ratcheting {
  return { ratchets: minorVersion >= 30, ratchetsStatus: minorVersion >= 33 };
}

export function effectOf({ fails = [] }: Partial<FailingWrites>): Effect {
  return fails.every((one) => one === "create") ? "invalid" : "blocked";
}

export function failingWritesOf(
  errors: readonly ValidationError[],
  object: JsonObject,
  version: VersionSchema,
  server: Ratcheting,
): FailingWrites {
  const each = errors.map((error) => writesFailedBy(error, object, version, server));
  const all = new Set(each.flatMap(({ fails }) => fails));
  if (!version.hasStatus) all.delete("status");
  // An apply is an update too, and so is an edit.
  if (all.has("update")) all.add("apply").delete("edit");
  const fails = operations.filter((one) => all.has(one));
  if (!combinations.has(fails.join())) combinations.set(fails.join(), fails);
  return {
    fails: combinations.get(fails.join()) ?? fails,
    within: all.has("edit") ? each.find(({ within }) => within)?.within : undefined,
  };
}

function writesFailedBy(
  { kind, path }: ValidationError,
  object: JsonObject,
  { next, hasStatus }: VersionSchema,
  { ratchets = true, ratchetsStatus = ratchets }: Ratcheting,
): FailingWrites {
  const isInStatus = hasStatus === true && path[0] === "status";
  if (kind === "rule-on-update") return { fails: ["update", "status"] };
  if (kind === "rule-on-create") return { fails: ["create"] };
  if (kind === "mergeable") return { fails: ["apply"] };
  // Duplicates are forgiven in any update of an object that has some, but not in a manifest that is applied.
  if (kind === "x-kubernetes-list-type") return { fails: isInStatus ? ["create"] : ["apply", "create"] };
  if (kind === "x-kubernetes-embedded-resource") return { fails: isInStatus ? ["update"] : ["update", "create"] };

  const { path: compared, isUnchanged } = comparedAt(object, next, path);
  const fails: Operation[] = ["create"];
  if (!ratchets || !isUnchanged) fails.push("update");
  // A status write is held to the keywords of the status alone, but to every rule of the object.
  if ((isInStatus || kind === "rule") && (!ratchetsStatus || !isUnchanged)) fails.push("status");
  if (isInStatus && compared.length === 1) return { fails: [...fails, "status"] };
  const value = valueAt(object, compared);
  if (typeof value !== "object" || value === null) return { fails };
  // Any edit of an empty object or list adds to it, and one of a value with the wrong type replaces it.
  const isFixedByAnyEdit = kind === "type" || (/^min(Items|Properties)$/.test(kind) && Object.keys(value).length === 0);
  return isFixedByAnyEdit && compared.length === path.length
    ? { fails }
    : { fails: [...fails, "edit"], within: compared };
}

/**
 * The innermost value around `path` that the server can match with the stored object, and whether it finds that value
 * unchanged in a write that leaves it alone. The root never is, as its metadata changes.
 */
function comparedAt(object: JsonObject, root: Schema, path: ValuePath): { path: ValuePath; isUnchanged: boolean } {
  const [first] = path;
  if (first === undefined || (first !== "metadata" && resourceFields.includes(String(first))))
    return { path: [], isUnchanged: false };
  let pair: Correlated = { value: object, stored: object, schema: root };
  let depth = 0;
  for (const step of path) {
    const child = correlate(pair, step);
    if (child === undefined) break;
    [pair, depth] = [child, depth + 1];
  }
  return { path: path.slice(0, depth), isUnchanged: isFoundEqual(pair) };
}

interface Correlated {
  readonly value: Json;
  readonly stored: Json;
  readonly schema: Schema;
}

/** The server matches declared fields, map entries, and an item of a `map` list with the first that has its keys. */
function correlate({ value, stored, schema }: Correlated, step: string | number): Correlated | undefined {
  const [child, of] = [valueAt(value, [step]), childOf(schema, step)];
  if (child === undefined || of === undefined || of === empty) return undefined;
  const earlier = typeof step === "string" ? valueAt(stored, [step]) : itemLike(child, stored, schema);
  return earlier === undefined ? undefined : { value: child, stored: earlier, schema: of };
}

function itemLike(item: Json, list: Json, schema: Schema): Json | undefined {
  const keys = schema["x-kubernetes-list-map-keys"] ?? [];
  if (schema["x-kubernetes-list-type"] !== "map" || !isJsonObject(item) || !Array.isArray(list)) return undefined;
  if (keys.some((key) => typeof (ownField(item, key) ?? null) === "object")) return undefined;
  return list.find((other) => keys.every((key) => valueAt(other, [key]) === ownField(item, key)));
}

/** A field or an item that cannot be matched counts as changed, except in a list that has no keys. */
function isFoundEqual(pair: Correlated): boolean {
  const { value, stored, schema } = pair;
  const isKeyed = Array.isArray(value) && schema["x-kubernetes-list-type"] === "map";
  if (!isKeyed && !isJsonObject(value)) return sameJson(value, stored);
  const steps = isKeyed ? [...value.keys()] : Object.keys(value);
  return (
    sameJson(value, stored) &&
    steps.every((step) => {
      const child = correlate(pair, step);
      return child !== undefined && isFoundEqual(child);
    })
  );
}
