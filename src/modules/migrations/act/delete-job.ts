import type { Client } from "../../../kube/client/client.ts";
import { Job } from "../../../kube/objects/kinds.ts";

/** Fails with 409 if the Job has changed since it was read. In the foreground, it stays until its pod has gone. */
export async function deleteJob(
  client: Client,
  { metadata }: Job,
  propagationPolicy: "Foreground" | "Background" = "Foreground",
): Promise<void> {
  const preconditions = { uid: metadata.uid, resourceVersion: metadata.resourceVersion };
  await client.delete(Job, metadata, { propagationPolicy, preconditions });
}
