/** Constructors for findings that do not have their CRD and version yet. */
import { type Json, stringifyJson } from "../../../formats/json.ts";
import { headBytes } from "../../../formats/text.ts";
import { type Finding, type Probe, type Rule, rules, type Severity } from "./finding.ts";
import { pathText, type SchemaPath } from "./path.ts";

/** A finding without its CRD and version. */
export type Change = Omit<Finding, "crd" | "version">;

export interface ChangeDetails extends Omit<Probe, "at"> {
  readonly severity?: Severity;
  readonly old?: unknown;
  readonly new?: unknown;
}

/** A change of a CRD or a version as a whole. */
export function change(rule: Rule, message: string, details: ChangeDetails = {}): Change {
  const { severity = rules[rule], old, new: next } = details;
  return { rule, severity, path: "", old: old as Json | undefined, new: next as Json | undefined, message };
}

export function changeAt(at: SchemaPath, rule: Rule, message: string, details: ChangeDetails = {}): Change {
  const { constraints, before, cel } = details;
  return { ...change(rule, message, details), path: pathText(at), probe: { at, constraints, before, cel } };
}

export function briefJson(value: unknown): string {
  return value === undefined ? "none" : headBytes(stringifyJson(value), 120);
}

/** `undefined` for null, false and empty values, which the API server treats as absent. */
export function unlessEmpty<T>(value: T): T | undefined {
  const isEmpty = value === null || value === false || value === "" || (Array.isArray(value) && value.length === 0);
  return isEmpty ? undefined : value;
}
