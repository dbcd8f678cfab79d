/** Everything about a Redkey's backups: the schedule, taking them, and retention. */

import { timestamp } from "../../../../formats/time.ts";
import { findCondition } from "../../../../runtime/status/conditions.ts";
import { clusterLabel, type Redkey, type RedkeyBackup } from "../../api/kind.ts";
import { scheduledByLabel } from "../../api/names.ts";
import { runsAround, scheduleProblem } from "../../api/schedule.ts";
import type { Observed } from "../../observe/observed.ts";
import { type Action, currentStage, type Decision, type Finding } from "../common/decision.ts";
import { hasServed } from "../common/spec-change.ts";
import { earliest, noUpkeep, type Upkeep } from "../common/upkeep.ts";
import { backupPhaseOf, isBackupUnfinished, newestFirst, takenMs } from "./backup-status.ts";
import { restoreIdOf } from "./restore.ts";
import { applyRetention } from "./retention.ts";
import { attemptIdOf, type BackupUpkeep, takeBackups } from "./take.ts";

export function backupUpkeep(observed: Observed): BackupUpkeep {
  const { backups, applied } = observed;
  if (backups === undefined) {
    const message = "The RedkeyBackup CRD is not installed, or Keelson may not list RedkeyBackups";
    const findings = applied?.spec.backups
      ? [{ type: "BackedUp", holds: false, reason: "BackupsUnavailable", message }]
      : [];
    return { actions: cancelAbandoned(observed, []), findings };
  }
  const taking = takeBackups(observed);
  const isIdle = taking.running === undefined && taking.actions.length === 0;
  const parts = [taking, schedule(observed, backups), applyRetention(observed, isIdle)];
  return {
    actions: [...cancelAbandoned(observed, backups), ...parts.flatMap(({ actions }) => actions)],
    running: taking.running,
    queued: taking.queued,
    dueMs: earliest(parts.map(({ dueMs }) => dueMs)),
    findings: lastResult(observed, backups),
  };
}

/** The complete backups of this Redkey, and not of an earlier one of its name. */
export function lastGoodBackup({ redkey, backups = [] }: Observed): RedkeyBackup | undefined {
  return finishedSince(redkey, backups).find((backup) => backupPhaseOf(backup) === "Complete");
}

function finishedSince({ metadata }: Redkey, backups: readonly RedkeyBackup[]): RedkeyBackup[] {
  const isFinished = (backup: RedkeyBackup): boolean => ["Complete", "Failed"].includes(backupPhaseOf(backup));
  return newestFirst(
    backups.filter((backup) => isFinished(backup) && takenMs(backup) >= Date.parse(metadata.creationTimestamp)),
  );
}

function lastResult({ redkey }: Observed, backups: readonly RedkeyBackup[]): Finding[] {
  const [last] = finishedSince(redkey, backups);
  if (last === undefined) return [];
  const { status, reason = "", message = "" } = findCondition(last, "Ready") ?? {};
  const holds = status === "True";
  return [{ type: "BackedUp", holds, reason, message: holds ? "" : `Backup ${last.metadata.name} failed: ${message}` }];
}

/** A time that was missed is made up once. A backup is named by the minute in which it is created. */
function schedule(observed: Observed, backups: readonly RedkeyBackup[]): Upkeep {
  const { redkey, applied, nowMs } = observed;
  const expression = hasServed(observed) ? applied?.spec.backups?.schedule : undefined;
  if (expression === undefined || scheduleProblem(expression)) return noUpkeep;
  const { name, namespace, uid, creationTimestamp } = redkey.metadata;
  const { lastMs, nextMs } = runsAround(expression, nowMs);
  const wanted = `${name}-${timestamp(nowMs)
    .replace(/[-:]|\d\dZ/g, "")
    .replace("T", "-")}`;
  const isWaiting = backups.some(
    (backup) => backup.metadata.labels?.[scheduledByLabel] === uid && isBackupUnfinished(backup),
  );
  const coveredMs = Date.parse(lastScheduleTimeOf(observed) ?? creationTimestamp);
  if (lastMs <= coveredMs || isWaiting || backups.some(({ metadata }) => metadata.name === wanted))
    return { actions: [], dueMs: nextMs };
  // It has no owner, so that it outlives the Redkey.
  const metadata = { name: wanted, namespace, labels: { [clusterLabel]: name, [scheduledByLabel]: uid } };
  return { actions: [{ do: "createBackup", manifest: { metadata, spec: { redkey: name } } }], dueMs: nextMs };
}

/** It is remembered, so that a scheduled backup which someone deletes is not created again. */
export function lastScheduleTimeOf({ redkey, backups = [] }: Observed): string | undefined {
  const created = backups.flatMap(({ metadata }) =>
    metadata.labels?.[scheduledByLabel] === redkey.metadata.uid ? [metadata.creationTimestamp] : [],
  );
  return [...created, redkey.status?.lastScheduleTime ?? []].flat().sort().at(-1);
}

/** Stops the transfer of a backup that has been deleted, or of a restore whose revision has given way to another. */
function cancelAbandoned(observed: Observed, backups: readonly RedkeyBackup[]): Action[] {
  const { transfer } = observed;
  if (transfer === undefined || transfer.endedMs !== undefined || transfer.id.startsWith("check ")) return [];
  return [restoreIdOf(observed), ...backups.map(attemptIdOf)].includes(transfer.id)
    ? []
    : [{ do: "cancelTransfer", discardsFiles: true }];
}

/** Puts off a slot move, which could leave a key in two shards' files or in none. */
export function holdForBackup(observed: Observed, decision: Decision, running: string | undefined): Decision {
  const moves = decision.actions.some((action) => action.do === "clusterStep" && action.step.do === "move");
  return running === undefined || !moves
    ? decision
    : { ...decision, ...awaitBackup(observed, running), isPlanned: true, statusUpdate: undefined };
}

/** A revision waits for the backup that is being taken. One that may wipe the keys also waits for those to come. */
export function awaitBackups(observed: Observed, { running, queued }: BackupUpkeep): Decision | undefined {
  const { spec, isApplied, active } = observed;
  const mayWipe = spec.primaries === 0 || spec.upgradeStrategy === "Recreate";
  const name = running ?? (mayWipe ? queued : undefined);
  return name === undefined || isApplied || active.status?.status === "Error" ? undefined : awaitBackup(observed, name);
}

function awaitBackup(observed: Observed, name: string): Decision {
  return {
    is: "waiting",
    ...currentStage(observed),
    actions: [],
    reason: "BackingUp",
    message: `Waiting for backup ${name}`,
  };
}
