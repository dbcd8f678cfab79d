/** Sprig's plain string functions. Lengths and positions count bytes. */
import type { Budget } from "../../core/budget.ts";
import { type Bytes, runeAt } from "../../core/bytes.ts";
import { define, type FunctionTable, param, returningArgument, variadic } from "../../core/define-function.ts";
import { fault } from "../../core/fault.ts";
import { isSpace, trimRunes } from "../../core/runes.ts";
import type { TemplateFunction } from "../../core/values.ts";
import { printValue } from "../../fmt/print.ts";
import { quote } from "../../fmt/quote.ts";
import { joinEach, piecesOf } from "./split-and-join.ts";
import { substringSearch } from "./substring-search.ts";

function repeat(count: number, text: Bytes, budget: Budget): Bytes {
  if (count < 0) throw fault`the count ${count} is negative`;
  budget.reserveString(count * text.length);
  return text === "" ? "" : text.repeat(count);
}

function replace(old: Bytes, replacement: Bytes, text: Bytes, budget: Budget): Bytes {
  const replaced = joinEach(piecesOf(text, old), replacement, budget, (piece) => piece);
  if (old !== "") return replaced;
  return text === "" ? replacement : replacement + replaced + replacement;
}

function indent(width: number, text: Bytes, budget: Budget): Bytes {
  const margin = repeat(width, " ", budget);
  return margin + replace("\n", `\n${margin}`, text, budget);
}

function substring(start: number, end: number, text: Bytes): Bytes {
  const from = Math.max(start, 0);
  const to = start >= 0 && (end < 0 || end > text.length) ? text.length : end;
  if (from > to || to > text.length) throw fault`${start} to ${end} is outside a string of ${text.length} bytes`;
  return text.slice(from, to);
}

const trimAll = define([param.string, param.string], ([characters, text]) => {
  const unwanted = new Set<number>();
  for (const character of piecesOf(characters, "")) unwanted.add(runeAt(character, 0).rune);
  return trimRunes(text, (rune) => unwanted.has(rune));
});

/** Prints each argument that is not nil, with spaces between. */
function joinArguments(format: (text: Bytes, budget: Budget) => Bytes): TemplateFunction {
  return variadic([], param.any, (values, { budget }) => {
    const present = values.filter((value) => value !== null);
    return joinEach(present, " ", budget, (value) => format(printValue(value, budget), budget));
  });
}

export const stringFunctions: FunctionTable = {
  hello: define([], () => "Hello!"),
  trunc: define([param.int, param.string], ([count, text]) => (count < 0 ? text.slice(count) : text.slice(0, count))),
  substr: define([param.int, param.int, param.string], (args) => substring(...args)),
  trim: define([param.string], ([text]) => trimRunes(text, isSpace)),
  trimAll,
  trimall: trimAll,
  trimPrefix: define([param.string, param.string], ([prefix, text]) =>
    text.startsWith(prefix) ? text.slice(prefix.length) : text,
  ),
  trimSuffix: define([param.string, param.string], ([suffix, text]) =>
    text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text,
  ),
  contains: define([param.string, param.string], ([part, text]) => substringSearch(part)(text, 0) >= 0),
  hasPrefix: define([param.string, param.string], ([prefix, text]) => text.startsWith(prefix)),
  hasSuffix: define([param.string, param.string], ([suffix, text]) => text.endsWith(suffix)),
  repeat: define([param.int, param.string], (args, { budget }) => repeat(...args, budget)),
  replace: define([param.string, param.string, param.string], (args, { budget }) => replace(...args, budget)),
  indent: define([param.int, param.string], (args, { budget }) => indent(...args, budget)),
  nindent: define([param.int, param.string], (args, { budget }) => `\n${indent(...args, budget)}`),
  quote: joinArguments(quote),
  squote: joinArguments((text) => `'${text}'`),
  cat: joinArguments((text) => text),
  plural: returningArgument(
    define([param.string, param.string, param.int], ([one, many, count]) => (count === 1 ? one : many)),
  ),
  toString: define([param.any], ([value], { budget }) => printValue(value, budget)),
};
