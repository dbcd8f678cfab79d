/** Translates CEL rules into formulas. What is not understood becomes an unknown, which keeps proofs sound. */

import { RE2JS } from "re2js";
import { each, ownField } from "../../api/path.ts";
import { type CelRule, typeOf } from "../../api/schema.ts";
import { isTransition, ruleKey } from "../../schema/cel/tokens.ts";
import type { Test } from "../logic/fits.ts";
import { celFormatOf, formatOf } from "../logic/formats.ts";
import { and, atomic, type Formula, not, or, sizeOf } from "../logic/formula.ts";
import {
  hasAtLeast,
  identityOf,
  isSet,
  type Location,
  mapKey,
  oldSelfLocation,
  passes,
  unconstrainedLocation,
  type View,
  viewOf,
  viewUnder,
} from "../logic/locations.ts";
import { atLeast, countedConditions, loopedOver } from "./counting.ts";
import {
  type Call,
  type Constant,
  callIn,
  constantIn,
  durationIn,
  type Expr,
  fieldOf,
  isMap,
  needsOf,
  type Optional,
  optionalIn,
  parsed,
  type Scope,
  textOf,
  viewIn,
} from "./expressions.ts";
import { both, chosen, decided, negated, type RuleOutcome, unknown } from "./outcome.ts";

type Order = "<" | "==" | ">";

/** For each operator, the order of its operands that it asks for, or with `false` rules out. */
const comparisons: Readonly<Record<string, readonly [Order, boolean]>> = {
  "_<_": ["<", true],
  "_>=_": ["<", false],
  "_>_": [">", true],
  "_<=_": [">", false],
  "_==_": ["==", true],
  "_!=_": ["==", false],
};
const limits = { size: 4000, count: 2 };
const mirrored = { "<": ">", "==": "==", ">": "<" } as const;
const searches: Readonly<Record<string, (text: string) => string>> = {
  matches: (pattern) => pattern,
  contains: (text) => RE2JS.quote(text),
  startsWith: (text) => `^${RE2JS.quote(text)}`,
  endsWith: (text) => `${RE2JS.quote(text)}$`,
};

export function outcomeOfRule(rule: CelRule, self: View): RuleOutcome {
  const expr = parsed(rule.rule);
  if (!expr) return unknown(`${identityOf(self)} ${ruleKey(rule)}`, true);
  const scope = new Map([["self", self]]);
  if (rule.optionalOldSelf)
    scope.set("oldSelf", viewOf(unconstrainedLocation(`optional ${identityOf(self)}`, {}, true)));
  else if (isTransition(rule)) scope.set("oldSelf", { ...self, location: oldSelfLocation(self.location) });
  return outcomeOf(expr, scope);
}

function outcomeOf(expr: Expr | undefined, scope: Scope): RuleOutcome {
  return understood(expr, scope) ?? unknown(textOf(expr, scope), needsOf(expr, scope));
}

/** Gives an outcome only for what is a boolean, if it is no error. */
function understood(expr: Expr | undefined, scope: Scope): RuleOutcome | undefined {
  const outcome = translated(expr, scope);
  return outcome && sizeOf(outcome.yes) + sizeOf(outcome.no) <= limits.size ? outcome : undefined;
}

function translated(expr: Expr | undefined, scope: Scope): RuleOutcome | undefined {
  const [constant, view, call] = [constantIn(expr), viewIn(expr, scope), callIn(expr)];
  if (typeof constant === "boolean") return decided(true, constant);
  if (view) return isAmong(view, [true]);
  if (call?.name === "orValue") return withConstant(expr, "==", true, scope);
  if (call) return outcomeOfCall(call, scope);
  if (expr?.exprKind.case === "comprehensionExpr")
    return compareCount(loopedOver(expr, "exists_one"), "==", 1, scope) ?? quantified(expr, scope);
  if (expr?.exprKind.case !== "selectExpr" || !expr.exprKind.value.testOnly) return undefined;
  return has(viewIn(expr.exprKind.value.operand, scope), expr.exprKind.value.field);
}

function has(parent: View | undefined, name: string): RuleOutcome | undefined {
  const field = fieldOf(parent, name);
  return presenceOf(parent && field && { parent, field });
}

function presenceOf(optional: Optional | undefined): RuleOutcome | undefined {
  return optional && decided(isSet(optional.parent.location), isSet(optional.field.location));
}

function outcomeOfCall({ name, args }: Call, scope: Scope): RuleOutcome | undefined {
  const [left, right, third] = args;
  const of = (expr: Expr | undefined): RuleOutcome => outcomeOf(expr, scope);
  if (name === "!_") return negated(of(left));
  if (name === "_&&_") return both(args.map(of));
  if (name === "_||_") return negated(both(args.map(of).map(negated)));
  if (name === "_?_:_") {
    const branches = [right, third].map((one) => understood(one, scope));
    return branches.some(Boolean) ? chosen(of(left), branches[0] ?? of(right), branches[1] ?? of(third)) : undefined;
  }
  if (name === "hasValue") return presenceOf(optionalIn(left, scope));
  if (name === "@in") return membership(left, right, scope);
  const [order, isWanted] = ownField(comparisons, name) ?? [];
  if (order) {
    const outcome =
      withConstant(left, order, constantIn(right), scope) ??
      withConstant(right, mirrored[order], constantIn(left), scope) ??
      withDuration(left, order, right, scope) ??
      withDuration(right, mirrored[order], left, scope) ??
      compared(left, order, right, scope);
    return isWanted ? outcome : negated(outcome);
  }
  const [search, view, text] = [ownField(searches, name), viewIn(left, scope), constantIn(right)];
  const isMixed = view && typeOf(view.schema) === "int-or-string";
  if (!view || (!isMixed && scalarOf(view) !== "string")) return undefined;
  const test = search && typeof text === "string" ? { pattern: search(text) } : { format: name, isExact: true };
  if (test.pattern === undefined && !formatOf(test)) return undefined;
  return decided(
    and(isSet(view.location), !isMixed || passes(view.location, { type: "string" })),
    passes(view.location, test),
  );
}

/** The JavaScript type of the constants that it can be compared with. */
function scalarOf({ schema }: View): string | undefined {
  const type = typeOf(schema);
  if (type === "string") return celFormatOf(schema) ? undefined : type;
  return type === "integer" || type === "number" ? "number" : type === "boolean" ? type : undefined;
}

function isAmong(view: View | undefined, choices: readonly (Constant | undefined)[]): RuleOutcome | undefined {
  if (!view || choices.length === 0) return undefined;
  if (!choices.every((choice) => choice !== undefined) || choices.some((choice) => typeof choice !== scalarOf(view)))
    return undefined;
  return decided(isSet(view.location), passes(view.location, { enum: choices, isExact: true }));
}

function membership(item: Expr | undefined, list: Expr | undefined, scope: Scope): RuleOutcome | undefined {
  if (list?.exprKind.case === "listExpr")
    return isAmong(viewIn(item, scope), list.exprKind.value.elements.map(constantIn));
  const [range, constant] = [viewIn(list, scope), constantIn(item)];
  if (!range || constant === undefined) return undefined;
  if (isMap(range)) return typeof constant === "string" ? has(range, constant) : undefined;
  const text = `${textOf(item, scope)} in ${textOf(list, scope)}`;
  const isNoneIt = forAll(range, text, (one) => {
    const isIt = isAmong(one, [constant]);
    return isIt && negated(isIt);
  });
  return isNoneIt && negated(isNoneIt);
}

function withConstant(
  expr: Expr | undefined,
  order: Order,
  constant: Constant | undefined,
  scope: Scope,
): RuleOutcome | undefined {
  const [view, call] = [viewIn(expr, scope), callIn(expr)];
  if (call?.name === "orValue") return withFallback(call, order, constant, scope);
  if (view && order === "==") return isAmong(view, [constant]);
  if (typeof constant !== "number") return undefined;
  const measured = call?.name === "size" ? viewIn(call.args[0], scope) : undefined;
  const noun = measured && nounOf(measured);
  if (measured && noun && Number.isInteger(constant)) {
    const reaches = (size: number): Formula => size <= 0 || passes(measured.location, { [`min${noun}`]: size });
    return decided(isSet(measured.location), counted(reaches, order, constant));
  }
  const byCount = compareCount(countedConditions(expr), order, constant, scope);
  if (byCount || order === "==") return byCount;
  return isBeyond(
    view && scalarOf(view) === "number" ? view.location : magnitudeOf(expr, "number", scope),
    order,
    constant,
  );
}

function withDuration(
  expr: Expr | undefined,
  order: Order,
  other: Expr | undefined,
  scope: Scope,
): RuleOutcome | undefined {
  const ms = durationIn(other);
  return ms === undefined || order === "==" ? undefined : isBeyond(magnitudeOf(expr, "duration", scope), order, ms);
}

/** An expression that is ordered against a number or a duration must be one itself. */
function magnitudeOf(expr: Expr | undefined, kind: string, scope: Scope): Location {
  const key = `${textOf(expr, scope)} as a ${kind}`;
  return unconstrainedLocation(key, { type: "number" }, and(needsOf(expr, scope), atomic({ key })));
}

function counted(reaches: (count: number) => Formula, order: Order, constant: number): Formula {
  const [meets, exceeds] = [reaches(constant), reaches(constant + 1)];
  return { "<": not(meets), "==": and(meets, not(exceeds)), ">": exceeds }[order];
}

function compareCount(
  conditions: readonly Expr[] | undefined,
  order: Order,
  count: number,
  scope: Scope,
): RuleOutcome | undefined {
  if (!conditions || !Number.isInteger(count) || count > limits.count) return undefined;
  const parts = conditions.map((one) => understood(one, scope));
  if (!parts.every((part) => part !== undefined)) return undefined;
  const truths = parts.map(({ yes }) => yes);
  return decided(
    and(...parts.map(({ yes, no }) => or(yes, no))),
    counted((least) => atLeast(least, truths), order, count),
  );
}

function isBeyond(location: Location, order: "<" | ">", constant: number): RuleOutcome {
  const test: Test = order === "<" ? { minimum: constant } : { maximum: constant };
  return decided(isSet(location), not(passes(location, { ...test, isExact: true })));
}

/** As in `self.?field.orValue(1) < 2`. */
function withFallback(
  { args }: Call,
  order: Order,
  constant: Constant | undefined,
  scope: Scope,
): RuleOutcome | undefined {
  const [optional, fallback] = [optionalIn(args[0], scope), constantIn(args[1])];
  const presence = presenceOf(optional);
  if (!optional || !presence || constant === undefined || typeof fallback !== typeof constant) return undefined;
  const { field } = optional;
  if (order === "==") {
    const isEqual = isAmong(field, [constant]);
    return isEqual && chosen(presence, isEqual, decided(true, fallback === constant));
  }
  if (typeof constant !== "number" || scalarOf(field) !== "number") return undefined;
  const otherwise = order === "<" ? Number(fallback) < constant : Number(fallback) > constant;
  return chosen(presence, isBeyond(field.location, order, constant), decided(true, otherwise));
}

function nounOf(view: View): string | undefined {
  if (scalarOf(view) === "string") return "Length";
  if (view.schema.type === "array") return "Items";
  return isMap(view) && identityOf(view) === view.location.key ? "Properties" : undefined;
}

/** Gives both spellings of a comparison, such as `a < b` and `b > a`, the same atoms. */
function compared(left: Expr | undefined, order: Order, right: Expr | undefined, scope: Scope): RuleOutcome {
  const [first, second] = order === "==" ? [understood(left, scope), understood(right, scope)] : [];
  if (first && second) return chosen(first, second, negated(second));
  const texts = [textOf(left, scope), textOf(right, scope)] as const;
  const views = [left, right].map((one) => viewIn(one, scope));
  const types = views.map((view) => view && scalarOf(view));
  const isPlain = types[0] !== undefined && types[0] === types[1];
  // Equality of lists and objects need not be symmetric, as one side may be a set, unless both have one schema.
  const isAlike = views[0] !== undefined && views[0].schema === views[1]?.schema;
  const isSwapped = (isPlain || isAlike || order !== "==") && texts[0] > texts[1];
  const pair = (isSwapped ? texts.toReversed() : texts).join(" and ");
  const isDefined = isPlain || atomic({ key: `${pair} can be ${order === "==" ? "equated" : "ordered"}` });
  const needs = and(needsOf(left, scope), needsOf(right, scope), isDefined);
  if (!isPlain && order === "==") return decided(needs, atomic({ key: `${pair} are equal` }));
  const [areTied, rise] = [atomic({ key: `${pair} are tied` }), atomic({ key: `${pair} rise` })];
  const truths = { "==": areTied, "<": and(not(areTied), rise), ">": and(not(areTied), not(rise)) };
  return decided(needs, truths[isSwapped ? mirrored[order] : order]);
}

/** The macros `all` and `exists`. */
function quantified(expr: Expr, scope: Scope): RuleOutcome | undefined {
  if (expr.exprKind.case !== "comprehensionExpr") return undefined;
  const { iterVar, iterRange, loopStep } = expr.exprKind.value;
  const [range, step] = [viewIn(iterRange, scope), callIn(loopStep)];
  if (!range || (step?.name !== "_&&_" && step?.name !== "_||_")) return undefined;
  const asAll = step.name === "_&&_" ? (outcome: RuleOutcome): RuleOutcome => outcome : negated;
  const outcome = forAll(range, textOf(expr, scope), (item) =>
    asAll(outcomeOf(step.args[1], new Map(scope).set(iterVar, item))),
  );
  return outcome && asAll(outcome);
}

/**
 * Translates a quantifier as its body on one item or key, and an unknown for the rest. The first statement about a list
 * picks the item that decides it, and so needs no unknown.
 */
function forAll(
  range: View,
  text: string,
  outcomeFor: (item: View) => RuleOutcome | undefined,
): RuleOutcome | undefined {
  if (range.schema.type === "string" || !nounOf(range)) return undefined;
  const { location } = range;
  const item = viewUnder(range, isMap(range) ? mapKey : each);
  if (!item.location.steps || item.schema.nullable) return undefined;
  if (!location.isGiven) location.pickedBy ??= text;
  const body = outcomeFor(item);
  if (!body) return undefined;
  const ifAtLeast = (count: number, { yes, no }: RuleOutcome): RuleOutcome => {
    const isThere = hasAtLeast(location, count);
    return { yes: or(not(isThere), yes), no: and(isThere, no) };
  };
  const rest = location.pickedBy === text ? [] : [ifAtLeast(2, unknown(`the rest of ${text}`, true))];
  const { yes, no } = both([ifAtLeast(1, body), ...rest]);
  return { yes: and(isSet(location), yes), no: and(isSet(location), no) };
}
