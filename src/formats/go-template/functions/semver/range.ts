/** Version ranges as Sprig 3.2.2 understands them, oddities included. */
import type { Bytes } from "../../core/bytes.ts";
import { fault } from "../../core/fault.ts";
import { compareVersions, labelSource, parseVersion, type Version } from "./version.ts";

interface Condition {
  readonly operator: string;
  /** With zeros for whatever is open. */
  readonly bound: Version;
  /** The first number that is left out or is a wildcard. */
  readonly open: "major" | "minor" | "patch" | "none";
}

const maxRangeBytes = 512;
const part = String.raw`[\dxX*]+`;
const boundSource = String.raw`v?(${part})(?:\.(${part}))?(?:\.(${part}))?(-${labelSource})?(?:\+${labelSource})?`;
const conditionPattern = new RegExp(String.raw`\s*(!=|[<>]=?|=[<>]?|~>?|\^|)\s*${boundSource}\s*,?`, "gy");
const spanPattern = new RegExp(String.raw`(?<from>${boundSource})\s+-\s+(?<to>${boundSource})`, "g");

/** Alternatives, each a list of conditions that must all hold. */
export function parseRange(text: Bytes): Condition[][] {
  if (text.length > maxRangeBytes) throw fault`${text} is too long for a version range`;
  return text
    .replace(spanPattern, " >=$<from>, <=$<to> ")
    .split("||")
    .map((alternative) => {
      const matches = [...alternative.matchAll(conditionPattern)];
      if (matches.length === 0 || matches.map(([whole]) => whole).join("") !== alternative)
        throw fault`${text} is not a version range`;
      return matches.map(conditionOf);
    });
}

function conditionOf([, operator = "", major, minor, patch, prerelease = ""]: RegExpExecArray): Condition {
  const isOpen = (number = "x"): boolean => /^[xX*]$/.test(number);
  if (isOpen(major)) return { operator, bound: parseVersion("0"), open: "major" };
  if (isOpen(minor)) return { operator, bound: parseVersion(`${major}${prerelease}`), open: "minor" };
  if (isOpen(patch)) return { operator, bound: parseVersion(`${major}.${minor}${prerelease}`), open: "patch" };
  return { operator, bound: parseVersion(`${major}.${minor}.${patch}${prerelease}`), open: "none" };
}

export function satisfies(version: Version, range: readonly (readonly Condition[])[]): boolean {
  return range.some((conditions) => conditions.every((condition) => holds(condition, version)));
}

function holds({ operator, bound, open }: Condition, version: Version): boolean {
  const order = compareVersions(version, bound);
  if (operator === "!=" && open === "none") return order !== 0;
  // Each condition must name a prerelease of its own to admit one.
  if (version.prerelease !== "" && bound.prerelease === "") return false;
  const sameMajor = version.major === bound.major;
  const sameMinor = sameMajor && version.minor === bound.minor;
  const sameLine = open === "minor" ? sameMajor : sameMinor;
  const partial = open === "minor" || open === "patch";
  const unbounded = !partial && bound.major + bound.minor + bound.patch === 0n;
  const near = order >= 0 && (sameLine || unbounded);
  switch (operator) {
    case "!=":
      if (!partial) return order !== 0;
      return !sameLine || (open === "patch" && version.prerelease !== bound.prerelease);
    case ">":
      return order > 0 && !(partial && sameLine);
    case "<":
      return order < 0;
    case ">=":
    case "=>":
      return order >= 0;
    case "<=":
    case "=<":
      return order <= 0 || (open !== "none" && sameLine);
    case "~":
    case "~>":
      return near;
    case "^":
      if (bound.major > 0n || open === "minor") return order >= 0 && sameMajor;
      return order >= 0 && sameMinor && (bound.minor > 0n || open === "patch" || version.patch === bound.patch);
    default:
      return open === "none" ? order === 0 : near;
  }
}
