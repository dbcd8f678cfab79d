/** Names by which a migration Job and its pods are recognised. */
import type { Job, Pod } from "../../../kube/objects/kinds.ts";
import { controllerOf } from "../../../kube/objects/object.ts";

export const migrationContainer = "migrate-database";

export const jobNameLabel = "batch.kubernetes.io/job-name";

export const jobUidLabel = "batch.kubernetes.io/controller-uid";

/** On a Job: those of its init containers that are part of the migration, and so must not be interrupted. */
export const stepsKey = "keelson.dev/migration-steps";

/** On a Job whose outcome has been written down, `Succeeded` or `Failed`. Its time to live would not do, since some clusters give every Job one. */
export const recordedKey = "keelson.dev/migration-recorded";

export function recordedOutcome({ metadata }: Job): string | undefined {
  return metadata.annotations?.[recordedKey];
}

/** By label too, because deleting a Job with orphaning strips its pods' owner before the Job itself goes. */
export function jobUidOf(pod: Pod): string | undefined {
  return controllerOf(pod)?.uid ?? pod.metadata.labels?.[jobUidLabel];
}
