/** CEL rules as formulas. An expression is true, false or an error, so each has two formulas. */
import { RE2JS } from "re2js";
import { ruleKey } from "../diff/constraints.ts";
import { each, own } from "../path.ts";
import { type CelRule, typeOf } from "../schema.ts";
import {
  type Call,
  type Constant,
  callIn,
  constantIn,
  type Expr,
  fieldOf,
  isMap,
  needsOf,
  type Optional,
  optionalIn,
  parsed,
  type Scope,
  textOf,
  usesOldSelf,
  viewIn,
} from "./expressions.ts";
import type { Test } from "./fits.ts";
import { celFormatOf } from "./formats.ts";
import { and, type Formula, not, or, stated } from "./formula.ts";
import {
  hasAtLeast,
  isSet,
  itsKey,
  loosePlace,
  nameOf,
  type Place,
  passes,
  storedPlace,
  type View,
  viewOf,
  viewUnder,
} from "./places.ts";

/** Where neither holds, it is an error, and the server refuses the object. */
export interface Outcome {
  readonly yes: Formula;
  readonly no: Formula;
}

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
const mirrored = { "<": ">", "==": "==", ">": "<" } as const;
const searches: Readonly<Record<string, (text: string) => string>> = {
  matches: (pattern) => pattern,
  contains: (text) => RE2JS.quote(text),
  startsWith: (text) => `^${RE2JS.quote(text)}`,
  endsWith: (text) => `${RE2JS.quote(text)}$`,
};

export function outcomeOfRule(rule: CelRule, self: View): Outcome {
  const expr = parsed(rule.rule);
  if (!expr) return unknown(`${nameOf(self)} ${ruleKey(rule)}`, true);
  const scope = new Map([["self", self]]);
  if (rule.optionalOldSelf) scope.set("oldSelf", viewOf(loosePlace(`optional ${nameOf(self)}`, {}, true)));
  else if (usesOldSelf(rule)) scope.set("oldSelf", { ...self, place: storedPlace(self.place) });
  return outcomeOf(expr, scope);
}

function decided(isDefined: Formula, truth: Formula): Outcome {
  return { yes: and(isDefined, truth), no: and(isDefined, not(truth)) };
}

function unknown(text: string, needs: Formula): Outcome {
  return decided(and(needs, stated({ key: `${text} is no error` })), stated({ key: text }));
}

function negated({ yes, no }: Outcome): Outcome {
  return { yes: no, no: yes };
}

/** A false operand decides, even beside an error. */
function both(parts: readonly Outcome[]): Outcome {
  return { yes: and(...parts.map(({ yes }) => yes)), no: or(...parts.map(({ no }) => no)) };
}

function chosen({ yes, no }: Outcome, first: Outcome, second: Outcome): Outcome {
  return { yes: or(and(yes, first.yes), and(no, second.yes)), no: or(and(yes, first.no), and(no, second.no)) };
}

function outcomeOf(expr: Expr | undefined, scope: Scope): Outcome {
  return understood(expr, scope) ?? unknown(textOf(expr, scope), needsOf(expr, scope));
}

/** Gives an outcome only for what is a boolean, if it is no error. */
function understood(expr: Expr | undefined, scope: Scope): Outcome | undefined {
  const [constant, view, call] = [constantIn(expr), viewIn(expr, scope), callIn(expr)];
  if (typeof constant === "boolean") return decided(true, constant);
  if (view) return isAmong(view, [true]);
  if (call?.name === "orValue") return withConstant(expr, "==", true, scope);
  if (call) return outcomeOfCall(call, scope);
  if (expr?.exprKind.case === "comprehensionExpr") return quantified(expr, scope);
  if (expr?.exprKind.case !== "selectExpr" || !expr.exprKind.value.testOnly) return undefined;
  return has(viewIn(expr.exprKind.value.operand, scope), expr.exprKind.value.field);
}

function has(parent: View | undefined, name: string): Outcome | undefined {
  const field = fieldOf(parent, name);
  return presenceOf(parent && field && { parent, field });
}

function presenceOf(optional: Optional | undefined): Outcome | undefined {
  return optional && decided(isSet(optional.parent.place), isSet(optional.field.place));
}

function outcomeOfCall({ name, args }: Call, scope: Scope): Outcome | undefined {
  const [left, right, third] = args;
  const of = (expr: Expr | undefined): Outcome => outcomeOf(expr, scope);
  if (name === "!_") return negated(of(left));
  if (name === "_&&_") return both(args.map(of));
  if (name === "_||_") return negated(both(args.map(of).map(negated)));
  if (name === "_?_:_") {
    const branches = [right, third].map((one) => understood(one, scope));
    return branches.some(Boolean) ? chosen(of(left), branches[0] ?? of(right), branches[1] ?? of(third)) : undefined;
  }
  if (name === "hasValue") return presenceOf(optionalIn(left, scope));
  if (name === "@in") return membership(left, right, scope);
  const [order, isWanted] = own(comparisons, name) ?? [];
  if (order) {
    const outcome =
      withConstant(left, order, constantIn(right), scope) ??
      withConstant(right, mirrored[order], constantIn(left), scope) ??
      compared(left, order, right, scope);
    return isWanted ? outcome : negated(outcome);
  }
  const [search, view, text] = [own(searches, name), viewIn(left, scope), constantIn(right)];
  if (!search || !view || scalarOf(view) !== "string" || typeof text !== "string") return undefined;
  return decided(isSet(view.place), passes(view.place, { pattern: search(text) }));
}

/** The JavaScript type of the constants that it can be compared with. */
function scalarOf({ schema }: View): string | undefined {
  const type = typeOf(schema);
  if (type === "string") return celFormatOf(schema) ? undefined : type;
  return type === "integer" || type === "number" ? "number" : type === "boolean" ? type : undefined;
}

function isAmong(view: View | undefined, choices: readonly (Constant | undefined)[]): Outcome | undefined {
  if (!view || choices.length === 0) return undefined;
  if (!choices.every((choice) => choice !== undefined) || choices.some((choice) => typeof choice !== scalarOf(view)))
    return undefined;
  return decided(isSet(view.place), passes(view.place, { enum: choices, isExact: true }));
}

function membership(item: Expr | undefined, list: Expr | undefined, scope: Scope): Outcome | undefined {
  if (list?.exprKind.case === "listExpr")
    return isAmong(viewIn(item, scope), list.exprKind.value.elements.map(constantIn));
  const [map, key] = [viewIn(list, scope), constantIn(item)];
  return map && isMap(map) && typeof key === "string" ? has(map, key) : undefined;
}

function withConstant(
  expr: Expr | undefined,
  order: Order,
  constant: Constant | undefined,
  scope: Scope,
): Outcome | undefined {
  const [view, call] = [viewIn(expr, scope), callIn(expr)];
  if (call?.name === "orValue") return withFallback(call, order, constant, scope);
  if (view && order === "==") return isAmong(view, [constant]);
  if (typeof constant !== "number") return undefined;
  const measured = call?.name === "size" ? viewIn(call.args[0], scope) : undefined;
  const noun = measured && nounOf(measured);
  if (measured && noun && Number.isInteger(constant)) {
    const atLeast = (size: number): Formula => size <= 0 || passes(measured.place, { [`min${noun}`]: size });
    const [reaches, exceeds] = [atLeast(constant), atLeast(constant + 1)];
    return decided(isSet(measured.place), { "<": not(reaches), "==": and(reaches, not(exceeds)), ">": exceeds }[order]);
  }
  if (order === "==") return undefined;
  // What can be ordered against a number is one.
  const text = textOf(expr, scope);
  const place =
    view && scalarOf(view) === "number"
      ? view.place
      : loosePlace(text, { type: "number" }, and(needsOf(expr, scope), stated({ key: `${text} is a number` })));
  return isBeyond(place, order, constant);
}

function isBeyond(place: Place, order: "<" | ">", constant: number): Outcome {
  const test: Test = order === "<" ? { minimum: constant } : { maximum: constant };
  return decided(isSet(place), not(passes(place, { ...test, isExact: true })));
}

/** As in `self.?field.orValue(1) < 2`. */
function withFallback({ args }: Call, order: Order, constant: Constant | undefined, scope: Scope): Outcome | undefined {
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
  return chosen(presence, isBeyond(field.place, order, constant), decided(true, otherwise));
}

function nounOf(view: View): string | undefined {
  if (scalarOf(view) === "string") return "Length";
  if (view.schema.type === "array") return "Items";
  return isMap(view) && nameOf(view) === view.place.key ? "Properties" : undefined;
}

/** Two values stand in one order, however it is asked for. */
function compared(left: Expr | undefined, order: Order, right: Expr | undefined, scope: Scope): Outcome {
  const [first, second] = order === "==" ? [understood(left, scope), understood(right, scope)] : [];
  if (first && second) return chosen(first, second, negated(second));
  const texts = [textOf(left, scope), textOf(right, scope)] as const;
  const types = [left, right].map((one) => viewIn(one, scope)).map((view) => view && scalarOf(view));
  const isPlain = types[0] !== undefined && types[0] === types[1];
  // Equality of lists and objects need not be symmetric, as one side may be a set.
  const isSwapped = (isPlain || order !== "==") && texts[0] > texts[1];
  const pair = (isSwapped ? texts.toReversed() : texts).join(" and ");
  const isDefined = isPlain || stated({ key: `${pair} can be ${order === "==" ? "equated" : "ordered"}` });
  const needs = and(needsOf(left, scope), needsOf(right, scope), isDefined);
  if (!isPlain && order === "==") return decided(needs, stated({ key: `${pair} are equal` }));
  const [areTied, rise] = [stated({ key: `${pair} are tied` }), stated({ key: `${pair} rise` })];
  const truths = { "==": areTied, "<": and(not(areTied), rise), ">": and(not(areTied), not(rise)) };
  return decided(needs, truths[isSwapped ? mirrored[order] : order]);
}

/**
 * `all` and `exists` are judged on one item, and on an unknown for the rest. The first of them to come to a list picks
 * as that item the one that decides it, and so needs no rest.
 */
function quantified(expr: Expr, scope: Scope): Outcome | undefined {
  if (expr.exprKind.case !== "comprehensionExpr") return undefined;
  const { iterVar, iterRange, loopStep } = expr.exprKind.value;
  const [range, step] = [viewIn(iterRange, scope), callIn(loopStep)];
  if (!range || (step?.name !== "_&&_" && step?.name !== "_||_") || !nounOf(range)) return undefined;
  const item = viewUnder(range, isMap(range) ? itsKey : each);
  if (!item.place.steps || item.schema.nullable) return undefined;
  const text = textOf(expr, scope);
  if (!range.place.isGiven) range.place.pickedBy ??= text;
  const asAll = step.name === "_&&_" ? (outcome: Outcome): Outcome => outcome : negated;
  const body = asAll(outcomeOf(step.args[1], new Map(scope).set(iterVar, item)));
  const ifAtLeast = (count: number, { yes, no }: Outcome): Outcome => {
    const isThere = hasAtLeast(range.place, count);
    return { yes: or(not(isThere), yes), no: and(isThere, no) };
  };
  const rest = range.place.pickedBy === text ? [] : [ifAtLeast(2, unknown(`the rest of ${text}`, true))];
  const { yes, no } = both([ifAtLeast(1, body), ...rest]);
  return asAll({ yes: and(isSet(range.place), yes), no: and(isSet(range.place), no) });
}
