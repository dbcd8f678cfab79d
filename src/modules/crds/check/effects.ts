/** What a new schema does to one object, each effect laid at the door of the finding that causes it. */
import { type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import type { Effect, Finding, Probe } from "../finding.ts";
import { isUnder, type ValuePath, valueAt, valuesAt } from "../path.ts";
import { defaultOf, readUnder } from "../prune.ts";
import { type CelRule, type Schema, schemaAt } from "../schema.ts";
import { conforms, enumRefusesNull, isWellTyped, type Verdict } from "./conforms.ts";

export type Judge = (rule: CelRule, value: Json, schema: Schema) => Verdict;

/** One schema that objects of some version will pass through. */
export interface Passage {
  readonly version: string;
  /** What the objects were read under. */
  readonly old: Schema;
  readonly next: Schema;
  /** What this passage prunes as things stand is no new problem. */
  readonly hitherto?: Schema;
  /** False if the schemas show that it prunes nothing new. */
  readonly prunes: boolean;
  readonly findings: readonly Finding[];
  /** Rules that are not findings themselves, but that judge values which the change alters or newly exposes. */
  readonly bystanders: readonly Finding[];
  /** Takes the blame for pruning that no finding explains, so that none goes unreported. */
  readonly unexplained: Finding;
  /** An object that only passes through on its way from or to storage is pruned, but not validated. */
  readonly validates: boolean;
}

export interface Hit {
  readonly finding: Finding;
  readonly path: ValuePath;
  /** `undecided`: only a server can tell. */
  readonly effect: Effect | "undecided";
  /** For a pruned value that equals its old default, and so was probably never chosen by anyone. */
  readonly isDefault?: boolean;
}

const pruning = new Set([
  "field-removed",
  "preserve-removed",
  "preserve-narrowed",
  "nullable-removed",
  "storage-lossy",
  "type-changed",
]);
const defaulting = new Set([
  "default-added",
  "default-changed",
  "field-added",
  "preserve-narrowed",
  "nullable-removed",
]);

/** Without `judge`, no rule is run. Also gives the object as it will be read. */
export function effectsOn(object: JsonObject, passage: Passage, judge?: Judge): { hits: Hit[]; read: JsonObject } {
  const { old, next, hitherto, findings, bystanders, unexplained, validates } = passage;
  const { value: read, pruned, defaulted } = readUnder(object, next);
  const known = hitherto && pruned.length > 0 ? readUnder(object, hitherto).pruned : [];
  const hits: Hit[] = pruned
    .filter((path) => passage.prunes && !known.some((top) => top.every((step, index) => step === path[index])))
    .map((path) => {
      const schema = schemaAt(old, path);
      const isDefault = schema?.default !== undefined && sameJson(valueAt(object, path), defaultOf(schema));
      return { finding: causeOf(path, findings, pruning) ?? unexplained, path, effect: "pruned", isDefault };
    });
  if (!validates) return { hits, read };
  for (const path of defaulted) {
    const finding = causeOf(path, findings, defaulting);
    if (finding) hits.push({ finding, path, effect: "defaulted" });
  }
  for (const finding of [...findings, ...bystanders]) {
    const { probe, rule } = finding;
    if (!probe || !(probe.demands || probe.cel || rule === "default-changed" || rule === "nullable-removed")) continue;
    for (const { value, path } of valuesAt(read, probe.at)) {
      const earlier = valueAt(object, path);
      // An unchanged rule gives an unchanged value the answer that it gave before.
      if (finding.severity === "info" && sameJson(value, earlier)) continue;
      const effect = effectOf(finding, probe, value, earlier, judge);
      const missing = rule === "required-added" ? (probe.demands?.required ?? []) : [];
      if (effect) hits.push({ finding, path: [...path, ...missing], effect });
    }
  }
  return { hits, read };
}

export function isTransition({ rule }: CelRule): boolean {
  return /\boldSelf\b/.test(rule);
}

function causeOf(path: ValuePath, findings: readonly Finding[], rules: ReadonlySet<string>): Finding | undefined {
  const depth = ({ probe }: Finding): number => probe?.at.length ?? 0;
  return findings
    .filter(({ rule, probe }) => rules.has(rule) && probe && isUnder(path, probe.at))
    .sort((a, b) => depth(b) - depth(a) || Number(b.severity === "loss") - Number(a.severity === "loss"))[0];
}

function effectOf(
  finding: Finding,
  probe: Probe,
  value: Json,
  earlier: Json | undefined,
  judge?: Judge,
): Hit["effect"] | undefined {
  const { demands, before, cel } = probe;
  // A read cannot tell a stored value from a default that was filled in for it.
  if (finding.rule === "default-changed") return sameJson(earlier, finding.old) ? "defaulted" : undefined;
  if (value === null) {
    const isRefused = finding.rule === "nullable-removed" || (enumRefusesNull(demands) && !enumRefusesNull(before));
    return isRefused ? "invalid" : undefined;
  }
  if (cel) {
    const verdict = judge ? judge(cel.rule, value, cel.schema) : true;
    return verdict ? undefined : verdict === undefined ? "undecided" : isTransition(cel.rule) ? "blocked" : "invalid";
  }
  if (!demands) return undefined;
  if (finding.rule !== "junctor-changed" && !isWellTyped(value, demands)) return "blocked";
  const verdict = conforms(value, demands);
  // Only new problems count.
  if (verdict || (before && earlier !== undefined && conforms(earlier, before) === false)) return undefined;
  return verdict === undefined ? "undecided" : "invalid";
}
