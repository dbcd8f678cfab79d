/**
 * What a recreated workload takes over from the deleted one of the same name. Its database may be the same or a new
 * one. So it inherits whatever forbids a run or a pod, and nothing that allows one.
 */

import { generic, profileOfStored } from "../api/profile.ts";
import {
  contentOf,
  type History,
  type MigrationRecord,
  type MigrationState,
  type StoredConfigMap,
} from "../api/stored.ts";
import { unresolvedFailure } from "./entries.ts";

const maxInherited = 100;

/** The workload's own history. Until it has one, the unresolved failures of an earlier workload of this name. */
export function historyIn(state: StoredConfigMap<MigrationState>): History {
  if (state.is !== "usable" || state.earlier === undefined) return contentOf(state)?.history ?? [];
  const isGeneric = state.found !== undefined && profileOfStored(state.found) === generic;
  return isGeneric ? unresolvedFailures(state.earlier.history) : [];
}

export function unresolvedFailures(history: History): History {
  return history.filter((entry) => unresolvedFailure(history, entry) === entry);
}

/** The content, even if an earlier workload wrote it. Use it only to forbid a run or a pod, never to allow one. */
export function ownOrEarlier<T>(storedMap: StoredConfigMap<T>): T | undefined {
  return storedMap.is === "usable" ? (storedMap.value ?? storedMap.earlier) : undefined;
}

/** What the record of the release `id` takes over from the one that it replaces. */
export function carriedOver(
  storedMap: StoredConfigMap<MigrationRecord>,
  id: string,
): Pick<MigrationRecord, "retired" | "inherited"> {
  const before = ownOrEarlier(storedMap);
  if (before === undefined) return {};
  const { retired, inherited = [], applied, version } = before;
  const all = contentOf(storedMap) === undefined ? [...inherited, ...applied, version] : inherited;
  const older = all.includes(id) ? all.slice(0, all.indexOf(id)) : all;
  return { retired, inherited: older.length > 0 ? older.slice(-maxInherited) : undefined };
}
