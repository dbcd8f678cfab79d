/** Objects from before our label, and those that a webhook has stripped of it, are found by name and are given it. */
import type { Client } from "../../kube/client.ts";
import { ignoring } from "../../kube/errors.ts";
import { ConfigMap, Job } from "../../kube/kinds.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { jobOrigin } from "./identity.ts";
import type { Observed } from "./observe.ts";
import { profileKey, profileOfStored } from "./profile.ts";

/**
 * Resolves to whether it changed anything. Each object is tried once, and entered in `tried`: one that cannot be
 * labelled goes on being read by name.
 */
export async function adopt(client: Client, observed: Observed, tried: Set<string>): Promise<boolean> {
  const { plan, job, record, state } = observed;
  if (plan.is === "off") return false;
  let hasChanged = false;
  const label = async (object: KubeObject, write: () => Promise<KubeObject>): Promise<void> => {
    const { uid, labels, resourceVersion } = object.metadata;
    if (labels?.[profileKey] !== undefined || tried.has(uid)) return;
    const result = await write().catch(ignoring(400, 403, 404, 422, 500));
    tried.add(uid);
    hasChanged ||= result !== undefined && result.metadata.resourceVersion !== resourceVersion;
  };
  // The state comes last: until it is in the cache, every run reads the others from the server.
  if (job?.ownership === "ours" || job?.ownership === "earlier") {
    const { metadata } = job.object;
    const labels = { [profileKey]: jobOrigin(job.object).profile.name };
    await label(job.object, () => client.patch(Job, metadata, "merge", { metadata: { uid: metadata.uid, labels } }));
  }
  for (const { is, found } of [record, state]) {
    if (is !== "usable" || found === undefined) continue;
    const labels = { ...found.metadata.labels, [profileKey]: profileOfStored(found).name };
    await label(found, () => client.update(ConfigMap, { ...found, metadata: { ...found.metadata, labels } }));
  }
  return hasChanged;
}
