/**
 * A workload's two ConfigMaps. The record has the last successful migration, and the state has the current report and
 * the history. Both are stored formats, so change them only by adding keys.
 */
import type { Json } from "../../../formats/json.ts";
import type { Labels } from "../../../formats/selector.ts";
import { type Shapes, shapeProblem } from "../../../formats/shape.ts";
import type { ConfigMap } from "../../../kube/objects/kinds.ts";
import type { GateMode } from "./gate.ts";
import { type Identity, openfgaIdentity } from "./identity.ts";
import { ownershipOf } from "./ownership.ts";
import { openfga, profileOfStored } from "./profile.ts";
import type { Phase, Report } from "./report.ts";
import type { Workload } from "./workload.ts";

/** The last migration that succeeded. */
export interface MigrationRecord extends Identity {
  readonly migratedAt: string;
  readonly jobName: string;
  readonly jobUid?: string;
  /** The ids that have succeeded under this trigger, oldest first. A rollback drops the later ones. */
  readonly applied: readonly string[];
  /** How far the after-command of `id` has come. It is skipped for a release that was reached by a rollback. */
  readonly after?: "Started" | "Succeeded" | "Skipped";
  /** The ids and versions from before an after-command. Their pods may not start again. */
  readonly retired?: readonly string[];
  /** The ids and versions of earlier workloads of this name, oldest first. The next after-command retires them. */
  readonly inherited?: readonly string[];
}

/** One run of a Job, as the history stores it. */
export interface RunEntry extends Identity {
  /** The id of the after-command, if that is what the Job ran. */
  readonly after?: string;
  readonly image?: string;
  readonly imageID?: string;
  readonly jobUid?: string;
  readonly start?: string;
  readonly templateHash?: string;
}

export interface StartedRun extends RunEntry {
  /** Present once it has succeeded, while its record cannot be written. */
  readonly succeededAt?: string;
}

export interface HistoryEntry extends RunEntry {
  readonly end: string;
  /** `Released` and `Approved` are not runs. They record what a person allowed by hand. */
  readonly outcome: "Succeeded" | "Failed" | "NotStarted" | "Cancelled" | "Released" | "Approved";
  readonly attempts: number;
  readonly message?: string;
  /** Who has asked for a failed or cancelled run to be repeated. */
  readonly retriedBy?: string;
}

export interface MigrationState extends Report {
  /** The identity that the report is about. */
  readonly id?: string;
  /** When the report first gave this reason for this identity. */
  readonly since?: string;
  /** When the workload came back to `id`, if that needed no migration. */
  readonly returnedAt?: string;
  /** The identities for which it has waited for a twin (another workload's Job) since its own last Job. */
  readonly twinIds?: readonly string[];
  /** The last Job whose `MigrationStarted` Event has been sent. */
  readonly jobUid?: string;
  /** A Job that has started and is not in the history yet. If it vanishes, this says that it ran. */
  readonly started?: StartedRun;
  /** Tells a reader whether a `Blocked` is about the workload as it is now. */
  readonly blockedGeneration?: number;
  /** A write that the API server keeps refusing, and its generation. It is shown in place of the report. */
  readonly refusal?: string;
  readonly refusedGeneration?: number;
  /** The gate mode of the operator that wrote this. */
  readonly gate?: GateMode;
  /** Why the workload's new pods are not held, if they are not. */
  readonly unheld?: string;
  /** Revisions whose pods may start. Absent until the gate is first used. */
  readonly clearedRevisions?: readonly string[];
  /** The workload's images that have been migrated for, oldest first. Waiting pods may run them. */
  readonly clearedImages?: readonly string[];
  /** The other images, and the revisions, of waiting pods that the gate has released. */
  readonly clearedWaiters?: readonly string[];
  readonly advice: readonly string[];
  /** Oldest first. */
  readonly history: readonly HistoryEntry[];
}

/** Keys to set in a ConfigMap, and with `undefined` to remove from it. */
export type ConfigMapData = Readonly<Record<string, string | undefined>>;

/**
 * The record or the state, parsed. If a deleted workload of the same name left it, the content is in `earlier` and
 * there is no `value`. An `unusable` one is someone else's, damaged or of a newer format, and is never overwritten.
 */
export type StoredConfigMap<T> =
  | { readonly is: "usable"; readonly found?: ConfigMap; readonly value?: T; readonly earlier?: T }
  | { readonly is: "unusable"; readonly found: ConfigMap; readonly why: string };

const formatVersion = "1";
const shapes: Shapes = {
  Entry: { "id!": "string", "outcome!": "string", "attempts!": "integer" },
  Run: { "id!": "string" },
};

class DamagedKeyError extends Error {}

/** The content, if this workload wrote it and it can be read. */
export function contentOf<T>(storedMap: StoredConfigMap<T>): T | undefined {
  return storedMap.is === "usable" ? storedMap.value : undefined;
}

export function readRecord(found: ConfigMap | undefined, workload: Workload): StoredConfigMap<MigrationRecord> {
  return readConfigMap(found, workload, (data) => {
    const { version = "", trigger = "", migratedAt = "", jobName = "", jobUid } = data;
    // The records of OpenFGA's own operator have no id, and its users edit `version` to force a run.
    const byVersion = (found && profileOfStored(found) === openfga) || data.id === undefined;
    const id = byVersion ? openfgaIdentity(version, trigger).id : (data.id ?? "");
    return {
      id,
      version,
      trigger,
      migratedAt,
      jobName,
      jobUid,
      applied: listIn<string>(data, "applied", "string") ?? [id],
      after: data.after as MigrationRecord["after"],
      retired: listIn<string>(data, "retired", "string"),
      inherited: listIn<string>(data, "inherited", "string"),
    };
  });
}

export function recordData(record: MigrationRecord): ConfigMapData {
  const { applied, after, retired, inherited, jobUid = "", ...rest } = record;
  return {
    formatVersion,
    ...rest,
    jobUid,
    applied: JSON.stringify(applied),
    after,
    retired: JSON.stringify(retired),
    inherited: JSON.stringify(inherited),
  };
}

export function readState(found: ConfigMap | undefined, workload: Workload): StoredConfigMap<MigrationState> {
  return readConfigMap(found, workload, (data) => ({
    phase: (data.phase ?? "Pending") as Phase,
    reason: data.reason ?? "",
    message: data.message ?? "",
    id: data.id,
    since: data.since,
    returnedAt: data.returnedAt,
    twinIds: listIn<string>(data, "twinIds", "string"),
    jobUid: data.jobUid || undefined,
    started: listIn<StartedRun>(data, "started", "Run")?.[0],
    blockedGeneration: Number(data.blockedGeneration) || undefined,
    refusal: data.refusal,
    refusedGeneration: Number(data.refusedGeneration) || undefined,
    gate: data.gate as GateMode | undefined,
    unheld: data.unheld,
    clearedRevisions: listIn<string>(data, "clearedRevisions", "string"),
    clearedImages: listIn<string>(data, "clearedImages", "string"),
    clearedWaiters: listIn<string>(data, "clearedWaiters", "string"),
    advice: listIn<string>(data, "advice", "string") ?? [],
    history: listIn<HistoryEntry>(data, "history", "Entry") ?? [],
  }));
}

export function stateData(state: MigrationState): ConfigMapData {
  const { phase, reason, message, id, since, returnedAt, gate, unheld, started } = state;
  return {
    formatVersion,
    ...{ phase, reason, message, id, since, returnedAt, gate, unheld },
    jobUid: state.jobUid ?? "",
    blockedGeneration: String(state.blockedGeneration ?? ""),
    refusal: state.refusal,
    refusedGeneration: state.refusedGeneration?.toString(),
    started: started && JSON.stringify([started]),
    twinIds: JSON.stringify(state.twinIds),
    advice: JSON.stringify(state.advice),
    history: JSON.stringify(state.history),
    clearedRevisions: JSON.stringify(state.clearedRevisions),
    clearedImages: JSON.stringify(state.clearedImages),
    clearedWaiters: JSON.stringify(state.clearedWaiters),
  };
}

/** `data` with `changes` made. Keys that are not ours are kept. */
export function withData(data: Labels | undefined, changes: ConfigMapData): Labels {
  return Object.fromEntries(
    Object.entries({ ...data, ...changes }).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
}

function readConfigMap<T>(
  found: ConfigMap | undefined,
  workload: Workload,
  parse: (data: Labels) => T,
): StoredConfigMap<T> {
  if (found === undefined) return { is: "usable" };
  const unusable = (why: string): StoredConfigMap<T> => ({
    is: "unusable",
    found,
    why: `ConfigMap ${found.metadata.name} ${why}`,
  });
  const ownership = ownershipOf(found, workload);
  if (ownership === "foreign") return unusable(`does not belong to this ${workload.kind}; rename or delete it`);
  const data = found.data ?? {};
  const version = data.formatVersion ?? formatVersion;
  if (version !== formatVersion) return unusable(`is in format ${version}, which needs a newer Keelson`);
  try {
    return { is: "usable", found, [ownership === "earlier" ? "earlier" : "value"]: parse(data) };
  } catch (error) {
    if (!(error instanceof DamagedKeyError)) throw error;
    return unusable(`has a damaged "${error.message}" key; repair or remove that key`);
  }
}

/** Checks only the fields that decisions use. Other fields, perhaps from a newer Keelson, are kept. */
function listIn<T>(data: Labels, key: string, type: "string" | "Entry" | "Run"): T[] | undefined {
  const text = data[key];
  if (text === undefined) return undefined;
  try {
    const items = JSON.parse(text) as Record<string, Json>[];
    const checked =
      type === "string"
        ? items
        : items.map(({ id, outcome, attempts }) => (type === "Run" ? { id } : { id, outcome, attempts }));
    if (shapeProblem(shapes, `${type}[]`, checked) === undefined) return items as T[];
  } catch {
    // Reported below, like a list of the wrong shape.
  }
  throw new DamagedKeyError(key);
}

/** Oldest first. */
export type History = readonly HistoryEntry[];

export type ClearedLists = Pick<MigrationState, "clearedImages" | "clearedWaiters">;
