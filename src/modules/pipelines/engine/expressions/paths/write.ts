import { isJsonObject, isList, type Json } from "../../../../../formats/json.ts";
import { EvaluationError } from "../../contract/errors.ts";
import type { Path, Step } from "../syntax/tree.ts";
import { copyOf, putKey, typeOf } from "../values/access.ts";
import { type Context, charge, checkDepth } from "../values/context.ts";
import { childAt, isMember, type Place, passes, placesOf, type Search } from "./read.ts";

interface Write extends Search {
  readonly steps: readonly Step[];
  readonly value: Json;
  /** From this step on nothing is created, or `..` would add its key to every map. */
  readonly firstDescent: number;
}

type Change = readonly [Place, Json];

/**
 * A copy of `target` with `value` at `path`, sharing all that is off the path. Missing or null parents are created and
 * lists padded with nulls; filters and wildcards write every match. A parent of the wrong type is an `EvaluationError`.
 * `row` is what `$` means in a filter, by default `target`. For dotted keys, give steps of the kind `key`.
 */
export function setAt(
  target: Json,
  { steps, location }: Pick<Path, "steps" | "location">,
  value: Json,
  context: Context,
  row: Json = target,
): Json {
  const firstDescent = steps.findIndex(({ kind }) => kind === "descend");
  const result = written(target, 0, { steps, value, firstDescent, row, context, location }, 0);
  return result === undefined ? target : result;
}

/** `undefined` if nothing matches. */
function written(target: Json | undefined, index: number, write: Write, depth: number): Json | undefined {
  const step = write.steps[index];
  if (step === undefined) return write.value;
  checkDepth(depth, write.location);
  charge(write.context, 1, write.location);
  const descends = step.kind === "descend";
  const creates = (isMember(step) || step.kind === "union") && (write.firstDescent < 0 || index < write.firstDescent);
  const changes: Change[] = [];
  for (const place of placesOf(target, step, write)) {
    const child = childAt(target, place);
    if (child === undefined && !creates) continue;
    if (step.kind === "filter" && !passes(step.test, child ?? null, write, depth + 1)) continue;
    const changed = written(child, descends ? index : index + 1, write, depth + 1);
    if (changed !== undefined) changes.push([place, changed]);
  }
  const copy = changes.length === 0 ? undefined : withChanges(target, changes, write);
  if (!descends) return copy;
  // The inside comes first, so that the value being written is never searched.
  return written(copy ?? target, index + 1, write, depth) ?? copy;
}

function withChanges(target: Json | undefined, changes: readonly Change[], write: Write): Json {
  const parent = target ?? (typeof changes[0]?.[0] === "number" ? [] : {});
  if (isList(parent)) return listWith(parent, changes, write);
  if (!isJsonObject(parent)) throw cannotSet(changes[0]?.[0], parent, write);
  const copy = copyOf(parent, write.context, write.location);
  for (const [place, value] of changes) {
    if (typeof place !== "string") throw cannotSet(place, parent, write);
    putKey(copy, place, value);
  }
  return copy;
}

function listWith(list: readonly Json[], changes: readonly Change[], write: Write): Json {
  charge(write.context, list.length, write.location);
  const copy = [...list];
  for (const [place, value] of changes) {
    if (typeof place !== "number") throw cannotSet(place, list, write);
    const index = place < 0 ? place + list.length : place;
    if (index < 0) throw new EvaluationError(write.location, "cannot set an item before the start of a list");
    charge(write.context, Math.max(index - copy.length, 0), write.location);
    while (copy.length < index) copy.push(null);
    copy[index] = value;
  }
  return copy;
}

function cannotSet(place: Place | undefined, parent: Json, { location }: Write): EvaluationError {
  return new EvaluationError(
    location,
    `cannot set ${typeof place === "number" ? "an item" : "a key"} of ${typeOf(parent)}`,
  );
}
