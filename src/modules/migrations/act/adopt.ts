/** Adds `keelson.dev/migration-profile` to Jobs and ConfigMaps that lack it, so that the caches see them. */
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { ConfigMap, Job } from "../../../kube/objects/kinds.ts";
import { controllerOf, type KubeObject } from "../../../kube/objects/object.ts";
import { idKey, jobOrigin } from "../api/identity.ts";
import { ownerKey } from "../api/ownership.ts";
import { component, profileKey, profileOfStored } from "../api/profile.ts";
import { jobCondition } from "../job/progress.ts";
import type { Observed } from "../observe/observe.ts";

/**
 * Resolves to whether it changed anything. Each object is tried once and entered in `tried`, unless the server failed.
 * One that cannot be labelled goes on being read by name.
 */
export async function adopt(client: Client, observed: Observed, tried: Set<string>): Promise<boolean> {
  const { plan, job, record, state } = observed;
  if (plan.is === "off") return false;
  let hasChanged = false;
  const label = async (object: KubeObject, write: () => Promise<KubeObject>): Promise<void> => {
    const { uid, labels, resourceVersion } = object.metadata;
    if (labels?.[profileKey] !== undefined || tried.has(uid)) return;
    const result = await write()
      .catch(ignoring(400, 403, 404, 422))
      .then((answer) => {
        tried.add(uid);
        return answer;
      }, ignoring(500));
    hasChanged ||= result !== undefined && result.metadata.resourceVersion !== resourceVersion;
  };
  // The state is labelled last. Until the cache has it, every reconcile reads the others from the server.
  if (job?.ownership === "ours" || job?.ownership === "earlier")
    await label(job.object, () => labelJob(client, job.object));
  for (const { is, found } of [record, state]) {
    if (is !== "usable" || found === undefined) continue;
    const labels = { ...found.metadata.labels, [profileKey]: profileOfStored(found).name };
    await label(found, () => client.update(ConfigMap, { ...found, metadata: { ...found.metadata, labels } }));
  }
  return hasChanged;
}

/** Labels Keelson's Jobs in a namespace, even those whose workload is gone. Resolves to all of them. */
export async function adoptJobs(client: Client, namespace: string | undefined): Promise<Job[]> {
  const matchExpressions = [{ key: profileKey, operator: "DoesNotExist" }] as const;
  const labelSelector = { matchLabels: { [component]: "migration" }, matchExpressions };
  const ours = (await client.list(Job, { namespace, labelSelector })).filter(
    (job) => jobOrigin(job).identity.version !== "",
  );
  return Promise.all(
    ours.map(async (job) => (await labelJob(client, job).catch(ignoring(400, 403, 404, 409, 422, 500))) ?? job),
  );
}

function labelJob(client: Client, job: Job): Promise<Job> {
  const { metadata } = job;
  const { profile, identity } = jobOrigin(job);
  // A Job with the id label and no owner would count as altered, and a complete Job never gets the owner annotation.
  const keepsOwner =
    ownerKey in (metadata.annotations ?? {}) ||
    (controllerOf(job) !== undefined && jobCondition(job, "Complete") === undefined);
  const labels = { [profileKey]: profile.name, ...(keepsOwner && { [idKey]: identity.id }) };
  return client.patch(Job, metadata, "merge", { metadata: { uid: metadata.uid, labels } });
}
