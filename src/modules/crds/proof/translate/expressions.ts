/** Reads the operands of a parsed CEL rule: field paths, constants, and a canonical text for anything else. */

import { parse } from "@bufbuild/cel";
import { each, ownField } from "../../api/path.ts";
import { type CelRule, mapValuesOf } from "../../api/schema.ts";
import { isTransition, ruleToken, ruleTokens } from "../../schema/cel/tokens.ts";
import { and, type Formula } from "../logic/formula.ts";
import { identityOf, isSet, mapKey, type View, viewUnder } from "../logic/locations.ts";

export type Expr = ReturnType<typeof parse>["expr"];
export type Constant = string | number | boolean;

/** What the variables stand for. That of a loop which is not understood is known by its depth. */
export type Scope = ReadonlyMap<string, View | number>;

export interface Call {
  readonly name: string;
  /** A method's target comes first. */
  readonly args: readonly Expr[];
}

/** `parent.?a.b`: an error without the parent, and empty without the field. */
export interface Optional {
  readonly parent: View;
  readonly field: View;
}

const unitsMs = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const macros = ["all", "exists", "exists_one", "filter", "map"];
const escapes: Readonly<Record<string, string>> = { underscores: "__", dot: ".", dash: "-", slash: "/" };
const optionalOrToken = new RegExp(`\\.\\?(\\w+)|${ruleToken.source}`, "g");
const trees = new Map<string, Expr | undefined>();

/** The parser lacks `.?field`, so that is read as a method. */
export function parsed(rule: string): Expr | undefined {
  if (!trees.has(rule)) {
    const text = rule.replace(optionalOrToken, (token, field) => (field ? `.optionalField("${field}")` : token));
    try {
      trees.set(rule, parse(text).expr);
    } catch {
      trees.set(rule, undefined);
    }
  }
  return trees.get(rule);
}

export function judgesOnlyUpdates(rule: CelRule): boolean {
  return !rule.optionalOldSelf && isTransition(rule);
}

/** How deeply its macros are nested. */
export function loopDepth(rule: string): number {
  const [tokens, open] = [ruleTokens(rule), [0]];
  let deepest = 0;
  for (const [at, token] of tokens.entries()) {
    if (token === ")") open.pop();
    if (token !== "(") continue;
    const depth = (open.at(-1) ?? 0) + Number(macros.includes(tokens[at - 1] ?? ""));
    deepest = Math.max(deepest, depth);
    open.push(depth);
  }
  return deepest;
}

export function callIn(expr: Expr | undefined): Call | undefined {
  if (expr?.exprKind.case !== "callExpr") return undefined;
  const { function: name, target, args } = expr.exprKind.value;
  return { name, args: target ? [target, ...args] : args };
}

/** A number only if a double holds it exactly. */
export function constantIn(expr: Expr | undefined): Constant | undefined {
  if (expr?.exprKind.case !== "constExpr") return undefined;
  const { case: kind, value } = expr.exprKind.value.constantKind;
  if (kind === "stringValue" || kind === "boolValue") return value;
  const isNumber = kind === "int64Value" || kind === "doubleValue";
  return isNumber && Math.abs(Number(value)) < Number.MAX_SAFE_INTEGER ? Number(value) : undefined;
}

/** In milliseconds, as in `duration('1h30m')`. */
export function durationIn(expr: Expr | undefined): number | undefined {
  const call = callIn(expr);
  const text = call?.name === "duration" ? constantIn(call.args[0]) : undefined;
  if (typeof text !== "string" || !/^(\d{1,5}(ms|s|m|h)){1,4}$/.test(text)) return undefined;
  const terms = [...text.matchAll(/(\d+)(\D+)/g)];
  return terms.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (ownField(unitsMs, unit) ?? 0), 0);
}

export function isMap({ schema }: View): boolean {
  return schema.type === "object" && !schema.properties && typeof schema.additionalProperties === "object";
}

/** A field of an object, by its escaped name, or an entry of a map. */
export function fieldOf(parent: View | undefined, field: string): View | undefined {
  if (parent?.schema.type !== "object") return undefined;
  // A null in a map is a value, and in an object it is absence.
  if (isMap(parent)) return mapValuesOf(parent.schema)?.nullable ? undefined : viewUnder(parent, field);
  const name = field.replace(/__([a-z]+)__/g, (_, word: string) => ownField(escapes, word) ?? word);
  return ownField(parent.schema.properties, name) && viewUnder(parent, name);
}

export function viewIn(expr: Expr | undefined, scope: Scope): View | undefined {
  const kind = expr?.exprKind;
  if (kind?.case === "identExpr") {
    const bound = scope.get(kind.value.name);
    return typeof bound === "object" ? bound : undefined;
  }
  if (kind?.case === "selectExpr")
    return kind.value.testOnly ? undefined : fieldOf(viewIn(kind.value.operand, scope), kind.value.field);
  const call = callIn(expr);
  const map = call?.name === "_[_]" ? viewIn(call.args[0], scope) : undefined;
  if (!map || !isMap(map) || mapValuesOf(map.schema)?.nullable) return undefined;
  const [name, key] = [constantIn(call?.args[1]), viewIn(call?.args[1], scope)];
  if (typeof name === "string") return fieldOf(map, name);
  return key && key.location === map.location.children.get(mapKey) ? viewUnder(map, each) : undefined;
}

export function optionalIn(expr: Expr | undefined, scope: Scope): Optional | undefined {
  const [kind, call] = [expr?.exprKind, callIn(expr)];
  const isPlain = kind?.case === "selectExpr" && !kind.value.testOnly;
  const [operand, name] = isPlain ? [kind.value.operand, kind.value.field] : [call?.args[0], constantIn(call?.args[1])];
  if (typeof name !== "string" || (!isPlain && call?.name !== "optionalField")) return undefined;
  const [start, chain] = [isPlain ? undefined : viewIn(operand, scope), optionalIn(operand, scope)];
  const [parent, field] = [start ?? chain?.parent, fieldOf(start ?? chain?.field, name)];
  return parent && field && { parent, field };
}

/** Expressions with one text have one outcome, on either side. */
export function textOf(expr: Expr | undefined, scope: Scope): string {
  const view = viewIn(expr, scope);
  if (view) return `<${identityOf(view)}>`;
  const all = (parts: readonly (Expr | undefined)[]): string => parts.map((part) => textOf(part, scope)).join(",");
  const kind = expr?.exprKind;
  switch (kind?.case) {
    case "identExpr":
      return `${scope.get(kind.value.name) ?? kind.value.name}`;
    case "constExpr": {
      const { case: type, value } = kind.value.constantKind;
      return `${type}${JSON.stringify(String(value))}`;
    }
    case "selectExpr":
      return `${kind.value.testOnly ? "has" : "get"}(${all([kind.value.operand])}).${kind.value.field}`;
    case "callExpr":
      return `${kind.value.function}(${all(callIn(expr)?.args ?? [])})`;
    case "listExpr":
      return `[${all(kind.value.elements)}]`;
    case "structExpr": {
      const entries = kind.value.entries.map(({ keyKind: { value: key }, value }) =>
        typeof key === "string" ? `${key}:${all([value])}` : all([key, value]),
      );
      return `${kind.value.messageName}{${entries}}`;
    }
    case "comprehensionExpr":
      return `for(${all([kind.value.iterRange])},${loopTextOf(expr, scope)})`;
    case undefined:
      return "";
  }
}

/** A macro's loop, without what it runs over and whatever its variable is called. */
export function loopTextOf(expr: Expr | undefined, scope: Scope): string {
  if (expr?.exprKind.case !== "comprehensionExpr") return "";
  const { iterVar, accuInit, loopCondition, loopStep, result } = expr.exprKind.value;
  const depth = 1 + Math.max(0, ...[...scope.values()].filter((bound) => typeof bound === "number"));
  const inner = new Map(scope).set(iterVar, depth);
  return [accuInit, loopCondition, loopStep, result].map((part) => textOf(part, inner)).join(",");
}

/** The fields without which the expression is an error. */
export function needsOf(expr: Expr | undefined, scope: Scope): Formula {
  const view = viewIn(expr, scope);
  if (view) return isSet(view.location);
  const kind = expr?.exprKind;
  if (kind?.case === "selectExpr") return needsOf(kind.value.operand, scope);
  if (kind?.case === "comprehensionExpr") return needsOf(kind.value.iterRange, scope);
  if (kind?.case !== "callExpr" || ["_&&_", "_||_", "_?_:_", "@in"].includes(kind.value.function)) return true;
  // A method may be a macro, which need not evaluate its arguments.
  const { target, args } = kind.value;
  return and(...(target ? [target] : args).map((one) => needsOf(one, scope)));
}
