/** Validates an object under the new schema. Only what changes is validated, and only new problems are reported. */

import { valueAt } from "../../../formats/field-path.ts";
import { type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import type { Finding, Probe } from "../api/finding.ts";
import { pathText, type ValuePath, valuesAt } from "../api/path.ts";
import { type CelRule, empty, isEmbedded, type Schema, schemaAt } from "../api/schema.ts";
import { isTransition } from "../schema/cel/tokens.ts";
import type { ValidationError } from "../schema/ratcheting.ts";
import { conforms, hasType, type Verdict, type Violation, violationsAt, violationsIn } from "../schema/validate.ts";
import type { VersionCheck } from "./version-checks.ts";

export type RuleEvaluator = (rule: CelRule, value: Json, schema: Schema, isCreate?: boolean) => Verdict;

/** The validation errors that one finding causes in one value. */
export interface Problem {
  readonly finding: Finding;
  readonly path: ValuePath;
  readonly isCertain: boolean;
  readonly errors: ValidationError[];
}

interface ChangedValue {
  readonly finding: Finding;
  readonly path: ValuePath;
}

type ErrorVerdict = ValidationError & Pick<Violation, "verdict" | "field">;

/** `changes` are the values that pruning and defaulting have changed between `object` and `read`. */
export function problemsIn(
  object: JsonObject,
  read: JsonObject,
  check: VersionCheck,
  changes: readonly ChangedValue[],
  evaluate?: RuleEvaluator,
): Problem[] {
  const problems: Problem[] = [];
  const note = (finding: Finding, { verdict, field, ...error }: ErrorVerdict): void => {
    const [path, isCertain] = [field === undefined ? error.path : [...error.path, field], verdict === false];
    const last = problems.at(-1);
    if (last?.finding === finding && last.isCertain === isCertain && sameJson(last.path, path)) last.errors.push(error);
    else problems.push({ finding, path, isCertain, errors: [error] });
  };
  const seen = new Set<string>();
  const noteViolation = (finding: Finding, violation: Violation): void => {
    const key = `${pathText(violation.path)} ${violation.keyword} ${violation.field}`;
    if (!seen.has(key)) note(finding, { ...violation, kind: violation.keyword });
    seen.add(key);
  };

  for (const finding of [...check.findings, ...check.affectedRules]) {
    const { probe, rule, severity } = finding;
    if (!probe || !(probe.constraints || probe.cel || rule === "nullable-removed")) continue;
    for (const { value, path } of valuesAt(read, probe.at)) {
      const earlier = valueAt(object, path);
      // An unchanged rule gives an unchanged value the answer that it gave before.
      if (severity === "info" && sameJson(value, earlier)) continue;
      if (!probe.cel)
        for (const one of ofChangedKeywords(finding, probe, value, earlier, path, check)) noteViolation(finding, one);
      else if (evaluate && value !== null) {
        const { cel } = probe;
        const found = ofRule(cel, value, path, evaluate);
        const wasFalse = (): boolean =>
          severity === "info" &&
          earlier !== undefined &&
          evaluate(cel.rule, earlier, schemaAt(check.old, path) ?? empty) === false;
        if (found.length > 0 && !wasFalse()) for (const one of found) note(finding, one);
      }
    }
  }
  for (const { finding, path } of enclosing(changes))
    for (const one of ofChangedValue(object, read, path, check)) noteViolation(finding, one);
  return problems;
}

function ofChangedKeywords(
  { rule }: Finding,
  { constraints = empty, before }: Probe,
  value: Json,
  earlier: Json | undefined,
  path: ValuePath,
  { next }: VersionCheck,
): Violation[] {
  const schema = schemaAt(next, path) ?? empty;
  if (rule === "preserve-narrowed" && isEmbedded(schema) && constraints !== schema)
    return violationsAt(value, { "x-kubernetes-embedded-resource": true }, path);
  // The constraints are only a part of the schema, and some other keywords decide how they are judged.
  const part: Schema = {
    nullable: schema.nullable,
    ...(rule === "nullable-removed" &&
      value === null && { type: schema.type, "x-kubernetes-int-or-string": schema["x-kubernetes-int-or-string"] }),
    ...(rule === "type-changed" && !hasType(value, constraints) && { format: schema.format }),
    ...constraints,
  };
  const found = violationsIn(value, part, path);
  return found.length > 0 && before && earlier !== undefined && conforms(earlier, before) === false ? [] : found;
}

function ofRule(
  { rule, schema }: NonNullable<Probe["cel"]>,
  value: Json,
  path: ValuePath,
  evaluate: RuleEvaluator,
): ErrorVerdict[] {
  const unless = (kind: ValidationError["kind"], verdict: Verdict): ErrorVerdict[] =>
    verdict ? [] : [{ kind, path, verdict }];
  // The rule cannot be evaluated, and the server forgives no such error.
  if (!hasType(value, schema)) return [...unless("rule-on-update", false), ...unless("rule-on-create", false)];
  if (!isTransition(rule)) return unless("rule", evaluate(rule, value, schema));
  return [
    ...unless("rule-on-update", evaluate(rule, value, schema)),
    ...unless("rule-on-create", !rule.optionalOldSelf || evaluate(rule, value, schema, true)),
  ];
}

/** The objects and lists around the changes, each once, with the first change inside it. */
function enclosing(changes: readonly ChangedValue[]): ChangedValue[] {
  const found = new Map<string, ChangedValue>();
  for (const { finding, path } of changes) {
    for (let depth = path.length - 1; depth >= 0; depth -= 1) {
      const around = path.slice(0, depth);
      const key = around.join("\0");
      if (found.has(key)) break;
      found.set(key, { finding, path: around });
    }
  }
  return [...found.values()];
}

/** The violations of keywords that have not changed, but whose value has. */
function ofChangedValue(
  object: JsonObject,
  read: JsonObject,
  path: ValuePath,
  { old, next }: VersionCheck,
): Violation[] {
  const under = (root: JsonObject, schema: Schema): Violation[] =>
    violationsAt(valueAt(root, path) ?? null, schemaAt(schema, path) ?? empty, path);
  const found = under(read, next);
  if (found.length === 0) return found;
  // An embedded resource whose metadata was undecided before is no new problem when its other fields change.
  const known = under(object, old);
  return found.filter(({ keyword, field, verdict }) =>
    known.every(
      (one) =>
        one.keyword !== keyword ||
        one.field !== field ||
        (one.verdict === undefined && (verdict === false || keyword !== "x-kubernetes-embedded-resource")),
    ),
  );
}
