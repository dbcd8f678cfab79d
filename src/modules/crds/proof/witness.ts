/** Searches for a value that the old schema accepts and a change refuses. Each candidate is judged in full. */

import { valueAt } from "../../../formats/field-path.ts";
import { isJsonObject, isList, type Json, stringifyJson } from "../../../formats/json.ts";
import type { ValuePath } from "../api/path.ts";
import { rulesOf } from "../api/schema.ts";
import { isSurelyAccepted, readAs, verdictOfRule, verdictOn } from "./accepts.ts";
import { first, hintsIn, spreading, valuesFor, variantsOf } from "./examples.ts";
import type { Question } from "./goal.ts";
import { and } from "./logic/formula.ts";
import { pathIn } from "./logic/locations.ts";

const limits = { tries: 120, updates: 16, removals: 40, characters: 300_000 };

/** The part of a value of the top that the finding is about. */
export function siteIn(whole: Json, { place }: Question): Json | undefined {
  return valueAt(whole, pathIn(whole, place.steps ?? []));
}

/** A value of the top. */
export function witnessTo(question: Question): Json | undefined {
  const isWitness = (whole: Json): boolean =>
    isRefused(whole, question) &&
    isSurelyAccepted(whole, question.top.old) &&
    stringifyJson(whole).length <= limits.characters;
  let witness = first(candidates(question), isWitness);
  // Fields are dropped for as long as it stays a witness.
  for (let left = limits.removals; witness !== undefined && left > 0; ) {
    const whole: Json = witness;
    const path = pathIn(whole, question.place.steps ?? []);
    const smaller = first(withOneFieldLess(valueAt(whole, path) ?? null), (one) => {
      return left-- > 0 && isWitness(replaced(whole, path, one));
    });
    if (smaller === undefined) break;
    witness = replaced(whole, path, smaller);
  }
  return witness;
}

/** Two values of the top: the old schema allows the update from one to the other, and the new rule does not. */
export function refusedUpdate(question: Question): readonly [stored: Json, written: Json] | undefined {
  const { old, next } = question.top;
  const valid: Json[] = [];
  for (const one of candidates(question)) {
    if (!isSurelyAccepted(one, old)) continue;
    valid.push(one);
    const updates = valid.flatMap((other) => [[other, one] as const, [one, other] as const]);
    const found = updates.find(
      ([stored, written]) =>
        isRefused(written, question, stored) &&
        isSurelyAccepted(written, old, stored) &&
        // Where the change is to the key of an item, the rule is not run at all.
        verdictOn(readAs(written, next).value ?? null, next, readAs(stored, next).value) === false,
    );
    if (found || valid.length === limits.updates) return found;
  }
  return undefined;
}

function candidates(question: Question): Iterable<Json> {
  const { topPlace, place, top, site, probe, facts, refusal, plainRefusal } = question;
  const hints = hintsIn([...(probe.cel ? [probe.cel.rule] : []), ...rulesOf(site.old)]);
  function* seeds(): Generator<Json> {
    for (const goal of new Set([plainRefusal, refusal, true])) yield* valuesFor(topPlace, and(goal, facts));
  }
  function* changesOf(whole: Json): Generator<Json> {
    const path = pathIn(whole, place.steps ?? []);
    for (const one of variantsOf(valueAt(whole, path) ?? null, site.old, hints)) yield replaced(whole, path, one);
    if (path.length > 0 && !isSurelyAccepted(whole, top.old))
      yield* variantsOf(whole, top.old, hintsIn(question.chain.flatMap(({ old }) => rulesOf(old))));
  }
  return spreading(seeds(), changesOf, limits.tries);
}

/** By this very change, once the new schema has pruned it and filled in its defaults. */
function isRefused(whole: Json, question: Question, stored?: Json): boolean {
  const { probe, top, site } = question;
  const [value, earlier] = [whole, stored].map((one) => {
    const read = one === undefined ? undefined : readAs(one, top.next).value;
    return read === undefined ? undefined : siteIn(read, question);
  });
  if (value === undefined || siteIn(whole, question) === undefined) return false;
  if (probe.cel) return verdictOfRule(probe.cel.rule, value, site.next, earlier) === false;
  return verdictOn(value, probe.demands ?? {}) === false && verdictOn(value, site.next) === false;
}

function replaced(root: Json, [step, ...rest]: ValuePath, value: Json): Json {
  if (step === undefined) return value;
  const child = replaced(valueAt(root, [step]) ?? null, rest, value);
  if (isList(root)) return root.map((item, index) => (index === step ? child : item));
  return isJsonObject(root) ? { ...root, [step]: child } : root;
}

function* withOneFieldLess(value: Json): Generator<Json> {
  const entries = isList(value) ? [...value.entries()].slice(0, 2) : isJsonObject(value) ? Object.entries(value) : [];
  for (const [step, child = null] of entries) {
    if (typeof step === "string") yield Object.fromEntries([...entries].filter(([key]) => key !== step));
    for (const smaller of withOneFieldLess(child)) yield replaced(value, [step], smaller);
  }
}
