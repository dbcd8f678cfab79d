/** Sprig's functions that split strings into lists and join lists into strings. */
import { type Budget, Writer } from "../../core/budget.ts";
import { type Bytes, runeAt } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { GoMap, Slice, type Value } from "../../core/values.ts";
import { printValue } from "../../fmt/print.ts";
import { substringSearch } from "./substring-search.ts";

/** An empty separator stands between runes. The last of `maxPieces` pieces holds all the rest. */
export function* piecesOf(text: Bytes, separator: Bytes, maxPieces = Number.POSITIVE_INFINITY): Iterable<Bytes> {
  if (maxPieces === 0 || (text === "" && separator === "")) return;
  const find = substringSearch(separator);
  let start = 0;
  for (let count = 1; count < maxPieces; count += 1) {
    const end = separator === "" ? start + runeAt(text, start).size : find(text, start);
    if (end < 0 || end >= text.length) break;
    yield text.slice(start, end);
    start = end + separator.length;
  }
  yield text.slice(start);
}

export function joinEach<T>(items: Iterable<T>, separator: Bytes, budget: Budget, format: (item: T) => Bytes): Bytes {
  const writer = new Writer(budget);
  let before = "";
  for (const item of items) {
    writer.write(before + format(item));
    before = separator;
  }
  return writer.finish();
}

function split(text: Bytes, separator: Bytes, budget: Budget, maxPieces?: number): Bytes[] {
  budget.reserveBytes(text.length);
  const pieces: Bytes[] = [];
  for (const piece of piecesOf(text, separator, maxPieces)) budget.checkItems(pieces.push(piece));
  budget.reserveItems(pieces.length);
  return pieces;
}

function numbered(pieces: readonly Bytes[]): GoMap {
  return new GoMap(new Map(pieces.map((piece, index) => [`_${index}`, piece])), "string");
}

/** Nil items are dropped, and a value that is no list stands for a list of one. */
function presentItems(value: Value): Value[] {
  return (value instanceof Slice ? value.items : [value]).filter((item) => item !== null);
}

function toStrings(value: Value, budget: Budget): Slice {
  if (value instanceof Slice && value.itemType === "string") return value;
  const items = presentItems(value);
  // A number's text is new memory that printValue does not charge for.
  budget.reserveEntries(items.length);
  return new Slice(
    items.map((item) => printValue(item, budget)),
    "string",
  );
}

function sortAlpha(value: Value, budget: Budget): Slice {
  const list = toStrings(value ?? "<nil>", budget);
  // Sprig sorts a []string in place, so whatever else holds that list sees the new order.
  (list.items as Bytes[]).sort((left, right) => {
    budget.scan(Math.min(left.length, right.length));
    return left < right ? -1 : left > right ? 1 : 0;
  });
  return list;
}

export const splitAndJoinFunctions: FunctionTable = {
  splitList: define(
    [param.string, param.string],
    ([separator, text], { budget }) => new Slice(split(text, separator, budget), "string"),
  ),
  split: define([param.string, param.string], ([separator, text], { budget }) =>
    numbered(split(text, separator, budget)),
  ),
  splitn: define([param.string, param.int, param.string], ([separator, maxPieces, text], { budget }) =>
    numbered(split(text, separator, budget, maxPieces < 0 ? undefined : maxPieces)),
  ),
  join: define([param.string, param.any], ([separator, list], { budget }) =>
    joinEach(presentItems(list), separator, budget, (item) => printValue(item, budget)),
  ),
  toStrings: define([param.any], ([list], { budget }) => toStrings(list, budget)),
  sortAlpha: define([param.any], ([list], { budget }) => sortAlpha(list, budget)),
};
