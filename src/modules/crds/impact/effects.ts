/** What a new schema does to one object, with each effect attributed to the change that causes it. */
import type { JsonObject } from "../../../formats/json.ts";
import type { Effect, Finding, Touched } from "../api/finding.ts";
import { isUnder, type ValuePath } from "../api/path.ts";
import { readUnder } from "../schema/prune.ts";
import { effectOf, type Failures, failuresOf, type Ratcheting } from "../schema/ratcheting.ts";
import { isMereDefault, unstoredIn } from "./defaults.ts";
import { type Judge, problemsIn } from "./validation.ts";
import type { Passage } from "./version-checks.ts";

export interface Hit extends Partial<Failures>, Pick<Touched, "unlessStored"> {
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
  passage: Passage,
  judge?: Judge,
  server: Ratcheting = {},
): { hits: Hit[]; read: JsonObject } {
  const { old, next, hitherto, findings, unexplained, validates, prunes } = passage;
  const { value: read, pruned, defaulted, unreadable } = readUnder(object, next);
  const blame = (path: ValuePath, rules = pruning): Finding => causeOf(path, findings, rules) ?? unexplained;
  const known = hitherto && pruned.length > 0 ? readUnder(object, hitherto).pruned : [];
  const hits: Hit[] = pruned
    .filter((path) => prunes && !known.some((top) => isUnder(path, top)))
    .map((path) => ({ finding: blame(path), path, effect: "pruned", isDefault: isMereDefault(object, old, path) }));
  // Nothing else matters for an object that cannot be read.
  const unread = unreadable.map((path): Hit => ({ finding: blame(path), path, effect: "blocked", fails: ["read"] }));
  if (!validates || unread.length > 0) return { hits: [...hits, ...unread], read };

  for (const path of defaulted) {
    const finding = causeOf(path, findings, defaulting);
    if (finding) hits.push({ finding, path, effect: "defaulted" });
  }
  const problems = problemsIn(object, read, passage, hits, judge);
  for (const { path, unlessStored } of unstoredIn(object, read, old, passage.changedDefaults))
    hits.push({ finding: blame(path, undeclaring), path, effect: "defaulted", unlessStored });
  for (const { finding, path, isCertain, all } of problems) {
    const failures = failuresOf(all, read, passage, server);
    if (failures.fails.length > 0)
      hits.push({ finding, path, effect: isCertain ? effectOf(failures) : "undecided", ...failures });
  }
  return { hits, read };
}

function causeOf(path: ValuePath, findings: readonly Finding[], rules: ReadonlySet<string>): Finding | undefined {
  const depth = ({ probe }: Finding): number => probe?.at.length ?? 0;
  return findings
    .filter(({ rule, probe }) => rules.has(rule) && probe && isUnder(path, probe.at))
    .sort((a, b) => depth(b) - depth(a) || Number(b.severity === "loss") - Number(a.severity === "loss"))[0];
}
