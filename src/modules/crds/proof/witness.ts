/** Searches for a value that the old schema accepts and a change refuses. Each candidate is judged in full. */

import { valueAt } from "../../../formats/field-path.ts";
import { isJsonObject, isList, type Json, stringifyJson } from "../../../formats/json.ts";
import type { ValuePath } from "../api/path.ts";
import { rulesOf } from "../api/schema.ts";
import { isSurelyAccepted, readAs, verdictOfRule, verdictOn } from "./accepts.ts";
import { breadthFirst, first, hintsIn, valuesFor, variantsOf } from "./examples.ts";
import type { Goal } from "./goal.ts";
import { and } from "./logic/formula.ts";
import { pathIn } from "./logic/locations.ts";

const limits = { tries: 120, updates: 16, removals: 40, characters: 300_000 };

/** The part of a value of the top node that the finding is about. */
export function targetIn(whole: Json, { location }: Goal): Json | undefined {
  return valueAt(whole, pathIn(whole, location.steps ?? []));
}

/** The witness is a value of the goal's top node. */
export function witnessTo(goal: Goal): Json | undefined {
  const isWitness = (whole: Json): boolean =>
    isRefused(whole, goal) && isSurelyAccepted(whole, goal.top.old) && stringifyJson(whole).length <= limits.characters;
  let witness = first(candidates(goal), isWitness);
  // Fields are dropped for as long as it stays a witness.
  for (let left = limits.removals; witness !== undefined && left > 0; ) {
    const whole: Json = witness;
    const path = pathIn(whole, goal.location.steps ?? []);
    const smaller = first(withOneFieldLess(valueAt(whole, path) ?? null), (one) => {
      return left-- > 0 && isWitness(replaced(whole, path, one));
    });
    if (smaller === undefined) break;
    witness = replaced(whole, path, smaller);
  }
  return witness;
}

/** Two values of the top node: the old schema allows the update from one to the other, and the new rule does not. */
export function refusedUpdate(goal: Goal): readonly [stored: Json, written: Json] | undefined {
  const { old, next } = goal.top;
  const valid: Json[] = [];
  for (const one of candidates(goal)) {
    if (!isSurelyAccepted(one, old)) continue;
    valid.push(one);
    const updates = valid.flatMap((other) => [[other, one] as const, [one, other] as const]);
    const found = updates.find(
      ([stored, written]) =>
        isRefused(written, goal, stored) &&
        isSurelyAccepted(written, old, stored) &&
        // Where the change is to the key of an item, the rule is not run at all.
        verdictOn(readAs(written, next).value ?? null, next, readAs(stored, next).value) === false,
    );
    if (found || valid.length === limits.updates) return found;
  }
  return undefined;
}

function candidates(goal: Goal): Iterable<Json> {
  const { topLocation, location, top, target, probe, facts, refusal, plainRefusal } = goal;
  const hints = hintsIn([...(probe.cel ? [probe.cel.rule] : []), ...rulesOf(target.old)]);
  function* seeds(): Generator<Json> {
    for (const one of new Set([plainRefusal, refusal, true])) yield* valuesFor(topLocation, and(one, facts));
  }
  function* changesOf(whole: Json): Generator<Json> {
    const path = pathIn(whole, location.steps ?? []);
    for (const one of variantsOf(valueAt(whole, path) ?? null, target.old, hints)) yield replaced(whole, path, one);
    if (path.length > 0 && !isSurelyAccepted(whole, top.old))
      yield* variantsOf(whole, top.old, hintsIn(goal.chain.flatMap(({ old }) => rulesOf(old))));
  }
  return breadthFirst(seeds(), changesOf, limits.tries);
}

/** Whether this change, and not another, refuses the value after the new schema has pruned and defaulted it. */
function isRefused(whole: Json, goal: Goal, stored?: Json): boolean {
  const { probe, top, target } = goal;
  const [value, earlier] = [whole, stored].map((one) => {
    const read = one === undefined ? undefined : readAs(one, top.next).value;
    return read === undefined ? undefined : targetIn(read, goal);
  });
  if (value === undefined || targetIn(whole, goal) === undefined) return false;
  if (probe.cel) return verdictOfRule(probe.cel.rule, value, target.next, earlier) === false;
  return verdictOn(value, probe.constraints ?? {}) === false && verdictOn(value, target.next) === false;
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
