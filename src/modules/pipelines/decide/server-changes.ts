/** Compares a write with the server's reply, so that defaults and normalised values do not later count as drift. */

import { childAt, type Path, valueAt } from "../../../formats/field-path.ts";
import { covers, isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import type { MergeSchema } from "../../../formats/patch/schema.ts";
import { firstMissingField } from "../../../runtime/target-writes/missing-fields.ts";
import type { LiveObject } from "../api/objects.ts";
import type { Digest, OwnedField, Ownership } from "../api/ownership.ts";
import { hasGap, isItem, isStoredAsSent, itemStep, pathId, prefixIds, uniqueByPath } from "./fields/split.ts";
import { isOnlyCondition, type Rules } from "./plan.ts";

export function withServerChanges(
  ownership: Ownership,
  wanted: JsonObject,
  sent: JsonObject,
  reply: JsonObject,
  rules: Rules,
): Ownership {
  const fields = ownership.fields.map((field): OwnedField => {
    const [value, found] = [valueAt(wanted, field.path), valueAt(reply, field.path)];
    if (value === undefined) return field;
    // The field was never sent, so the server did not drop it.
    if (hasGap(sent, field.path)) return { ...field, stored: undefined };
    // A map may have others' keys too. Recording its digest would make those keys ours.
    const isLoose = ownership.created || value === null || isJsonObject(found);
    const agrees = isItem(field)
      ? found !== undefined
      : isLoose
        ? covers(found, value)
        : sameJson(found ?? null, value);
    return { ...field, stored: agrees ? undefined : rules.digest(found) };
  });
  const added = ownership.fields.every(isStoredAsSent) ? [] : additionsBeside(ownership.fields, sent, reply, rules);
  const defaults = uniqueByPath([...(ownership.defaults ?? []), ...added]);
  return { ...ownership, fields, defaults: defaults.length > 0 ? defaults : undefined };
}

/** For a lost reply to a create: if `spec` is unchanged since then, the live object serves as the reply. */
export function withCreationChanges(
  ownership: Ownership,
  wanted: JsonObject,
  live: LiveObject,
  rules: Rules,
): Ownership {
  // Older servers give a pod no generation, but its spec is almost immutable.
  if ((live.metadata.generation ?? (live.kind === "Pod" ? 1 : undefined)) !== 1) return ownership;
  const { fields } = withServerChanges(ownership, wanted, wanted, live, rules);
  return {
    ...ownership,
    fields: ownership.fields.map((field, at) => (field.path[0] === "spec" && fields[at]) || field),
  };
}

/** The fields that `after` has and `before` lacks, in the maps that hold `fields`, but not directly in `spec`. */
export function additionsBeside(
  fields: readonly { readonly path: Path }[],
  before: JsonObject,
  after: JsonObject,
  { schema, digest }: { readonly schema: MergeSchema | undefined; readonly digest: Digest },
): OwnedField[] {
  const ours = prefixIds(fields);
  const ends = new Set(fields.filter((field) => !isItem(field)).map(({ path }) => pathId(path)));
  const added: OwnedField[] = [];
  const visit = (sent: Json | undefined, found: Json | undefined, path: Path, node: MergeSchema | undefined): void => {
    if (Array.isArray(found) && !ends.has(pathId(path))) {
      for (const [index, item] of found.entries()) {
        const steps = [index, node && itemStep(item, node)].filter((step) => step !== undefined);
        const step = steps.find((one) => ours.has(pathId([...path, one])));
        if (step !== undefined) visit(childAt(sent, step), item, [...path, step], node);
      }
    }
    const last = path.at(-1);
    for (const [name, child] of isJsonObject(found) ? Object.entries(found) : []) {
      const inner = [...path, name];
      if (typeof last === "object" && "keys" in last && Object.hasOwn(last.keys, name)) continue;
      if (ours.has(pathId(inner))) visit(childAt(sent, name), child, inner, node?.field(name));
      else if (path.length > 1 && childAt(sent, name) === undefined) added.push({ path: inner, digest: digest(child) });
    }
  };
  visit({ ...before }, { ...after, metadata: undefined }, [], schema);
  return added;
}

/** The fields that the server accepted but did not store, such as misspelt ones. */
export function droppedFields({ fields }: Ownership, wanted: JsonObject, live: JsonObject, rules: Rules): Path[] {
  return fields.flatMap(({ path, stored }) => {
    if (stored === undefined || isOnlyCondition(path, live, rules)) return [];
    const part = firstMissingField(valueAt(wanted, path), valueAt(live, path), path, "values");
    return part === undefined ? [] : [part];
  });
}
