/** States what is to be proved: that no object which the old schema accepts is refused by one change. */

import type { Probe } from "../api/finding.ts";
import { each } from "../api/path.ts";
import { type CelRule, rulesOf, type Schema } from "../api/schema.ts";
import { isTransition } from "../schema/cel/tokens.ts";
import { and, type Formula, not } from "./logic/formula.ts";
import {
  isSet,
  type Location,
  locationUnder,
  mergeAlike,
  schemaUnder,
  topLocation,
  typedAlike,
  viewOf,
} from "./logic/locations.ts";
import { judgesOnlyUpdates } from "./translate/expressions.ts";
import { factsUnder } from "./translate/facts.ts";
import { fitting } from "./translate/keywords.ts";
import { outcomeOfRule } from "./translate/rules.ts";

export interface SchemaPair {
  readonly old: Schema;
  readonly next: Schema;
}

export interface Goal {
  readonly probe: Probe;
  /** The highest node whose keywords or rules can constrain the value. The nodes above it do not matter. */
  readonly top: SchemaPair;
  /** The node that the finding is about. */
  readonly target: SchemaPair;
  /** The nodes from the root to the target. */
  readonly chain: readonly SchemaPair[];
  readonly topLocation: Location;
  readonly location: Location;
  /** What the old schema guarantees, and that the target exists. */
  readonly facts: Formula;
  /** True of each object that the change refuses. */
  readonly refusal: Formula;
  /** The part of that in which a rule is plainly false, and no error. */
  readonly plainRefusal: Formula;
}

/** `undefined` if the path leads nowhere in one of the schemas. With `isWhole`, the top is the root. */
export function goalOf(probe: Probe, root: SchemaPair, isWhole = false): Goal | undefined {
  const chain = [root];
  for (const step of probe.at) {
    const { old: from, next: to } = chain.at(-1) as SchemaPair;
    const [old, next] = [schemaUnder(from, step), schemaUnder(to, step)];
    // A list's items are not a map's values.
    if (!old || !next || (from.type && to.type && from.type !== to.type)) return undefined;
    chain.push({ old, next });
  }
  const depth = isWhole
    ? 0
    : chain.findIndex(({ old }, index) => index === probe.at.length || constrainsDescendants(old));
  const [top, target] = [chain[depth] as SchemaPair, chain.at(-1) as SchemaPair];
  const start = topLocation(top.old);
  const location = probe.at.slice(depth).reduce((parent, step) => {
    if (step === each) parent.pickedBy = "the finding";
    return locationUnder(parent, step);
  }, start);
  const refusals = probe.cel
    ? refusalsByRule(probe.cel.rule, location, chain)
    : refusalsByKeywords(probe.constraints ?? {}, location, target);
  return {
    probe,
    top,
    target,
    chain,
    topLocation: start,
    location,
    ...refusals,
    facts: and(location.exists, factsUnder(start)),
  };
}

function constrainsDescendants(schema: Schema): boolean {
  const { allOf, anyOf, oneOf, not: negated, maxProperties, maxItems, additionalProperties } = schema;
  const lists = [rulesOf(schema), allOf, anyOf, oneOf, schema.enum, schema["x-kubernetes-list-map-keys"]];
  return (
    lists.some((list) => list?.length) ||
    negated !== undefined ||
    maxProperties !== undefined ||
    maxItems === 0 ||
    additionalProperties === false
  );
}

type Refusals = Pick<Goal, "refusal" | "plainRefusal">;

function refusalsByKeywords(constraints: Schema, location: Location, { next }: SchemaPair): Refusals {
  const refusal = not(fitting({ location, schema: next }, constraints));
  return { refusal, plainRefusal: refusal };
}

function refusalsByRule(rule: CelRule, location: Location, chain: readonly SchemaPair[]): Refusals {
  const { old, next } = chain.at(-1) as SchemaPair;
  if (!typedAlike(old, next)) return { refusal: true, plainRefusal: true };
  const { yes, no } = outcomeOfRule(rule, { location, schema: next });
  // An update that this rule judges has passed the old rules about updates, if both find the same stored value.
  const isMatchedAlike = chain.slice(0, -1).every((pair) => mergeAlike(pair.old, pair.next));
  if (isTransition(rule) && !isMatchedAlike) return { refusal: true, plainRefusal: true };
  const passed = (judgesOnlyUpdates(rule) ? rulesOf(old).filter(judgesOnlyUpdates) : []).map(
    (one) => outcomeOfRule(one, viewOf(location)).yes,
  );
  return { refusal: and(isSet(location), not(yes), ...passed), plainRefusal: and(isSet(location), no) };
}
