/** The string functions in which the library differs from the server, which counts and compares code points. */

import { type CelFunc, CelScalar, celFunc, celMethod, listType } from "@bufbuild/cel";
import { compilePattern } from "../patterns.ts";

const { BOOL, DYN, INT, STRING } = CelScalar;
const comparisons: Readonly<Record<string, (order: number) => boolean>> = {
  "_<_": (order) => order < 0,
  "_<=_": (order) => order <= 0,
  "_>_": (order) => order > 0,
  "_>=_": (order) => order >= 0,
};

export const stringFunctions: readonly CelFunc[] = [
  ...[[] as const, [INT] as const].flatMap((last) => [
    celMethod("indexOf", STRING, [STRING, ...last], INT, indexOf),
    celMethod("lastIndexOf", STRING, [STRING, ...last], INT, lastIndexOf),
    celMethod("split", STRING, [STRING, ...last], listType(DYN), split),
    celMethod("replace", STRING, [STRING, STRING, ...last], STRING, replace),
    celMethod("substring", STRING, [INT, ...last], STRING, substring),
  ]),
  celMethod("charAt", STRING, [INT], STRING, charAt),
  celMethod("matches", STRING, [STRING], BOOL, matches),
  celFunc("matches", [STRING, STRING], BOOL, (text, pattern) => matches.call(text, pattern)),
  // UTF-8 sorts as code points do, and UTF-16 does not.
  ...Object.entries(comparisons).map(([name, holds]) =>
    celFunc(name, [STRING, STRING], BOOL, (left, right) => holds(Buffer.from(left).compare(Buffer.from(right)))),
  ),
];

function indexOf(this: string, part: string, from = 0n): bigint {
  return part === "" ? from : codePointsBefore(this, this.indexOf(part, unitsBefore(this, from)));
}

function lastIndexOf(this: string, part: string, from?: bigint): bigint {
  if (from === undefined) return codePointsBefore(this, this.lastIndexOf(part));
  if (part === "") return from;
  const start = unitsBefore(this, from);
  return start === this.length ? -1n : codePointsBefore(this, this.lastIndexOf(part, start));
}

/** The last of `limit` parts holds the rest. A negative limit is none. */
function split(this: string, separator: string, limit = -1n): string[] {
  const parts = separator === "" ? [...this] : this.split(separator);
  if (limit < 0n || limit >= parts.length) return parts;
  const last = Number(limit) - 1;
  return last < 0 ? [] : [...parts.slice(0, last), parts.slice(last).join(separator)];
}

/** The empty string is found before each code point and at the end. */
function replace(this: string, part: string, replacement: string, limit = -1n): string {
  const between = part === "" ? ["", ...this, ""] : this.split(part);
  return between.reduce((text, next, index) => text + (limit < 0n || index <= limit ? replacement : part) + next);
}

function substring(this: string, start: bigint, end?: bigint): string {
  const points = [...this];
  const last = end ?? BigInt(points.length);
  if (start < 0n || start > last || last > points.length) throw new Error("index out of range");
  return points.slice(Number(start), Number(last)).join("");
}

function charAt(this: string, index: bigint): string {
  const [first = ""] = substring.call(this, index);
  return first;
}

function matches(this: string, pattern: string): boolean {
  const regex = compilePattern(pattern);
  if (regex instanceof Error) throw regex;
  return regex.matcher(this).find();
}

function unitsBefore(text: string, index: bigint): number {
  if (index < 0n) throw new Error("index out of range");
  return [...text].slice(0, Number(index)).join("").length;
}

function codePointsBefore(text: string, unit: number): bigint {
  return BigInt(unit < 0 ? -1 : [...text.slice(0, unit)].length);
}
