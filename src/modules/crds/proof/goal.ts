/** Is there an object that the old schema accepts and that one change refuses? */

import type { Probe } from "../api/finding.ts";
import { each } from "../api/path.ts";
import { type CelRule, rulesOf, type Schema } from "../api/schema.ts";
import { isTransition } from "../schema/cel/tokens.ts";
import { and, type Formula, not } from "./logic/formula.ts";
import {
  isSet,
  mergeAlike,
  type Place,
  placeUnder,
  schemaUnder,
  topPlace,
  typedAlike,
  viewOf,
} from "./logic/locations.ts";
import { judgesOnlyUpdates } from "./translate/expressions.ts";
import { factsUnder } from "./translate/facts.ts";
import { fitting } from "./translate/keywords.ts";
import { outcomeOfRule } from "./translate/rules.ts";

export interface Pair {
  readonly old: Schema;
  readonly next: Schema;
}

export interface Question {
  readonly probe: Probe;
  /** The highest node that has a say in the value. Above it, an object can hold whatever it accepts. */
  readonly top: Pair;
  /** The node that the finding is about. */
  readonly site: Pair;
  /** From the root to the site. */
  readonly chain: readonly Pair[];
  readonly topPlace: Place;
  readonly place: Place;
  /** What the old schema says, and that the site exists. */
  readonly facts: Formula;
  /** True of each object that the change refuses. */
  readonly refusal: Formula;
  /** The part of that in which a rule is plainly false, and no error. */
  readonly plainRefusal: Formula;
}

/** `undefined` if the path leads nowhere in one of the schemas. With `isWhole`, the top is the root. */
export function questionOf(probe: Probe, root: Pair, isWhole = false): Question | undefined {
  const chain = [root];
  for (const step of probe.at) {
    const { old: from, next: to } = chain.at(-1) as Pair;
    const [old, next] = [schemaUnder(from, step), schemaUnder(to, step)];
    // A list's items are not a map's values.
    if (!old || !next || (from.type && to.type && from.type !== to.type)) return undefined;
    chain.push({ old, next });
  }
  const depth = isWhole ? 0 : chain.findIndex(({ old }, index) => index === probe.at.length || hasASay(old));
  const [top, site] = [chain[depth] as Pair, chain.at(-1) as Pair];
  const start = topPlace(top.old);
  const place = probe.at.slice(depth).reduce((parent, step) => {
    if (step === each) parent.pickedBy = "the finding";
    return placeUnder(parent, step);
  }, start);
  const refusals = probe.cel
    ? refusalsByRule(probe.cel.rule, place, chain)
    : refusalsByKeywords(probe.demands ?? {}, place, site);
  return { probe, top, site, chain, topPlace: start, place, ...refusals, facts: and(place.exists, factsUnder(start)) };
}

function hasASay(schema: Schema): boolean {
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

type Refusals = Pick<Question, "refusal" | "plainRefusal">;

function refusalsByKeywords(demands: Schema, place: Place, { next }: Pair): Refusals {
  const refusal = not(fitting({ place, schema: next }, demands));
  return { refusal, plainRefusal: refusal };
}

function refusalsByRule(rule: CelRule, place: Place, chain: readonly Pair[]): Refusals {
  const { old, next } = chain.at(-1) as Pair;
  if (!typedAlike(old, next)) return { refusal: true, plainRefusal: true };
  const { yes, no } = outcomeOfRule(rule, { place, schema: next });
  // An update that this rule judges has passed the old rules about updates, if both find the same stored value.
  const isMatchedAlike = chain.slice(0, -1).every((pair) => mergeAlike(pair.old, pair.next));
  if (isTransition(rule) && !isMatchedAlike) return { refusal: true, plainRefusal: true };
  const passed = (judgesOnlyUpdates(rule) ? rulesOf(old).filter(judgesOnlyUpdates) : []).map(
    (one) => outcomeOfRule(one, viewOf(place)).yes,
  );
  return { refusal: and(isSet(place), not(yes), ...passed), plainRefusal: and(isSet(place), no) };
}
