/** Everything about a Redkey's backups: the schedule, taking them, and retention. */

import { timestamp } from "../../../../formats/time.ts";
import { findCondition } from "../../../../runtime/status/conditions.ts";
import { clusterLabel, type Redkey, type RedkeyBackup } from "../../api/kind.ts";
import { scheduledByLabel } from "../../api/names.ts";
import { runsAround, scheduleProblem } from "../../api/schedule.ts";
import type { Observed } from "../../observe/observed.ts";
import { type Action, currentStage, type Decision, type Finding } from "../common/decision.ts";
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
    return { actions: [], findings };
  }
  const taking = takeBackups(observed);
  const isIdle = taking.running === undefined && taking.actions.length === 0;
  const parts = [taking, schedule(observed, backups), applyRetention(observed, isIdle)];
  return {
    actions: [...cancelAbandoned(observed, backups), ...parts.flatMap(({ actions }) => actions)],
    running: taking.running,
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

/** A time that was missed is made up once. The name comes from that time, so a backup is never created twice. */
function schedule({ redkey, applied, nowMs }: Observed, backups: readonly RedkeyBackup[]): Upkeep {
  const expression = applied?.spec.backups?.schedule;
  if (expression === undefined || scheduleProblem(expression)) return noUpkeep;
  const { name, namespace, uid, creationTimestamp } = redkey.metadata;
  const { lastMs, nextMs } = runsAround(expression, nowMs);
  const wanted = `${name}-${timestamp(lastMs)
    .replace(/[-:]|\d\dZ/g, "")
    .replace("T", "-")}`;
  const isCovered = (backup: RedkeyBackup): boolean =>
    backup.metadata.name === wanted ||
    (backup.metadata.labels?.[scheduledByLabel] === uid && (isBackupUnfinished(backup) || takenMs(backup) >= lastMs));
  if (lastMs < Date.parse(creationTimestamp) || backups.some(isCovered)) return { actions: [], dueMs: nextMs };
  // It has no owner, so that it outlives the Redkey.
  const metadata = { name: wanted, namespace, labels: { [clusterLabel]: name, [scheduledByLabel]: uid } };
  return { actions: [{ do: "createBackup", manifest: { metadata, spec: { redkey: name } } }], dueMs: nextMs };
}

/** Stops the transfer of a backup that has been deleted, or of a restore whose revision has given way to another. */
function cancelAbandoned(observed: Observed, backups: readonly RedkeyBackup[]): Action[] {
  const { transfer } = observed;
  if (transfer === undefined || transfer.endedMs !== undefined || transfer.id.startsWith("check ")) return [];
  return [restoreIdOf(observed), ...backups.map(attemptIdOf)].includes(transfer.id) ? [] : [{ do: "cancelTransfer" }];
}

/** Puts off a slot move, which could leave a key in two shards' files or in none. */
export function holdForBackup(observed: Observed, decision: Decision, running: string | undefined): Decision {
  const moves = decision.actions.some((action) => action.do === "clusterStep" && action.step.do === "move");
  return running === undefined || !moves
    ? decision
    : { ...decision, ...awaitBackup(observed, running), isPlanned: true, statusUpdate: undefined };
}

export function awaitBackup(observed: Observed, name: string): Decision {
  return {
    is: "waiting",
    ...currentStage(observed),
    actions: [],
    reason: "BackingUp",
    message: `Waiting for backup ${name}`,
  };
}
