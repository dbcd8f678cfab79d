/** The two ConfigMaps of a workload, as they are stored. Their formats are promises: change them only by adding. */
import type { Json } from "../../formats/json.ts";
import type { Labels } from "../../formats/selector.ts";
import { type Shapes, shapeProblem } from "../../formats/shape.ts";
import type { ConfigMap } from "../../kube/kinds.ts";
import { type Identity, openfgaIdentity } from "./identity.ts";
import { ownershipOf } from "./ownership.ts";
import { managedBy, openfga } from "./profile.ts";
import type { Workload } from "./workload.ts";

/** The last migration that succeeded. */
export interface MigrationRecord extends Identity {
  readonly migratedAt: string;
  readonly jobName: string;
  readonly jobUid?: string;
  /** The ids that have succeeded under this trigger, oldest first. */
  readonly applied: readonly string[];
}

export interface HistoryEntry {
  readonly id: string;
  readonly version: string;
  readonly image?: string;
  readonly imageID?: string;
  readonly trigger: string;
  readonly jobUid?: string;
  readonly start?: string;
  readonly end: string;
  /** `Released` is no run: someone let held pods go by hand. */
  readonly outcome: "Succeeded" | "Failed" | "Released";
  readonly attempts: number;
  readonly message?: string;
}

export type Phase = "Pending" | "Running" | "Succeeded" | "Failed" | "Blocked";

export interface Report {
  readonly phase: Phase;
  readonly reason: string;
  readonly message: string;
}

export interface MigrationState extends Report {
  /** The last Job whose start has been announced. */
  readonly jobUid?: string;
  /** Tells a reader whether a `Blocked` is about the workload as it is now. */
  readonly blockedGeneration?: number;
  /** Revisions whose pods may start. Absent until the gate is first used. */
  readonly clearedRevisions?: readonly string[];
  readonly advice: readonly string[];
  /** Oldest first. */
  readonly history: readonly HistoryEntry[];
}

/** A same-name ConfigMap. One left by an earlier workload is `found` with no `value`. */
export type Slot<T> =
  | { readonly is: "usable"; readonly found?: ConfigMap; readonly value?: T }
  | { readonly is: "untouchable"; readonly found: ConfigMap; readonly why: string };

const formatVersion = "1";
const shapes: Shapes = {
  Entry: { "id!": "string", "outcome!": "string", "attempts!": "integer" },
};

class Unreadable extends Error {}

/** What a slot says, if it is ours and can be read. */
export function contentOf<T>(slot: Slot<T>): T | undefined {
  return slot.is === "usable" ? slot.value : undefined;
}

export function readRecord(found: ConfigMap | undefined, workload: Workload): Slot<MigrationRecord> {
  return readSlot(found, workload, (data) => {
    const { version = "", trigger = "", migratedAt = "", jobName = "", jobUid } = data;
    // Upstream's records have no id, and its users edit `version` to force a run.
    const byVersion = found?.metadata.labels?.[managedBy] === openfga.labels[managedBy] || data.id === undefined;
    const id = byVersion ? openfgaIdentity(version, trigger).id : (data.id ?? "");
    return {
      id,
      version,
      trigger,
      migratedAt,
      jobName,
      jobUid,
      applied: listIn<string>(data, "applied", "string") ?? [id],
    };
  });
}

export function recordData({ applied, jobUid = "", ...rest }: MigrationRecord): Labels {
  return { formatVersion, ...rest, jobUid, applied: JSON.stringify(applied) };
}

export function readState(found: ConfigMap | undefined, workload: Workload): Slot<MigrationState> {
  return readSlot(found, workload, (data) => ({
    phase: (data.phase ?? "Pending") as Phase,
    reason: data.reason ?? "",
    message: data.message ?? "",
    jobUid: data.jobUid || undefined,
    blockedGeneration: Number(data.blockedGeneration) || undefined,
    clearedRevisions: listIn<string>(data, "clearedRevisions", "string"),
    advice: listIn<string>(data, "advice", "string") ?? [],
    history: listIn<HistoryEntry>(data, "history", "Entry") ?? [],
  }));
}

/** Leaves `clearedRevisions` out if the state has none, so that merging this over stored data keeps the list. */
export function stateData({
  advice,
  history,
  clearedRevisions,
  blockedGeneration,
  jobUid = "",
  ...rest
}: MigrationState): Labels {
  return {
    formatVersion,
    ...rest,
    jobUid,
    blockedGeneration: String(blockedGeneration ?? ""),
    advice: JSON.stringify(advice),
    history: JSON.stringify(history),
    ...(clearedRevisions && { clearedRevisions: JSON.stringify(clearedRevisions) }),
  };
}

function readSlot<T>(found: ConfigMap | undefined, workload: Workload, parse: (data: Labels) => T): Slot<T> {
  if (found === undefined) return { is: "usable" };
  const untouchable = (why: string): Slot<T> => ({
    is: "untouchable",
    found,
    why: `ConfigMap ${found.metadata.name} ${why}`,
  });
  const ownership = ownershipOf(found, workload);
  if (ownership === "foreign") return untouchable(`does not belong to this ${workload.kind}; rename or delete it`);
  const data = found.data ?? {};
  const version = data.formatVersion ?? formatVersion;
  if (version !== formatVersion) return untouchable(`is in format ${version}, which needs a newer Keelson`);
  if (ownership === "earlier") return { is: "usable", found };
  try {
    return { is: "usable", found, value: parse(data) };
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return untouchable(`has a damaged "${error.message}" key; repair or remove that key`);
  }
}

/** Checks what decisions rest on. Other fields of an entry, perhaps a later release's, are carried along. */
function listIn<T>(data: Labels, key: string, type: "string" | "Entry"): T[] | undefined {
  const text = data[key];
  if (text === undefined) return undefined;
  try {
    const items = JSON.parse(text) as Record<string, Json>[];
    const checked = type === "string" ? items : items.map(({ id, outcome, attempts }) => ({ id, outcome, attempts }));
    if (shapeProblem(shapes, `${type}[]`, checked) === undefined) return items as T[];
  } catch {
    // Reported below, like a list of the wrong shape.
  }
  throw new Unreadable(key);
}
