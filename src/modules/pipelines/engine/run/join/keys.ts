/**
 * The keys under which a join finds rows. Whenever the condition of an edge holds, its terms have exactly one key in
 * common, so no match is missed and none is found twice.
 */
import { isJsonObject, isList, type Json, type JsonObject, ownValue } from "../../../../../formats/json.ts";
import { EvaluationError, RowLimitError } from "../../api/errors.ts";
import type { Language } from "../../api/types.ts";
import { compileExpression } from "../../expressions/expression.ts";
import { keysOf } from "../../expressions/values/access.ts";
import { indexKey } from "../../expressions/values/compare.ts";
import type { EvalContext } from "../../expressions/values/context.ts";
import { asList, asMap, asText, type CallSite } from "../../expressions/values/convert.ts";
import type { Term } from "../../plan/join-terms.ts";
import { shorten } from "../state/row-ids.ts";

/** A term of an equality has one key, which is kept without a list around it. An empty list matches nothing. */
export type Keys = string | readonly string[];

export function countOf(keys: Keys): number {
  return typeof keys === "string" ? 1 : keys.length;
}

const maxKeyLength = 128;

/** The closure takes a joined row in which at least the term's side is present. */
export function compileTerm(
  { tree, role, object }: Term,
  language: Language,
): (row: JsonObject, context: EvalContext) => Keys {
  const evaluate = compileExpression(tree, language);
  const { dialect } = language;
  const site = { dialect, location: tree.location };

  const read = (row: JsonObject, context: EvalContext): Json | undefined => {
    const root = object === undefined ? row : ownValue(row, object);
    if (root == null) return undefined;
    context.readMissing = false;
    try {
      const value = evaluate(root, context);
      // A key from the predicate is checked again on each tuple. A key under `index` is not, so it is checked here.
      return object !== undefined && dialect.toleratesNull && context.readMissing ? undefined : value;
    } catch (error) {
      const failed = error instanceof EvaluationError && !(error instanceof RowLimitError);
      if (failed && dialect.toleratesNull && context.readMissing) return undefined;
      throw error;
    }
  };
  const keysOfValue = (value: Json | undefined, context: EvalContext): Keys => {
    const key = indexKey(value, dialect, context, site.location);
    return key === undefined ? [] : shorten(key, maxKeyLength);
  };

  return (row, context) => {
    const value = read(row, context);
    if (role === "value") return keysOfValue(value, context);
    if (value == null) return [];
    if (role === "labels") return labelKeys(asMap(value, site), site, context);
    if (role === "selector") return selectorKeys(asMap(value, site), site, context);
    return [...new Set(asList(value, site, context).flatMap((item) => keysOfValue(item, context)))];
  };
}

const anyLabels = "";

function labelKey(name: string, value?: string): string {
  return shorten(value === undefined ? `?${name}` : `${name.length}:${name}=${value}`, maxKeyLength);
}

function labelKeys(labels: JsonObject, site: CallSite, context: EvalContext): Keys {
  const keys = [anyLabels];
  for (const name of keysOf(labels, context, site.location)) {
    const value = labels[name];
    keys.push(labelKey(name));
    if (typeof value === "string") keys.push(labelKey(name, value));
  }
  return keys;
}

/** A selector in which no required label is found is tried against all labels, and `@selector` decides. */
function selectorKeys(selector: JsonObject, site: CallSite, context: EvalContext): Keys {
  const { matchLabels, matchExpressions } = selector;
  const labels = isJsonObject(matchLabels) ? matchLabels : isList(matchExpressions) ? {} : selector;
  for (const name of keysOf(labels, context, site.location)) {
    const value = labels[name];
    if (typeof value !== "object") return [labelKey(name, asText(value, site, context))];
  }
  let keys = [anyLabels];
  for (const requirement of isList(matchExpressions) ? asList(matchExpressions, site, context) : []) {
    const { key, operator, values } = asMap(requirement, site);
    if (typeof key !== "string") continue;
    if (operator === "Exists") keys = [labelKey(key)];
    if (operator === "In")
      return [
        ...new Set(asList(values ?? [], site, context).map((value) => labelKey(key, asText(value, site, context)))),
      ];
  }
  return keys;
}

/** Every way to take one key from each part. With no parts there is one key, which all rows share. */
export function compositeKeys(parts: readonly Keys[]): readonly string[] {
  let prefix = "";
  // The plan puts the only part that can have several keys last.
  for (let index = 0; index < parts.length - 1; index += 1) prefix += `${parts[index]?.length}:${parts[index]}`;
  const last = parts.at(-1) ?? "";
  return typeof last === "string" ? [prefix + last] : last.map((key) => prefix + key);
}
