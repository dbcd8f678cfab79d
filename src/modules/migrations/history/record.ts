/** The record: whether it covers a plan, and how a success, a rollback or an after-command changes it. */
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

/** Absent if the plan still needs a migration, or if an after-command has retired its release. */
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

/** Whether the plan's pods may start: it is up to date, and any rollback to it has been recorded. */
export function isCleared(plan: ValidPlan, record: MigrationRecord | undefined): boolean {
  return reportIfUpToDate(plan, record) !== undefined && record?.applied.at(-1) === plan.identity.id;
}

/** Forgets the releases after `id`. Users may undo those schema changes, so each release has to migrate again. */
export function rolledBack(record: MigrationRecord, { id }: Identity): MigrationRecord {
  return { ...record, applied: record.applied.slice(0, record.applied.indexOf(id) + 1) };
}

/**
 * Whether the release is older than an after-command that has started. The version counts too, because an old image
 * under today's annotations has a new identity and the same code.
 */
export function isRetired({ id, version }: Identity, record: MigrationRecord | undefined): boolean {
  return record?.retired?.some((one) => one === id || one === version) === true;
}

/** The record once its after-command has started. Releases under earlier triggers are found in the history. */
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

/** The after-command that is still to run. A release that was reached by a rollback has none. */
export function pendingAfterRun(plan: Plan, record: MigrationRecord | undefined): Run | undefined {
  if (plan.is !== "valid" || record?.id !== plan.identity.id) return undefined;
  if (record.after === "Succeeded" || record.after === "Skipped") return undefined;
  return isCleared(plan, record) ? plan.afterRun : undefined;
}

export function hasRolledBack(plan: Plan, record: MigrationRecord | undefined): boolean {
  return plan.is === "valid" && isCleared(plan, record) && record?.id !== plan.identity.id;
}
