/**
 * Converts ownership from an annotation of format 1. That format saved no original values, and named a list whole or
 * its items by position. Format 2 names items by their merge keys.
 */

import { childAt, type Path, type Step, valueAt } from "../../../formats/field-path.ts";
import { covers, isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";
import type { MergeSchema } from "../../../formats/patch/schema.ts";
import { type Digest, hasOwnValue, type OwnedField, type Ownership } from "../api/ownership.ts";
import { type Field, isItem, isUnder, itemStep, pathId, splitFields, uniqueByPath } from "./fields/split.ts";
import type { Rules } from "./plan.ts";
import { additionsBeside } from "./server-changes.ts";

/** `formerDigest` is the digest function that wrote the old annotation. */
export function fromFormat1(
  ownership: Ownership,
  live: JsonObject,
  wanted: JsonObject | undefined,
  rules: Rules,
  formerDigest: Digest,
): Ownership {
  const { digest, schema } = rules;
  const produced = splitFields(wanted ?? {}, rules);
  const ids = new Set(produced.map(({ path }) => pathId(path)));
  const toOwned = (field: Field, isInStep: boolean): OwnedField => {
    const found = valueAt(live, field.path);
    const isRespelt = isInStep && (isItem(field) ? found === undefined : !covers(found, field.value));
    return { path: field.path, digest: digest(field.value), stored: isRespelt ? digest(found) : undefined };
  };
  const split: Field[] = [];
  const converted = ownership.fields.flatMap((field): OwnedField[] => {
    const { path } = field;
    if (ownership.type === "Updater" && isInMetadataList(path)) return metadataItem(path, live, digest);
    const [value, found] = [valueAt(wanted, path), valueAt(live, path)];
    const isWritten = hasOwnValue(field, found, formerDigest);
    const isInStep = isWritten || covers(found, value);
    const isUnchanged = value !== undefined && formerDigest(value) === field.digest && (isInStep || ownership.created);
    const parts = isUnchanged && !ids.has(pathId(path)) ? produced.filter((one) => isUnder(one.path, path)) : [];
    split.push(...parts);
    if (parts.length > 0) return parts.map((part) => toOwned(part, isInStep));
    const keyed = byMergeKeys(path, live, schema);
    const own = ids.has(pathId(keyed)) ? keyed : path;
    if (isItem({ path: own })) return [{ path: own, digest: field.digest }];
    if (isUnchanged) return [toOwned({ path: own, value }, isInStep)];
    return [isWritten ? { path: own, digest: digest(found ?? null) } : { ...field, path: own }];
  });
  const fields = uniqueByPath(converted);
  return {
    ...ownership,
    row: wanted !== undefined && ownership.row === formerDigest(wanted) ? digest(wanted) : ownership.row,
    // An item comes before its fields.
    fields: [...fields.filter(isItem), ...fields.filter((field) => !isItem(field))],
    empties: ownership.empties?.flatMap((path) => [path, byMergeKeys(path, live, schema)]),
    // We owned the whole list, so treat the other fields of its items as defaults, to be removed with them.
    defaults: additionsBeside(split, wanted ?? {}, live, rules).filter(({ path }) =>
      path.some((step) => typeof step === "object"),
    ),
    letsGo: (ownership.type === "Updater" && !ownership.created) || undefined,
  };
}

/** An Updater's finalizers and owner references were written as maps, by name and by UID. */
function isInMetadataList([first, second, third]: Path): boolean {
  return first === "metadata" && (second === "finalizers" || second === "ownerReferences") && third !== undefined;
}

function metadataItem([, list = "", key, fieldName]: Path, live: JsonObject, digest: Digest): OwnedField[] {
  const value = list === "finalizers" ? String(key) : { uid: String(key) };
  const item = { path: ["metadata", list, isJsonObject(value) ? { keys: value } : { value }], digest: digest(value) };
  if (fieldName === undefined || fieldName === "uid") return [item];
  const path = [...item.path, fieldName];
  return [item, { path, digest: digest(valueAt(live, path)) }];
}

/** Replaces list positions in `path` with merge keys. A path to an item's merge key becomes the path to the item. */
function byMergeKeys(path: Path, live: JsonObject, root: MergeSchema | undefined): Path {
  let [value, schema]: [Json | undefined, MergeSchema | undefined] = [live, root];
  const steps = path.map((step): Step => {
    value = childAt(value, step);
    if (typeof step === "string") schema = schema?.field(step);
    return (typeof step === "number" && schema && itemStep(value, schema)) || step;
  });
  const [item, last] = [steps.at(-2), steps.at(-1)];
  const isKey =
    typeof item === "object" && "keys" in item && typeof last === "string" && Object.hasOwn(item.keys, last);
  return isKey ? steps.slice(0, -1) : steps;
}
