/** What the record says about a plan, and how it changes. */
import { timestamp } from "../../../formats/time.ts";
import { type Identity, profileOfIdentity } from "../api/identity.ts";
import { newReport, type Report } from "../api/report.ts";
import type { History, HistoryEntry, MigrationRecord, RunEntry } from "../api/stored.ts";
import type { Plan, Run, ValidPlan } from "../job/plan.ts";

const maxApplied = 50;
const maxRetired = 200;

/** The record once `run` has succeeded. A new trigger means another database, to which nothing else was applied. */
export function recordAfter(
  run: RunEntry,
  jobName: string,
  atMs: number,
  before: MigrationRecord | undefined,
): MigrationRecord {
  const { id, version, trigger, jobUid } = run;
  const identity = { id, version, trigger };
  const applied = before?.trigger === identity.trigger ? before.applied : [];
  const earlier = applied.includes(identity.id) ? applied.slice(0, applied.indexOf(identity.id)) : applied;
  // The same success is recorded twice if the process dies before the history is written.
  const isRollback =
    before?.id === identity.id
      ? before.jobUid === jobUid && before.after === "Skipped"
      : profileOfIdentity(identity).name === "generic" && applied.includes(identity.id);
  return {
    ...identity,
    migratedAt: timestamp(atMs),
    jobName,
    jobUid,
    applied: [...earlier, identity.id].slice(-maxApplied),
    after: isRollback ? "Skipped" : undefined,
  };
}

export function migrated({ version }: Identity): Report {
  return newReport("Succeeded", "MigrationSucceeded", `Migrated to ${version}`);
}

/** Absent if the plan still needs a run, or may not go back to where it asks. */
export function reportIfUpToDate(
  { identity, options }: ValidPlan,
  record: MigrationRecord | undefined,
): Report | undefined {
  if (record === undefined || isRetired(identity, record)) return undefined;
  if (record.id === identity.id && record.applied.at(-1) === identity.id) return migrated(record);
  const isRollback = record.trigger === identity.trigger && record.applied.includes(identity.id);
  if (!isRollback || options.onRollback === "run") return undefined;
  const message = `${identity.version} was migrated before; the schema stays as ${record.version} left it`;
  return newReport("Succeeded", "RollbackSkipped", message);
}

/** Up to date, with any step back written down. Only then may pods start. */
export function isCleared(plan: ValidPlan, record: MigrationRecord | undefined): boolean {
  return reportIfUpToDate(plan, record) !== undefined && record?.applied.at(-1) === plan.identity.id;
}

/** Forgets the releases after `id`. People undo their schema changes, so each must be migrated for again. */
export function rolledBack(record: MigrationRecord, { id }: Identity): MigrationRecord {
  return { ...record, applied: record.applied.slice(0, record.applied.indexOf(id) + 1) };
}

/** By version too: going back to an old image under today's annotations is another identity with the same code. */
export function isRetired({ id, version }: Identity, record: MigrationRecord | undefined): boolean {
  return record?.retired?.some((one) => one === id || one === version) === true;
}

/** The record once its after-command has started. The history knows the releases under earlier triggers. */
export function withOlderRetired(record: MigrationRecord, history: History): MigrationRecord {
  const served = history.filter(({ outcome }) => outcome === "Succeeded" || outcome === "Released");
  const firstSeen = (version: string): number => served.findIndex((entry) => entry.version === version);
  // An older image can come back under a new identity, and the releases that followed it are not older than it.
  const isNewer = ({ version }: HistoryEntry): boolean =>
    firstSeen(record.version) >= 0 && firstSeen(version) > firstSeen(record.version);
  const namesOf = (entries: History): string[] => entries.flatMap(({ id, version }) => [id, version]);
  const spared = [record.id, record.version, ...namesOf(served.filter(isNewer))];
  const known = [...(record.inherited ?? []), ...record.applied, ...namesOf(served)];
  const retired = new Set([...(record.retired ?? []), ...known.filter((one) => !spared.includes(one))]);
  return { ...record, after: "Started", retired: [...retired].slice(-maxRetired), inherited: undefined };
}

export function withoutRetired(record: MigrationRecord, { id, version }: Identity): MigrationRecord {
  return { ...record, retired: record.retired?.filter((one) => one !== id && one !== version) };
}

/** The after-command that is still to run. A release that was reached by a step back has none. */
export function pendingAfterRun(plan: Plan, record: MigrationRecord | undefined): Run | undefined {
  if (plan.is !== "valid" || record?.id !== plan.identity.id) return undefined;
  if (record.after === "Succeeded" || record.after === "Skipped") return undefined;
  return isCleared(plan, record) ? plan.afterRun : undefined;
}

export function hasRolledBack(plan: Plan, record: MigrationRecord | undefined): boolean {
  return plan.is === "valid" && isCleared(plan, record) && record?.id !== plan.identity.id;
}
