/**
 * A workload that is deleted and created again may have the same database or a new one. So it inherits whatever forbids a
 * run or a pod, and nothing that allows one. A ConfigMap that holds such a thing must outlast its workload.
 */

import { jobOrigin } from "../api/identity.ts";
import { generic, profileOfStored } from "../api/profile.ts";
import { contentOf, type HistoryEntry, type MigrationRecord, type MigrationState, type Slot } from "../api/stored.ts";
import type { SeenJob } from "../observe/observe.ts";
import { standingFailure } from "./entries.ts";
import { withOlderRetired } from "./record.ts";

const maxInherited = 100;

/** The workload's own history, or until it has one, the failures that an earlier workload left standing. */
export function historyIn(state: Slot<MigrationState>): readonly HistoryEntry[] {
  if (state.is !== "usable" || state.earlier === undefined) return contentOf(state)?.history ?? [];
  const isGeneric = state.found !== undefined && profileOfStored(state.found) === generic;
  return isGeneric ? standingFailures(state.earlier.history) : [];
}

export function standingFailures(history: readonly HistoryEntry[]): HistoryEntry[] {
  return history.filter((entry) => standingFailure(history, entry) === entry);
}

/** What a slot says, even if an earlier workload wrote it. Use it only for what it forbids. */
export function ownOrEarlier<T>(slot: Slot<T>): T | undefined {
  return slot.is === "usable" ? (slot.value ?? slot.earlier) : undefined;
}

/** What the record of the release `id` takes over from the one that it replaces. */
export function carriedOver(slot: Slot<MigrationRecord>, id: string): Pick<MigrationRecord, "retired" | "inherited"> {
  const before = ownOrEarlier(slot);
  if (before === undefined) return {};
  const { retired, inherited = [], applied, version } = before;
  const all = contentOf(slot) === undefined ? [...inherited, ...applied, version] : inherited;
  const older = all.includes(id) ? all.slice(0, all.indexOf(id)) : all;
  return { retired, inherited: older.length > 0 ? older.slice(-maxInherited) : undefined };
}

/** An earlier workload's record, with the start of its after-command if it was deleted before that was written down. */
export function withUnseenStart(slot: Slot<MigrationRecord>, job: SeenJob | undefined): Slot<MigrationRecord> {
  if (slot.is !== "usable" || slot.earlier === undefined || slot.earlier.after !== undefined || !job?.hasStarted)
    return slot;
  const { identity, after } = jobOrigin(job.object);
  const isItsAfterCommand = after !== undefined && identity.id === slot.earlier.id;
  return isItsAfterCommand ? { ...slot, earlier: withOlderRetired(slot.earlier, []) } : slot;
}
