/** The functions of `text/template` itself, comparisons aside. */
import type { Budget } from "../core/budget.ts";
import { type Bytes, encodeRune, replacementRune } from "../core/bytes.ts";
import { define, type FunctionTable, param, returningArgument, variadic } from "../core/define-function.ts";
import { fault, shown } from "../core/fault.ts";
import { isPrintable, replaceRunes } from "../core/runes.ts";
import {
  GoMap,
  Integer,
  int,
  integerOf,
  isTrue,
  noValue,
  Slice,
  type TemplateFunction,
  typeOf,
  type Value,
} from "../core/values.ts";
import { printValue, sprint } from "../fmt/print.ts";
import { sprintf } from "../fmt/printf.ts";
import { hex } from "../fmt/quote.ts";
import { joinEach } from "./strings/split-and-join.ts";

function itemAt(container: Value, key: Value): Value {
  if (container instanceof GoMap) {
    if (typeof key !== "string") throw fault`the key of a map must be a string, not ${shown(typeOf(key))}`;
    return container.entries.get(key) ?? (container.itemType === "string" ? "" : null);
  }
  if (typeof container !== "string" && !(container instanceof Slice))
    throw fault`cannot index ${shown(typeOf(container))}`;
  const position = integerOf(key);
  if (position === undefined) throw fault`the index must be an integer, not ${shown(typeOf(key))}`;
  if (position < 0n || position >= lengthOf(container)) throw fault`the index ${position} is out of range`;
  if (typeof container === "string") return new Integer("uint8", BigInt(container.charCodeAt(Number(position))));
  return container.items[Number(position)] ?? null;
}

function lengthOf(value: Value): number {
  if (typeof value === "string") return value.length;
  if (value instanceof Slice) return value.items.length;
  if (value instanceof GoMap) return value.entries.size;
  throw fault`${shown(typeOf(value))} has no length`;
}

function escaping(replace: (rune: number, original: Bytes) => Bytes | undefined): TemplateFunction {
  return variadic([], param.any, (values, { budget }) => {
    const text = sprint(
      values.map((value) => value ?? noValue),
      budget,
    );
    return replaceRunes(text, budget, (rune, size, offset) => replace(rune, text.slice(offset, offset + size)));
  });
}

const htmlEntities = new Map([
  ["\0", encodeRune(replacementRune)],
  ['"', "&#34;"],
  ["'", "&#39;"],
  ["&", "&amp;"],
  ["<", "&lt;"],
  [">", "&gt;"],
]);

function escapeForScript(rune: number, original: Bytes): Bytes | undefined {
  if ("\\'\"".includes(original)) return `\\${original}`;
  const safe = rune === 0x7f || (isPrintable(rune) && !"<>&=".includes(original));
  return safe ? undefined : `\\u${hex(rune, 4).toUpperCase()}`;
}

function escapeForQuery(_rune: number, original: Bytes): Bytes | undefined {
  if (/[\w.~-]/.test(original)) return undefined;
  return original === " " ? "+" : [...original].map((byte) => `%${hex(byte.charCodeAt(0), 2).toUpperCase()}`).join("");
}

function printLine(values: readonly Value[], budget: Budget): Bytes {
  return `${joinEach(values, " ", budget, (value) => printValue(value, budget))}\n`;
}

/** The executor evaluates `and` and `or` itself, to stop at the argument that decides; it needs only their arity. */
const shortCircuiting = variadic([param.any], param.any, ([first]) => first);

export const builtinFunctions: FunctionTable = {
  and: shortCircuiting,
  or: shortCircuiting,
  not: define([param.any], ([value]) => !isTrue(value)),
  len: define([param.any], ([value]) => int(lengthOf(value))),
  index: returningArgument(
    variadic([param.any], param.any, ([container, ...keys]) => {
      if (container === null) throw fault`cannot index an absent value`;
      return keys.reduce<Value>(itemAt, container);
    }),
  ),
  call: variadic([param.any], param.any, ([callee]) => {
    throw fault`${shown(typeOf(callee))} is not a function`;
  }),
  print: variadic([], param.any, (values, { budget }) => sprint(values, budget)),
  println: variadic([], param.any, (values, { budget }) => printLine(values, budget)),
  printf: variadic([param.string], param.any, ([format, ...values], { budget }) => sprintf(format, values, budget)),
  html: escaping((_rune, original) => htmlEntities.get(original)),
  js: escaping(escapeForScript),
  urlquery: escaping(escapeForQuery),
};
