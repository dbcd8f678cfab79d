/** What the server made of a write: the values that it stored instead are not drift, and a field that it dropped fails the row. */

import { childAt, type Path, valueAt } from "../../../formats/field-path.ts";
import { covers, isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import type { MergeSchema } from "../../../formats/patch/schema.ts";
import { firstMissingField } from "../../../runtime/targets/missing-fields.ts";
import type { Claim, ClaimedLeaf, Digest } from "../api/ownership.ts";
import type { Stored } from "../cluster/cluster.ts";
import { idOf, idsOnTheWayTo, isItem, isPlain, itemStep, leavesGap } from "./fields/split.ts";
import { isOnlyCondition, type Rules } from "./plan.ts";

export function asStored(claim: Claim, wanted: JsonObject, sent: JsonObject, reply: JsonObject, rules: Rules): Claim {
  const leaves = claim.leaves.map((leaf): ClaimedLeaf => {
    const [value, found] = [valueAt(wanted, leaf.path), valueAt(reply, leaf.path)];
    if (value === undefined) return leaf;
    // It was never sent, so its absence is not the server's doing.
    if (leavesGap(sent, leaf.path)) return { ...leaf, stored: undefined };
    // A map may hold others' keys, which must never come to count as ours.
    const isLoose = claim.created || value === null || isJsonObject(found);
    const agrees = isItem(leaf) ? found !== undefined : isLoose ? covers(found, value) : sameJson(found ?? null, value);
    return { ...leaf, stored: agrees ? undefined : rules.digest(found) };
  });
  const added = claim.leaves.every(isPlain) ? [] : additionsBeside(claim.leaves, sent, reply, rules);
  const defaults = [...new Map([...(claim.defaults ?? []), ...added].map((leaf) => [idOf(leaf.path), leaf])).values()];
  return { ...claim, leaves, defaults: defaults.length > 0 ? defaults : undefined };
}

/** A `spec` that nobody has changed since its creation stands in for the reply to that. */
export function asCreated(claim: Claim, wanted: JsonObject, live: Stored, rules: Rules): Claim {
  // Older servers count no generations of a pod, whose spec is all but immutable.
  if ((live.metadata.generation ?? (live.kind === "Pod" ? 1 : undefined)) !== 1) return claim;
  const { leaves } = asStored(claim, wanted, wanted, live, rules);
  return { ...claim, leaves: claim.leaves.map((leaf, at) => (leaf.path[0] === "spec" && leaves[at]) || leaf) };
}

/** The fields that `after` has and `before` lacks, in the maps that hold these leaves. Those of `spec` itself never go. */
export function additionsBeside(
  leaves: readonly { readonly path: Path }[],
  before: JsonObject,
  after: JsonObject,
  { schema, digest }: { readonly schema: MergeSchema | undefined; readonly digest: Digest },
): ClaimedLeaf[] {
  const [ours, ends] = [
    idsOnTheWayTo(leaves),
    new Set(leaves.filter((leaf) => !isItem(leaf)).map(({ path }) => idOf(path))),
  ];
  const added: ClaimedLeaf[] = [];
  const visit = (sent: Json | undefined, found: Json | undefined, path: Path, node: MergeSchema | undefined): void => {
    if (Array.isArray(found) && !ends.has(idOf(path))) {
      for (const [index, item] of found.entries()) {
        const steps = [index, node && itemStep(item, node)].filter((step) => step !== undefined);
        const step = steps.find((one) => ours.has(idOf([...path, one])));
        if (step !== undefined) visit(childAt(sent, step), item, [...path, step], node);
      }
    }
    const last = path.at(-1);
    for (const [name, child] of isJsonObject(found) ? Object.entries(found) : []) {
      const inner = [...path, name];
      if (typeof last === "object" && "keys" in last && Object.hasOwn(last.keys, name)) continue;
      if (ours.has(idOf(inner))) visit(childAt(sent, name), child, inner, node?.field(name));
      else if (path.length > 1 && childAt(sent, name) === undefined) added.push({ path: inner, digest: digest(child) });
    }
  };
  visit({ ...before }, { ...after, metadata: undefined }, [], schema);
  return added;
}

/** The fields that the server took and did not store, as when they are misspelt. */
export function droppedFields({ leaves }: Claim, wanted: JsonObject, live: JsonObject, rules: Rules): Path[] {
  return leaves.flatMap(({ path, stored }) => {
    if (stored === undefined || isOnlyCondition(path, live, rules)) return [];
    const part = firstMissingField(valueAt(wanted, path), valueAt(live, path), path, "values");
    return part === undefined ? [] : [part];
  });
}
