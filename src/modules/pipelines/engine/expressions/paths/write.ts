/** Writes a value at a path, without mutating the original. */
import { isJsonObject, isList, type Json } from "../../../../../formats/json.ts";
import { EvaluationError } from "../../api/errors.ts";
import type { Path, Step } from "../syntax/tree.ts";
import { copyOf, putKey, typeOf } from "../values/access.ts";
import { charge, checkDepth, type EvalContext } from "../values/context.ts";
import { type ChildKey, childAt, isMember, type PathSearch, passes, selectedKeys } from "./read.ts";

interface Write extends PathSearch {
  readonly steps: readonly Step[];
  readonly value: Json;
  /** The index of the first `..` step. No later step creates a key, since that would add the key to every map. */
  readonly firstDescent: number;
}

type Change = readonly [ChildKey, Json];

/**
 * A copy of `target` with `value` at `path`, sharing all that is off the path. Missing or null parents are created and
 * lists padded with nulls; filters and wildcards write every match. A parent of the wrong type is an `EvaluationError`.
 * `row` is what `$` means in a filter, by default `target`. For dotted keys, give steps of the kind `key`.
 */
export function setAt(
  target: Json,
  { steps, location }: Pick<Path, "steps" | "location">,
  value: Json,
  context: EvalContext,
  row: Json = target,
): Json {
  const firstDescent = steps.findIndex(({ kind }) => kind === "descend");
  const result = writeFrom(target, 0, { steps, value, firstDescent, row, context, location }, 0);
  return result === undefined ? target : result;
}

/** `undefined` if nothing matches. */
function writeFrom(target: Json | undefined, index: number, write: Write, depth: number): Json | undefined {
  const step = write.steps[index];
  if (step === undefined) return write.value;
  checkDepth(depth, write.location);
  charge(write.context, 1, write.location);
  const descends = step.kind === "descend";
  const creates = (isMember(step) || step.kind === "union") && (write.firstDescent < 0 || index < write.firstDescent);
  const changes: Change[] = [];
  for (const key of selectedKeys(target, step, write)) {
    const child = childAt(target, key);
    if (child === undefined && !creates) continue;
    if (step.kind === "filter" && !passes(step.test, child ?? null, write, depth + 1)) continue;
    const changed = writeFrom(child, descends ? index : index + 1, write, depth + 1);
    if (changed !== undefined) changes.push([key, changed]);
  }
  const copy = changes.length === 0 ? undefined : withChanges(target, changes, write);
  if (!descends) return copy;
  // Children are written before their parent, so that `..` never searches the value being written.
  return writeFrom(copy ?? target, index + 1, write, depth) ?? copy;
}

function withChanges(target: Json | undefined, changes: readonly Change[], write: Write): Json {
  const parent = target ?? (typeof changes[0]?.[0] === "number" ? [] : {});
  if (isList(parent)) return listWith(parent, changes, write);
  if (!isJsonObject(parent)) throw cannotSet(changes[0]?.[0], parent, write);
  const copy = copyOf(parent, write.context, write.location);
  for (const [key, value] of changes) {
    if (typeof key !== "string") throw cannotSet(key, parent, write);
    putKey(copy, key, value);
  }
  return copy;
}

function listWith(list: readonly Json[], changes: readonly Change[], write: Write): Json {
  charge(write.context, list.length, write.location);
  const copy = [...list];
  for (const [key, value] of changes) {
    if (typeof key !== "number") throw cannotSet(key, list, write);
    const index = key < 0 ? key + list.length : key;
    if (index < 0) throw new EvaluationError(write.location, "cannot set an item before the start of a list");
    charge(write.context, Math.max(index - copy.length, 0), write.location);
    while (copy.length < index) copy.push(null);
    copy[index] = value;
  }
  return copy;
}

function cannotSet(key: ChildKey | undefined, parent: Json, { location }: Write): EvaluationError {
  return new EvaluationError(
    location,
    `cannot set ${typeof key === "number" ? "an item" : "a key"} of ${typeOf(parent)}`,
  );
}
