/** Turns a ledger into the tree that `keelson plan` prints. */
import type { Finding, Ledger, Write } from "../ledger.ts";
import { type Plan, type PlannedObject, type PlanStep, type Severity, severities } from "../plan.ts";
import type { Watcher } from "../watchers.ts";
import { describeWrite } from "./describe-write.ts";
import { SecretMask } from "./secrets.ts";

export async function reportOf(ledger: Ledger, watchers: readonly Watcher[]): Promise<Plan> {
  const mask = new SecretMask(ledger, watchers);
  const findings = [...ledger.findings, ...gapsIn(ledger)];
  const following = new Map<Write | Finding | undefined, (Write | Finding)[]>();
  for (const one of [...ledger.writes, ...findings]) {
    if (!following.has(one.cause)) following.set(one.cause, []);
    following.get(one.cause)?.push(one);
  }

  const stepsAfter = async (cause: Write | Finding | undefined): Promise<PlanStep[]> => {
    const steps: PlanStep[] = [];
    for (const one of following.get(cause) ?? []) {
      const consequences = await stepsAfter(one);
      const isWrite = "entry" in one;
      if (isWrite && one.isQuiet && consequences.length === 0) continue;
      const finding = isWrite ? await describeWrite(ledger, one, mask) : one;
      steps.push(...(finding ? [stepOf(finding, consequences, mask)] : consequences));
    }
    return steps.sort(
      (left, right) => rankOf(left.worst) - rankOf(right.worst) || (left.summary < right.summary ? -1 : 1),
    );
  };
  const changes = await stepsAfter(undefined);
  const worst = changes[0]?.worst;
  const verdict = worst === "DataLoss" || worst === "Refused" ? "Unsafe" : worst === "Unverified" ? worst : "Safe";
  return { verdict, summary: summaryOf(changes, ledger.unchanged), changes, unchanged: ledger.unchanged };
}

function gapsIn({ gaps }: Ledger): Finding[] {
  const summary = "Some things could not be checked, so this plan may be incomplete";
  return gaps.size === 0 ? [] : [{ severity: "Unverified", reason: "NotChecked", summary, details: [...gaps].sort() }];
}

function stepOf(finding: Finding, consequences: readonly PlanStep[], mask: SecretMask): PlanStep {
  const { severity, reason, object, by, origin, summary } = finding;
  const named = (one: PlannedObject): PlannedObject => ({ ...one, name: mask.withoutNames(one.name) });
  const below = consequences[0]?.worst ?? severity;
  return {
    severity,
    worst: rankOf(below) < rankOf(severity) ? below : severity,
    reason,
    ...(object && { object: named(object) }),
    ...(by && { by: named(by) }),
    ...(origin && { origin }),
    summary: mask.withoutNames(summary),
    details: mask.detailsOf(finding),
    consequences,
  };
}

function rankOf(severity: Severity): number {
  return severities.indexOf(severity);
}

function summaryOf(changes: readonly PlanStep[], unchanged: number): string {
  const all = changes.flatMap(withConsequences);
  const graded = (severity: Severity): number => all.filter((step) => step.severity === severity).length;
  const objects = (...reasons: string[]): number =>
    new Set(all.flatMap(({ reason, object }) => (reasons.includes(reason) ? JSON.stringify(object) : []))).size;
  const created = objects("Created");
  const counts = [
    [graded("DataLoss"), "with data loss"],
    [graded("Refused"), "refused"],
    [graded("Unverified"), "unverified"],
    [created, "to create"],
    [objects("Created", "Changed", "Overwritten", "GivenBack", "Recreated") - created, "to change"],
    [objects("Deleted"), "to delete"],
    [objects("MigrationRuns", "MigrationNeedsApproval"), "to migrate"],
    [unchanged, "unchanged"],
  ] as const;
  const text = counts.flatMap(([count, what]) => (count > 0 ? `${count} ${what}` : [])).join(", ");
  return all.length === 0 ? `No changes${text && `; ${text}`}` : text || "No object changes";
}

export function withConsequences(step: PlanStep): PlanStep[] {
  return [step, ...step.consequences.flatMap(withConsequences)];
}
