/** The two ways in which the fragments of a `@project` combine. */
import { isJsonObject, isList, type Json, type JsonObject, ownValue } from "../../../../../formats/json.ts";
import { EvaluationError } from "../../api/errors.ts";
import type { Language } from "../../api/types.ts";
import { compileExpression } from "../../expressions/expression.ts";
import { setAt } from "../../expressions/paths/write.ts";
import type { Expression, MapExpression } from "../../expressions/syntax/tree.ts";
import { chargeValue, copyOf, keysOf, putKey, typeOf } from "../../expressions/values/access.ts";
import { charge, checkDepth, type EvalContext } from "../../expressions/values/context.ts";
import { plainKeys } from "../../plan/fields-read.ts";
import type { Transform } from "./per-row.ts";

export function mergeFragments(fragments: readonly Expression[], language: Language): Transform {
  const parts = fragments.map((tree) => ({ evaluate: compileExpression(tree, language), location: tree.location }));
  return (row, context) => {
    let built: JsonObject | undefined;
    for (const { evaluate, location } of parts) {
      const fragment = asMap(evaluate(row, context), location);
      built = built === undefined ? fragment : mergeMaps(built, fragment, context, location, 0);
    }
    return built ?? {};
  };
}

function mergeMaps(
  left: JsonObject,
  right: JsonObject,
  context: EvalContext,
  location: string,
  depth: number,
): JsonObject {
  checkDepth(depth, location);
  const merged = copyOf(left, context, location);
  for (const key of keysOf(right, context, location)) {
    const [before, after = null] = [ownValue(left, key), right[key]];
    if (isJsonObject(before) && isJsonObject(after)) {
      putKey(merged, key, mergeMaps(before, after, context, location, depth + 1));
    } else if (isList(before) && isList(after)) {
      charge(context, before.length + after.length, location);
      putKey(merged, key, before.concat(after));
    } else putKey(merged, key, after);
  }
  return merged;
}

export function assignFragments({ entries, location: whole }: MapExpression, language: Language): Transform {
  const writes = entries.map(({ key, value }) => {
    const evaluate = compileExpression(value, language);
    const { location } = value;
    const keys = typeof key === "string" ? [key] : plainKeys(key);
    return (built: JsonObject, row: JsonObject, context: EvalContext): JsonObject => {
      const result = evaluate(row, context);
      if (keys === undefined && typeof key !== "string")
        return asMap(setAt(built, key, result ?? null, context, row), location);
      if (keys !== undefined && keys.length > 0) return assign(built, keys, 0, result ?? null, context, location);
      const fragment = asMap(result, location);
      const copy = copyOf(built, context, location);
      for (const name of keysOf(fragment, context, location)) putKey(copy, name, fragment[name] ?? null);
      return copy;
    };
  });
  return (row, context) => {
    const built = writes.reduce<JsonObject>((map, write) => write(map, row, context), {});
    // Charge the serialized size, so that shared references cannot hide a row that is too large to walk.
    chargeValue(built, context, whole);
    return built;
  };
}

/** A parent that is not a map is replaced by one. */
function assign(
  target: Json | undefined,
  keys: readonly string[],
  depth: number,
  value: Json,
  context: EvalContext,
  location: string,
): JsonObject {
  checkDepth(depth, location);
  const copy = isJsonObject(target) ? copyOf(target, context, location) : {};
  const key = keys[depth] ?? "";
  const last = depth === keys.length - 1;
  putKey(copy, key, last ? value : assign(ownValue(copy, key), keys, depth + 1, value, context, location));
  return copy;
}

function asMap(value: Json | undefined, location: string): JsonObject {
  if (!isJsonObject(value)) throw new EvaluationError(location, `must yield a map, not ${typeOf(value)}`);
  return value;
}
