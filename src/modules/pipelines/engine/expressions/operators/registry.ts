/** Finds a built-in or custom operator by its name. */
import { ownValue } from "../../../../../formats/json.ts";
import { nearest } from "../../../../../formats/text.ts";
import { PipelineError } from "../../api/errors.ts";
import type { CustomOperators } from "../../api/types.ts";
import { arithmetic } from "./arithmetic.ts";
import { comparison } from "./comparison.ts";
import { customOperator } from "./custom.ts";
import type { Operator } from "./define.ts";
import { generators } from "./generators.ts";
import { hash } from "./hash.ts";
import { lists } from "./lists.ts";
import { logic } from "./logic.ts";
import { regexp } from "./regexp.ts";
import { selector } from "./selector.ts";
import { structure } from "./structure.ts";
import { text } from "./text.ts";

const tables = [arithmetic, comparison, generators, hash, lists, logic, regexp, selector, structure, text];
const builtIn = new Map(tables.flatMap((table) => Object.entries(table)));

/** The parser turns these into something else. */
const shorthands = ["@copy", "@getField", "@has", "@literal", "@nil", "@noop", "@subject"];
const unsupported = ["@merge", "@set"];

export const builtInNames: ReadonlySet<string> = new Set([...builtIn.keys(), ...shorthands]);

export function isOperatorName(name: string, custom: CustomOperators = {}): boolean {
  return builtInNames.has(name) || Object.hasOwn(custom, name);
}

/** Throws `PipelineError` for a name that is taken, or that no expression could use. */
export function checkCustomOperators(custom: CustomOperators = {}): void {
  for (const name of Object.keys(custom)) {
    if (!/^@./.test(name)) throw new PipelineError("", `the custom operator "${name}" needs a name like @slug`);
    if (builtInNames.has(name) || unsupported.includes(name)) {
      throw new PipelineError("", `the custom operator ${name} has a built-in name; choose another`);
    }
  }
}

export function findOperator(name: string, location: string, custom: CustomOperators = {}): Operator {
  const known = builtIn.get(name);
  if (known !== undefined) return known;
  const apply = ownValue(custom, name);
  if (apply !== undefined) return customOperator(apply);
  if (unsupported.includes(name)) {
    throw new PipelineError(location, `${name} is not supported; give @project a list, such as [{"$.": "$."}, {...}]`);
  }
  const meant = nearest(name, [...builtInNames, ...Object.keys(custom)]);
  throw new PipelineError(location, `unknown operator ${name}${meant === undefined ? "" : `; did you mean ${meant}?`}`);
}
