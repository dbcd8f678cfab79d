import { isJsonObject, isList, type Json, type JsonObject, ownValue } from "../../../../../formats/json.ts";
import { matchesSelector, type Requirement } from "../../../../../formats/selector.ts";
import { EvaluationError } from "../../api/errors.ts";
import { keysOf, type MutableMap, putKey } from "../values/access.ts";
import type { EvalContext } from "../values/context.ts";
import { asList, asMap, asText, asValue, type CallSite, isNull, mismatch } from "../values/convert.ts";
import { binary, type Operators } from "./define.ts";

const setOperators: readonly Json[] = ["In", "NotIn", "Exists", "DoesNotExist"];

/** A number or boolean counts as its text, since YAML makes it easy to write one by mistake. */
function requiredText(value: Json, site: CallSite, context: EvalContext): string {
  if (typeof value === "object") throw mismatch("a string in a selector", value, site);
  return asText(value, site, context);
}

function equalities(labels: JsonObject, site: CallSite, context: EvalContext): Requirement[] {
  return keysOf(labels, context, site.location).map((key) => {
    const value = labels[key];
    // A missing path leaves a null. It matches nothing, since dropping the requirement would select too much.
    return { key, operator: "In", values: isNull(value) ? [] : [requiredText(value, site, context)] };
  });
}

function requirement(item: Json, site: CallSite, context: EvalContext): Requirement {
  const { key, operator, values } = asMap(item, site);
  if (typeof key !== "string") throw mismatch("a string as the key in matchExpressions", key, site);
  if (typeof operator !== "string" || !setOperators.includes(operator)) {
    throw new EvaluationError(
      site.location,
      "an operator in matchExpressions must be In, NotIn, Exists or DoesNotExist",
    );
  }
  const texts = asList(values ?? [], site, context).map((value) => requiredText(value, site, context));
  return { key: asText(key, site, context), operator, values: texts };
}

/** The requirements of a plain label map or a LabelSelector. Throws `EvaluationError` if it is malformed. */
function selectorRequirements(value: Json, site: CallSite, context: EvalContext): Requirement[] {
  const selector = asMap(value, site);
  const { matchLabels, matchExpressions } = selector;
  if (!isJsonObject(matchLabels) && !isList(matchExpressions)) return equalities(selector, site, context);
  return [
    ...equalities(asMap(matchLabels ?? {}, site), site, context),
    ...asList(matchExpressions ?? [], site, context).map((item) => requirement(item, site, context)),
  ];
}

export const selector: Operators = {
  "@selector": binary(asValue, (selectorValue, labels, call, context) => {
    if (selectorValue === null || labels === null) return false;
    const matchExpressions = selectorRequirements(selectorValue, call, context);
    const all = asMap(labels, call);
    const named: MutableMap = {};
    for (const { key } of matchExpressions) {
      const value = ownValue(all, key);
      if (isNull(value)) continue;
      // A join indexes labels as strings, so it would never find one that matched only when converted.
      if (typeof value !== "string") throw mismatch("a string as a label", value, call);
      putKey(named, key, value);
    }
    return matchesSelector({ matchExpressions }, named as Record<string, string>);
  }),
};
