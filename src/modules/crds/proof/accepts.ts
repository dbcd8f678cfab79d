/** Whether the API server would accept a generated value: its keywords, formats and rules, at every depth. */

import { valueAt } from "../../../formats/field-path.ts";
import { isList, type Json, sameJson } from "../../../formats/json.ts";
import { isDnsSubdomain } from "../../../formats/names.ts";
import { childValuesOf, ownField } from "../api/path.ts";
import { type CelRule, childOf, isEmbedded, rulesOf, type Schema } from "../api/schema.ts";
import { evaluateRule } from "../schema/cel/evaluate.ts";
import { isTransition } from "../schema/cel/tokens.ts";
import { pruneAndDefault } from "../schema/prune.ts";
import { allValid, type Verdict } from "../schema/validate.ts";
import { fits, opposite } from "./logic/fits.ts";
import { reduced } from "./logic/formula.ts";
import { topLocation, viewOf } from "./logic/locations.ts";
import { loopDepth } from "./translate/expressions.ts";
import { outcomeOfRule } from "./translate/rules.ts";

const maxCost = 1_000_000;

/** The value with its defaults, and without what is pruned. */
export function readAs(value: Json, schema: Schema): { value: Json | undefined; isWhole: boolean } {
  const { value: read, pruned } = pruneAndDefault({ value }, { properties: { value: schema } });
  return { value: read.value, isWhole: pruned.length === 0 };
}

/** Whether the value is accepted with nothing pruned. With `stored`, as an update of that value. */
export function isSurelyAccepted(written: Json, schema: Schema, stored?: Json): boolean {
  const { value, isWhole } = readAs(written, schema);
  const earlier = stored === undefined ? undefined : readAs(stored, schema).value;
  return isWhole && value !== undefined && verdictOn(value, schema, earlier) === true;
}

/** The value must already be pruned and defaulted under the schema. */
export function verdictOn(value: Json, schema: Schema, stored?: Json): Verdict {
  const verdicts = [
    fits(value, schema),
    value === null || verdictOfJunctors(value, schema),
    !isEmbedded(schema) || hasPlainMetadata(value) || undefined,
  ];
  for (const [step, child = null] of childValuesOf(value)) {
    if (verdicts.includes(false)) return false;
    const of = childOf(schema, step);
    if (schema.additionalProperties === false && !ownField(schema.properties, String(step))) return false;
    if (of) verdicts.push(verdictOn(child, of, counterpart(child, step, schema, stored)));
  }
  if (verdicts.includes(false)) return false;
  return allValid([...verdicts, ...rulesOf(schema).map((rule) => verdictOfRule(rule, value, schema, stored))]);
}

function verdictOfJunctors(value: Json, { allOf, anyOf, oneOf, not: negated }: Schema): Verdict {
  // In a junctor, a format also refuses some values that are no strings.
  const of = (branch: Schema): Verdict =>
    branch.format && typeof value !== "string" ? undefined : verdictOn(value, branch);
  const [some, one] = [(anyOf ?? []).map(of), (oneOf ?? []).map(of)];
  return allValid([
    ...(allOf ?? []).map(of),
    some.length === 0 || opposite(allValid(some.map(opposite))),
    one.length === 0 || (one.includes(undefined) ? undefined : one.filter(Boolean).length === 1),
    !negated || opposite(of(negated)),
  ]);
}

function hasPlainMetadata(resource: Json): boolean {
  return Object.entries(valueAt(resource, ["metadata"]) ?? {}).every(
    ([key, name]) => key === "name" && typeof name === "string" && isDnsSubdomain(name),
  );
}

/** What a rule on the child has as `oldSelf`. Items have one only in a list with keys. */
export function counterpart(child: Json, step: string | number, parent: Schema, stored: Json = null): Json | undefined {
  if (typeof step === "string") return valueAt(stored, [step]);
  const keys = parent["x-kubernetes-list-map-keys"];
  if (!keys || !isList(stored)) return undefined;
  return stored.find((item) => keys.every((key) => sameJson(valueAt(item, [key]), valueAt(child, [key]))));
}

export function verdictOfRule(rule: CelRule, value: Json, schema: Schema, stored: Json = null): Verdict {
  if (value === null) return true;
  if (mayCostTooMuch(rule, value)) return undefined;
  if (!isTransition(rule)) return evaluateRule(rule, value, schema) ?? byFormula(rule, value, schema);
  if (rule.optionalOldSelf) return stored === null ? evaluateRule(rule, value, schema, true) : undefined;
  if (stored === null) return true;
  // `holds` binds both names to one value, so macros bind them anew.
  const update = `[self.stored].all(oldSelf, [self.value].all(self, (${rule.rule}\n)))`;
  return evaluateRule(
    { rule: update },
    { stored, value },
    { type: "object", properties: { stored: schema, value: schema } },
  );
}

/** The server refuses a value on which a rule does too much work. This errs on the high side. */
function mayCostTooMuch({ rule }: CelRule, value: Json): boolean {
  const largest = { collection: 1, text: 0 };
  const measure = (one: Json | undefined): void => {
    if (typeof one === "string") largest.text = Math.max(largest.text, one.length);
    if (typeof one !== "object" || one === null) return;
    largest.collection = Math.max(largest.collection, Object.keys(one).length);
    Object.values(one).forEach(measure);
  };
  measure(value);
  return rule.length * largest.collection ** loopDepth(rule) * (1 + largest.text / 40) > maxCost;
}

/** An error in the library may be its own, but a field that is missing is an error to the server too. */
function byFormula(rule: CelRule, value: Json, schema: Schema): Verdict {
  const { yes } = outcomeOfRule(rule, viewOf({ ...topLocation(schema), isGiven: true }));
  const left = reduced(yes, ({ on }) => on?.(value));
  return typeof left === "boolean" ? left : undefined;
}
