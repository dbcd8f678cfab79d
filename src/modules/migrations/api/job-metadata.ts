/** Names by which a migration Job and its pods are recognised. */
import type { Job, Pod } from "../../../kube/objects/kinds.ts";
import { controllerOf } from "../../../kube/objects/object.ts";

export const migrationContainer = "migrate-database";
export const jobNameLabel = "batch.kubernetes.io/job-name";
export const jobUidLabel = "batch.kubernetes.io/controller-uid";

/** On a Job: those of its init containers that are part of the migration, and so must not be interrupted. */
export const stepsKey = "keelson.dev/migration-steps";

/**
 * On a Job whose outcome is in the history: `Succeeded` or `Failed`. A time to live cannot serve as this mark, because
 * some clusters give one to every Job.
 */
export const recordedKey = "keelson.dev/migration-recorded";

export function recordedOutcome({ metadata }: Job): string | undefined {
  return metadata.annotations?.[recordedKey];
}

/** Falls back to the label, because deleting a Job with `--cascade=orphan` first removes its pods' owner reference. */
export function jobUidOf(pod: Pod): string | undefined {
  return controllerOf(pod)?.uid ?? pod.metadata.labels?.[jobUidLabel];
}
