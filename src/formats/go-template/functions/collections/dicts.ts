/** Sprig's map functions. `set`, `unset` and the merges change their first argument. */
import type { Budget } from "../../core/budget.ts";
import type { Bytes } from "../../core/bytes.ts";
import {
  define,
  type FunctionTable,
  param,
  returningArgument,
  variadic,
  withMustVariants,
} from "../../core/define-function.ts";
import { fault, shown } from "../../core/fault.ts";
import { anyType, GoMap, isTrue, Slice, type TemplateFunction, typeOf, type Value } from "../../core/values.ts";
import { printValue } from "../../fmt/print.ts";

function put(map: GoMap, key: Bytes, value: Value, budget: Budget): GoMap {
  if (map.isNil) throw fault`cannot write to an absent map`;
  budget.scan(key.length);
  if (!map.entries.has(key)) budget.reserveEntry(map.entries.size);
  map.entries.set(key, value);
  return map;
}

function entryOr(map: GoMap, key: Bytes, fallback: Value): Value {
  const value = map.entries.get(key);
  return value === undefined ? fallback : value;
}

/** Maps merge key by key. Anything else is taken whole and shared: always, or only in place of an empty value. */
function mergeInto(target: GoMap, source: GoMap, overwrite: boolean, budget: Budget, depth: number): void {
  for (const [key, incoming] of [...source.entries]) {
    budget.visit(depth);
    const existing = target.entries.get(key);
    const bothMaps = existing instanceof GoMap && incoming instanceof GoMap;
    if (bothMaps && !existing.isNil) mergeInto(existing, incoming, overwrite, budget, depth + 1);
    if (bothMaps ? isTrue(existing) : !overwrite && (incoming === null || isTrue(existing))) continue;
    if (target.itemType !== anyType && target.itemType !== source.itemType)
      throw fault`cannot merge ${shown(typeOf(source))} into ${shown(typeOf(target))}`;
    put(target, key, incoming, budget);
  }
}

function merging(overwrite: boolean): TemplateFunction {
  return returningArgument(
    variadic([param.map], param.map, ([first, ...sources], { budget }) => {
      const target = first.isNil && sources.some((source) => !source.isNil) ? new GoMap() : first;
      for (const source of sources) mergeInto(target, source, overwrite, budget, 0);
      return target;
    }),
  );
}

/** The arguments are the keys, then the default, then the map. */
function dig(args: readonly Value[]): Value {
  const [fallback = null, root = null] = args.slice(-2);
  const keys = args.slice(0, -2);
  if (!keys.every((key) => typeof key === "string")) throw fault`every key must be a string`;
  let current = root;
  for (const key of keys) {
    if (!(current instanceof GoMap) || current.itemType !== anyType)
      throw fault`cannot dig into ${shown(typeOf(current))}`;
    if (!current.entries.has(key)) return fallback;
    current = entryOr(current, key, null);
  }
  return current;
}

export const dictFunctions: FunctionTable = {
  dict: variadic([], param.any, (values, { budget }) => {
    const map = new GoMap();
    for (let index = 0; index < values.length; index += 2) {
      const [key = null, value = ""] = values.slice(index, index + 2);
      put(map, printValue(key, budget), value, budget);
    }
    return map;
  }),
  get: returningArgument(define([param.map, param.string], ([map, key]) => entryOr(map, key, ""))),
  set: returningArgument(define([param.map, param.string, param.any], (args, { budget }) => put(...args, budget))),
  unset: returningArgument(
    define([param.map, param.string], ([map, key]) => {
      map.entries.delete(key);
      return map;
    }),
  ),
  hasKey: define([param.map, param.string], ([map, key]) => map.entries.has(key)),
  pluck: variadic([param.string], param.map, ([key, ...maps]) => {
    return new Slice(maps.filter((map) => map.entries.has(key)).map((map) => entryOr(map, key, null)));
  }),
  // Go gives keys and values in a random order, which would keep a Patch from settling.
  keys: variadic([], param.map, (maps, { budget }) => {
    budget.reserveItems(maps.reduce((count, map) => count + map.entries.size, 0));
    return new Slice(
      maps.flatMap((map) => map.sorted().map(([key]) => key)),
      "string",
    );
  }),
  values: define([param.map], ([map]) => new Slice(map.sorted().map(([, value]) => value))),
  pick: variadic([param.map], param.string, ([map, ...keys], { budget }) => {
    const picked = new GoMap();
    for (const key of keys) if (map.entries.has(key)) put(picked, key, entryOr(map, key, null), budget);
    return picked;
  }),
  omit: variadic([param.map], param.string, ([map, ...keys], { budget }) => {
    const entries = new Map(map.entries);
    for (const key of keys) {
      budget.scan(key.length);
      entries.delete(key);
    }
    return new GoMap(entries);
  }),
  dig: returningArgument(variadic([param.any, param.any, param.any], param.any, dig)),
  ...withMustVariants({ merge: merging(false), mergeOverwrite: merging(true) }),
};
