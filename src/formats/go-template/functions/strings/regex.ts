/** Sprig's regular expression functions. */

import type { Matcher, RE2JS } from "re2js";
import { type Budget, Writer } from "../../core/budget.ts";
import { type Bytes, decodeUtf8, encodeUtf8, toBuffer } from "../../core/bytes.ts";
import { define, type FunctionTable, param, withMustVariants } from "../../core/define-function.ts";
import { Fault } from "../../core/fault.ts";
import { rewrite } from "../../core/runes.ts";
import { Slice, type Value } from "../../core/values.ts";
import { type Search, withPattern } from "./regex-limits.ts";

function search(what: Search, budget: Budget, use: (regex: RE2JS) => Value): Value | Promise<Value> {
  return withPattern(what, budget, (regex) => {
    if (regex instanceof Fault) throw regex;
    return use(regex);
  });
}

/** Up to `limit` matches, or all if it is negative. As in Go, an empty match right after another does not count. */
function* matchesOf(regex: RE2JS, text: Bytes, limit: number): Generator<Matcher> {
  const matcher = regex.matcher(toBuffer(text));
  let previousEnd = -1;
  for (let count = 0; count !== limit && matcher.find(); previousEnd = matcher.end()) {
    if (matcher.end() === previousEnd) continue;
    count += 1;
    yield matcher;
  }
}

function groupText(match: Matcher, text: Bytes, group: number): Bytes {
  return match.start(group) < 0 ? "" : text.slice(match.start(group), match.end(group));
}

function isMatch(regex: RE2JS, text: Bytes): boolean {
  return regex.test(toBuffer(text));
}

/** Text, and the numbers of groups. A name takes every letter and digit after it, so `$1x` is the group `1x`. */
function parseReplacement(template: Bytes, regex: RE2JS, budget: Budget): (Bytes | number)[] {
  const parts: (Bytes | number)[] = [];
  const named = new Map(Object.entries(regex.namedGroups()));
  let copied = 0;
  for (const { 0: candidate, index } of template.matchAll(/\$(?:\$|\{?[\w\x80-\xff]+\}?)/g)) {
    const found = /^\$(?:\$|\{([\p{L}\p{Nd}_]+)\}|([\p{L}\p{Nd}_]+))/u.exec(decodeUtf8(candidate));
    if (found === null) continue;
    const name = found[1] ?? found[2];
    budget.checkItems(parts.push(template.slice(copied, index)));
    copied = index + encodeUtf8(found[0]).length;
    if (name === undefined) parts.push("$");
    else {
      const group = /^(?:0|[1-9]\d{0,8})$/.test(name) ? Number(name) : named.get(name);
      if (group !== undefined && group <= regex.groupCount()) parts.push(group);
    }
  }
  return [...parts, template.slice(copied)];
}

function replaceAll(regex: RE2JS, text: Bytes, parts: readonly (Bytes | number)[], budget: Budget): Bytes {
  const out = new Writer(budget);
  let copied = 0;
  for (const match of matchesOf(regex, text, -1)) {
    out.write(text.slice(copied, match.start()));
    for (const part of parts) out.write(typeof part === "string" ? part : groupText(match, text, part));
    copied = match.end();
  }
  out.write(text.slice(copied));
  return out.finish();
}

function split(regex: RE2JS, text: Bytes, limit: number, budget: Budget): Bytes[] {
  const pieces: Bytes[] = [];
  let copied = 0;
  let lastStart = 0;
  for (const match of matchesOf(regex, text, limit)) {
    if (pieces.length === limit - 1) break;
    lastStart = match.start();
    if (match.end() > 0) budget.checkItems(pieces.push(text.slice(copied, lastStart)));
    copied = match.end();
  }
  return lastStart === text.length ? pieces : [...pieces, text.slice(copied)];
}

const regexFind = define([param.string, param.string], ([pattern, text], { budget }) =>
  search({ pattern, text, repeats: false }, budget, (regex) => {
    const [first] = matchesOf(regex, text, 1);
    return first === undefined ? "" : groupText(first, text, 0);
  }),
);

const regexFindAll = define([param.string, param.string, param.int], ([pattern, text, limit], { budget }) =>
  search({ pattern, text, repeats: true }, budget, (regex) => {
    const found: Bytes[] = [];
    for (const match of matchesOf(regex, text, limit)) budget.checkItems(found.push(groupText(match, text, 0)));
    return new Slice(found.length === 0 ? null : found, "string");
  }),
);

const threeStrings = [param.string, param.string, param.string] as const;

const regexReplaceAll = define(threeStrings, ([pattern, text, template], { budget }) =>
  search({ pattern, text, repeats: true }, budget, (regex) =>
    replaceAll(regex, text, parseReplacement(template, regex, budget), budget),
  ),
);

const regexReplaceAllLiteral = define(threeStrings, ([pattern, text, literal], { budget }) =>
  search({ pattern, text, repeats: true }, budget, (regex) => replaceAll(regex, text, [literal], budget)),
);

const regexSplit = define([param.string, param.string, param.int], ([pattern, text, limit], { budget }) =>
  search({ pattern, text, repeats: true }, budget, (regex) => {
    if (limit === 0) return new Slice(null, "string");
    return new Slice(text === "" && pattern !== "" ? [""] : split(regex, text, limit, budget), "string");
  }),
);

/** Only `regexMatch` differs from its `must` variant: it gives false for an invalid pattern. */
export const regexFunctions: FunctionTable = {
  regexMatch: define([param.string, param.string], ([pattern, text], { budget }) =>
    withPattern(
      { pattern, text, repeats: false },
      budget,
      (regex) => !(regex instanceof Fault) && isMatch(regex, text),
    ),
  ),
  mustRegexMatch: define([param.string, param.string], ([pattern, text], { budget }) =>
    search({ pattern, text, repeats: false }, budget, (regex) => isMatch(regex, text)),
  ),
  ...withMustVariants({ regexFind, regexFindAll, regexReplaceAll, regexReplaceAllLiteral, regexSplit }),
  regexQuoteMeta: define([param.string], ([text], { budget }) =>
    rewrite(text, /[\\.+*?()|[\]{}^$]/g, budget, ([symbol]) => `\\${symbol}`),
  ),
};
