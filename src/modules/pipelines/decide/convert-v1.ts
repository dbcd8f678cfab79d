/**
 * Reads an ownership annotation of format 1. That had no original values, and it named a list whole or its items by
 * position, where format 2 names items by their merge keys. The result stands for the same fields of the live object.
 */

import { childAt, type Path, type Step, valueAt } from "../../../formats/field-path.ts";
import { covers, isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";
import type { MergeSchema } from "../../../formats/patch/schema.ts";
import { type Claim, type ClaimedLeaf, type Digest, holds } from "../api/ownership.ts";
import { idOf, isItem, isUnder, itemStep, type Leaf, leavesOf } from "./fields/split.ts";
import type { Rules } from "./plan.ts";
import { additionsBeside } from "./server-changes.ts";

/** `formerDigest` is the one that wrote the claim. */
export function fromFormat1(
  claim: Claim,
  live: JsonObject,
  wanted: JsonObject | undefined,
  rules: Rules,
  formerDigest: Digest,
): Claim {
  const { digest, schema } = rules;
  const produced = leavesOf(wanted ?? {}, rules);
  const ids = new Set(produced.map(({ path }) => idOf(path)));
  const claimed = (leaf: Leaf, isInStep: boolean): ClaimedLeaf => {
    const found = valueAt(live, leaf.path);
    const isRespelt = isInStep && (isItem(leaf) ? found === undefined : !covers(found, leaf.value));
    return { path: leaf.path, digest: digest(leaf.value), stored: isRespelt ? digest(found) : undefined };
  };
  const split: Leaf[] = [];
  const converted = claim.leaves.flatMap((leaf): ClaimedLeaf[] => {
    const { path } = leaf;
    if (claim.type === "Updater" && isInMetadataList(path)) return metadataItem(path, live, digest);
    const [value, found] = [valueAt(wanted, path), valueAt(live, path)];
    const isWritten = holds(leaf, found, formerDigest);
    const isInStep = isWritten || covers(found, value);
    const isUnchanged = value !== undefined && formerDigest(value) === leaf.digest && (isInStep || claim.created);
    const parts = isUnchanged && !ids.has(idOf(path)) ? produced.filter((one) => isUnder(one.path, path)) : [];
    split.push(...parts);
    if (parts.length > 0) return parts.map((part) => claimed(part, isInStep));
    const keyed = byMergeKeys(path, live, schema);
    const own = ids.has(idOf(keyed)) ? keyed : path;
    if (isItem({ path: own })) return [{ path: own, digest: leaf.digest }];
    if (isUnchanged) return [claimed({ path: own, value }, isInStep)];
    return [isWritten ? { path: own, digest: digest(found ?? null) } : { ...leaf, path: own }];
  });
  const leaves = [...new Map(converted.map((leaf) => [idOf(leaf.path), leaf])).values()];
  return {
    ...claim,
    row: wanted !== undefined && claim.row === formerDigest(wanted) ? digest(wanted) : claim.row,
    // An item comes before its fields.
    leaves: [...leaves.filter(isItem), ...leaves.filter((leaf) => !isItem(leaf))],
    empties: claim.empties?.flatMap((path) => [path, byMergeKeys(path, live, schema)]),
    // The list was ours as a whole, so whatever else its items hold goes with them.
    defaults: additionsBeside(split, wanted ?? {}, live, rules).filter(({ path }) =>
      path.some((step) => typeof step === "object"),
    ),
    letsGo: (claim.type === "Updater" && !claim.created) || undefined,
  };
}

/** An Updater's finalizers and owner references were written as maps, by name and by UID. */
function isInMetadataList([first, second, third]: Path): boolean {
  return first === "metadata" && (second === "finalizers" || second === "ownerReferences") && third !== undefined;
}

function metadataItem([, list = "", key, field]: Path, live: JsonObject, digest: Digest): ClaimedLeaf[] {
  const value = list === "finalizers" ? String(key) : { uid: String(key) };
  const item = { path: ["metadata", list, isJsonObject(value) ? { keys: value } : { value }], digest: digest(value) };
  if (field === undefined || field === "uid") return [item];
  const path = [...item.path, field];
  return [item, { path, digest: digest(valueAt(live, path)) }];
}

/** The same place with merge keys for positions. An item's key stands for the item itself. */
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
