/** The conditions by which Argo CD and Flux judge a workload. They are in its status, so they cause no drift. */

import { headBytes } from "../../../formats/text.ts";
import { timestamp } from "../../../formats/time.ts";
import type { Client } from "../../../kube/client/client.ts";
import { summarizeError } from "../../../kube/client/error-summary.ts";
import { hasCode } from "../../../kube/errors.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { type Condition, datedCondition, findCondition, maxMessageBytes } from "../../../runtime/status/conditions.ts";
import { patchConditions } from "../../../runtime/status/status.ts";
import { conditionTypes, isReportCurrent } from "../api/conditions.ts";
import { isStuck, type Report } from "../api/report.ts";

type Entry = Required<Pick<Condition, "type" | "status" | "reason" | "message">>;

/** The entries to merge into an object's conditions. With no report, ours are removed. */
export function conditionChanges(object: KubeObject, report: Report | undefined, nowMs: number): object[] {
  if (report === undefined) {
    const stale = object.metadata.deletionTimestamp ? [] : conditionTypes.filter((type) => findCondition(object, type));
    return stale.map((type) => ({ type, $patch: "delete" }));
  }
  const { phase, reason } = report;
  const message = headBytes(report.message, maxMessageBytes);
  const status = phase === "Succeeded" ? "True" : isStuck(report) ? "False" : "Unknown";
  const wanted: (Entry | undefined)[] = [
    { type: "Migrated", status, reason, message },
    // The built-in kinds' conditions have no observedGeneration, so this says which spec the other is about.
    { type: "MigrationObserved", status: "True", reason: "Generation", message: String(object.metadata.generation) },
    object.kind === "Deployment" ? failedCondition(object, { ...report, message }) : undefined,
  ];
  const now = timestamp(nowMs);
  const changes = wanted.flatMap((entry) => {
    const before = entry && findCondition(object, entry.type);
    if (entry === undefined) return [];
    const isSameState = before?.status === entry.status && before.reason === entry.reason;
    if (isSameState && before.message === entry.message) return [];
    // A new reason is a transition too, so that the time says when the present phase began.
    const dated = datedCondition(isSameState ? [before] : [], entry, nowMs);
    return [{ ...dated, ...(object.kind === "Deployment" && { lastUpdateTime: now }) }];
  });
  return status === "True" ? [...changes, ...restartedDeadline(object, nowMs)] : changes;
}

/** `MigrationFailed`, which a Deployment gets at its first failure. */
function failedCondition(object: KubeObject, { phase, reason, message }: Report): Entry | undefined {
  const type = "MigrationFailed";
  if (phase === "Failed") return { type, status: "True", reason: "MigrationJobFailed", message };
  const before = findCondition(object, type);
  if (before === undefined || before.status === "False") return undefined;
  if (phase === "Succeeded") return { type, status: "False", reason: "MigrationSucceeded", message };
  return isReportCurrent(object) && before.status === "True" ? undefined : { type, status: "Unknown", reason, message };
}

/** The time for which a Deployment's pods were held does not count against its `progressDeadlineSeconds`. */
function restartedDeadline(object: KubeObject, nowMs: number): object[] {
  const [migrated, progressing] = [findCondition(object, "Migrated"), findCondition(object, "Progressing")];
  if (object.kind !== "Deployment" || migrated === undefined || migrated.status === "True") return [];
  const running = ["ProgressDeadlineExceeded", "ReplicaSetUpdated", "NewReplicaSetCreated", "FoundNewReplicaSet"];
  if (!running.includes(progressing?.reason ?? "")) return [];
  const message = "The pods are no longer held for a migration.";
  const update = { type: "Progressing", status: "True", reason: "ReplicaSetUpdated", message };
  return [{ ...datedCondition(progressing && [progressing], update, nowMs), lastUpdateTime: timestamp(nowMs) }];
}

export async function writeConditions(client: Client, object: KubeObject, report: Report | undefined): Promise<void> {
  const conditions = conditionChanges(object, report, Date.now());
  if (conditions.length === 0) return;
  // Keelson's conditions name their generation. Only `Progressing`, which is shared, needs the resourceVersion check.
  const { uid, resourceVersion } = object.metadata;
  const isShared = conditions.some((entry) => "type" in entry && entry.type === "Progressing");
  await patchConditions(client, object, conditions, isShared ? { resourceVersion } : { uid }).catch(
    (error: unknown) => {
      if (!hasCode(error, 404) && !isOptionalWrite(object, error)) throw error;
    },
  );
}

/** Only the permission for a Deployment's status is required. A Job's condition must never delay its pod's release. */
function isOptionalWrite({ kind }: KubeObject, error: unknown): boolean {
  if (!hasCode(error, 403)) return false;
  return kind === "Job" || (kind !== "Deployment" && summarizeError(error).deniedBy === "rbac");
}
