/** Parses the JSON form of an expression into a tree, and checks operator names and argument counts. */
import { isJsonObject, isList, type Json, type JsonObject } from "../../../../formats/json.ts";
import { PipelineError } from "../api/errors.ts";
import type { Language } from "../api/types.ts";
import { findOperator, isOperatorName } from "./operators/registry.ts";
import { parsePath } from "./paths/parse.ts";
import type { Expression, MapEntry, Path } from "./syntax/tree.ts";

export interface Scope {
  readonly language: Language;
  readonly depth: number;
  readonly inFunction: boolean;
}

export function parse(json: Json, location: string, outer: Scope): Expression {
  const scope = enterNested(outer, location);
  if (json === "@now") return { kind: "operator", location, name: "@now", args: [] };
  if (typeof json === "string" && json.startsWith("$")) return resolveRoot(parsePath(json, location), scope);
  if (isList(json)) {
    return { kind: "list", location, items: json.map((item, index) => parse(item, `${location}[${index}]`, scope)) };
  }
  if (!isJsonObject(json)) return literal(json, location, outer);
  const name = operatorOf(json);
  if (name === undefined) return parseMap(json, location, scope);
  return parseOperation(name, json[name] ?? null, childLocation(location, name), scope);
}

function enterNested(scope: Scope, location: string): Scope {
  const { expressionDepth } = scope.language.limits;
  if (scope.depth >= expressionDepth)
    throw new PipelineError(location, `the expression is nested more than ${expressionDepth} deep`);
  return { ...scope, depth: scope.depth + 1 };
}

function childLocation(location: string, key: string): string {
  return location === "" ? key : `${location}.${key}`;
}

function resolveRoot(path: Path, { inFunction }: Scope): Path {
  return inFunction ? path : { ...path, root: "$" };
}

function operatorOf(json: JsonObject): string | undefined {
  const keys = Object.keys(json);
  return keys.length === 1 && keys[0]?.startsWith("@") ? keys[0] : undefined;
}

function literal(value: Json, location: string, scope: Scope): Expression {
  checkData(value, location, scope);
  return { kind: "literal", location, value };
}

function checkData(value: Json | undefined, location: string, scope: Scope): void {
  if (typeof value === "number" && !Number.isFinite(value))
    throw new PipelineError(location, "a number must be finite");
  if (typeof value !== "object" || value === null) return;
  const inner = enterNested(scope, location);
  for (const child of Object.values(value)) checkData(child, location, inner);
}

function parseMap(json: JsonObject, location: string, scope: Scope): Expression {
  const keys = Object.keys(json).filter((key) => json[key] !== undefined);
  const entry = (key: string): MapEntry => {
    const at = childLocation(location, key);
    return { key: key.startsWith("$") ? parseKey(key, at) : key, value: parse(json[key] ?? null, at, scope) };
  };
  // The API server sorts keys, so the order they were written in must not decide which write wins.
  const writes = keys
    .filter((key) => key.startsWith("$"))
    .sort()
    .map(entry);
  const isMerge = ({ key }: MapEntry): boolean => typeof key !== "string" && key.steps.length === 0;
  const plain = keys.filter((key) => !key.startsWith("$")).map(entry);
  const entries = [...writes.filter(isMerge), ...plain, ...writes.filter((write) => !isMerge(write))];
  return { kind: "map", location, entries };
}

function parseKey(key: string, location: string): Path {
  const path = parsePath(key, location, "write $['$key'] for a key that starts with $");
  if (path.root === "$$")
    throw new PipelineError(location, "a key writes into the map being built; start it with $, not $$");
  return path;
}

function parseOperation(written: string, json: Json, location: string, scope: Scope): Expression {
  const name = written === "@has" ? "@exists" : written;
  const shorthand = parseShorthand(name, json, location, scope);
  if (shorthand !== undefined) return shorthand;
  const { dialect, operators } = scope.language;
  const operator = findOperator(name, location, operators);
  const arity = typeof operator.arity === "function" ? operator.arity(dialect) : operator.arity;
  if (arity === "value") {
    const value = parse(json, location, scope);
    const [only, second] = value.kind === "list" ? value.items : [];
    const isWrappedPath = name === "@len" && only?.kind === "path" && second === undefined;
    return { kind: "operator", location, name, args: [isWrappedPath ? only : value] };
  }
  const given = name === "@switch" ? casesOf(json, location) : argumentsOf(written, json, location, arity);
  const args = given.map(([argument, at], index) =>
    parse(argument, at, operator.takesFunction && index === 0 ? { ...scope, inFunction: true } : scope),
  );
  return { kind: "operator", location, name, args };
}

function parseShorthand(name: string, json: Json, location: string, scope: Scope): Expression | undefined {
  switch (name) {
    case "@literal":
      return literal(json, location, scope);
    case "@noop":
    case "@nil":
      argumentsOf(name, json, location, [0, 0]);
      return literal(null, location, scope);
    case "@copy":
    case "@subject":
      argumentsOf(name, json, location, [0, 0]);
      return resolveRoot({ kind: "path", location, root: name === "@copy" ? "$" : "$$", steps: [] }, scope);
    case "@getField": {
      // A path computed from a row would be data evaluated as code, and would hide what the pipeline reads.
      const text = argumentsOf(name, json, location, [1, 1])[0]?.[0];
      if (typeof text !== "string") throw new PipelineError(location, "expected a path, such as $.spec.replicas");
      return resolveRoot(parsePath(text, location), scope);
    }
    case "@dict": {
      if (!isJsonObject(json)) return undefined;
      return isOperatorName(operatorOf(json) ?? "", scope.language.operators)
        ? undefined
        : parseMap(json, location, scope);
    }
    default:
      return undefined;
  }
}

type Argument = readonly [json: Json, location: string];

function itemsOf(list: readonly Json[], location: string): Argument[] {
  return list.map((item, index) => [item, `${location}[${index}]`]);
}

function argumentsOf(name: string, json: Json, location: string, [least, most]: readonly [number, number]): Argument[] {
  const given = writtenArguments(json, location, most);
  if (given.length >= least && given.length <= most) return given;
  const count = least === most ? `${least || "no"}` : most === least + 1 ? `${least} or ${most}` : `at least ${least}`;
  const noun = least === 1 && most !== 2 ? "argument" : "arguments";
  throw new PipelineError(location, `${name} takes ${count} ${noun}, got ${given.length}`);
}

function writtenArguments(json: Json, location: string, most: number): Argument[] {
  if (most === 0 && (json === null || (isJsonObject(json) && Object.keys(json).length === 0))) return [];
  if (most > 1) {
    if (isList(json) && json.length === 1 && isList(json[0])) return itemsOf(json[0], `${location}[0]`);
    const built = isJsonObject(json) && operatorOf(json) === "@list" ? json["@list"] : undefined;
    if (isList(built)) return itemsOf(built, childLocation(location, "@list"));
  }
  return isList(json) ? itemsOf(json, location) : [[json, location]];
}

function casesOf(json: Json, location: string): Argument[] {
  if (!isList(json) || json.length === 0)
    throw new PipelineError(location, "@switch takes a list of at least 1 [condition, result] pair");
  return itemsOf(json, location).flatMap(([pair, at]) => {
    if (!isList(pair) || pair.length !== 2) throw new PipelineError(at, "expected a [condition, result] pair");
    return itemsOf(pair, at);
  });
}
