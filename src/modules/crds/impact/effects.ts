/** What a new schema does to one object, with each effect attributed to the change that causes it. */
import type { JsonObject } from "../../../formats/json.ts";
import type { AffectedObject, Effect, Finding } from "../api/finding.ts";
import { isUnder, type ValuePath } from "../api/path.ts";
import { pruneAndDefault } from "../schema/prune.ts";
import { effectOf, type FailingWrites, failingWritesOf, type Ratcheting } from "../schema/ratcheting.ts";
import { mayBeDefaulted, possiblyUnstoredValues } from "./defaults.ts";
import { problemsIn, type RuleEvaluator } from "./validation.ts";
import type { VersionCheck } from "./version-checks.ts";

export interface FieldEffect extends Partial<FailingWrites>, Pick<AffectedObject, "unlessStored"> {
  readonly finding: Finding;
  readonly path: ValuePath;
  /** `undecided`: only a server can tell. `fails` then says what follows if it finds the value invalid. */
  readonly effect: Effect | "undecided";
  /** For a pruned value that equals its old default, and that no manifest is known to have. */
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
const undeclaring = new Set(["default-changed", ...pruning]);

/** Without `judge`, no rule is run. Also gives the object as it will be read. */
export function effectsOn(
  object: JsonObject,
  check: VersionCheck,
  evaluate?: RuleEvaluator,
  server: Ratcheting = {},
): { effects: FieldEffect[]; read: JsonObject } {
  const { old, next, prunedTodayBy, findings, fallbackFinding, validates, prunes } = check;
  const { value: read, pruned, defaulted, unreadable } = pruneAndDefault(object, next);
  const attribute = (path: ValuePath, rules = pruning): Finding => causeOf(path, findings, rules) ?? fallbackFinding;
  const known = prunedTodayBy && pruned.length > 0 ? pruneAndDefault(object, prunedTodayBy).pruned : [];
  const effects: FieldEffect[] = pruned
    .filter((path) => prunes && !known.some((top) => isUnder(path, top)))
    .map((path) => ({
      finding: attribute(path),
      path,
      effect: "pruned",
      isDefault: mayBeDefaulted(object, old, path),
    }));
  // Nothing else matters for an object that cannot be read.
  const unread = unreadable.map(
    (path): FieldEffect => ({ finding: attribute(path), path, effect: "blocked", fails: ["read"] }),
  );
  if (!validates || unread.length > 0) return { effects: [...effects, ...unread], read };

  for (const path of defaulted) {
    const finding = causeOf(path, findings, defaulting);
    if (finding) effects.push({ finding, path, effect: "defaulted" });
  }
  const problems = problemsIn(object, read, check, effects, evaluate);
  for (const { path, unlessStored } of possiblyUnstoredValues(object, read, old, check.changedDefaults))
    effects.push({ finding: attribute(path, undeclaring), path, effect: "defaulted", unlessStored });
  for (const { finding, path, isCertain, errors } of problems) {
    const failures = failingWritesOf(errors, read, check, server);
    if (failures.fails.length > 0)
      effects.push({ finding, path, effect: isCertain ? effectOf(failures) : "undecided", ...failures });
  }
  return { effects, read };
}

function causeOf(path: ValuePath, findings: readonly Finding[], rules: ReadonlySet<string>): Finding | undefined {
  const depth = ({ probe }: Finding): number => probe?.at.length ?? 0;
  return findings
    .filter(({ rule, probe }) => rules.has(rule) && probe && isUnder(path, probe.at))
    .sort((a, b) => depth(b) - depth(a) || Number(b.severity === "loss") - Number(a.severity === "loss"))[0];
}
