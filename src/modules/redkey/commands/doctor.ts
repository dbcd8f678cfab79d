/** What `keelson doctor` needs in order to check the eviction webhook. */
import type { Labels } from "../../../formats/selector.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";

/** Sends a dry run of a pod's eviction. Admission comes before the pod is looked up, so the pod need not exist. */
export async function probeEviction(
  client: Client,
  metadata: { readonly namespace: string | undefined; readonly name: string; readonly annotations: Labels },
): Promise<void> {
  const { namespace, name } = metadata;
  const request = {
    method: "POST",
    action: `try the eviction of pod ${name}`,
    path: `/api/v1/namespaces/${namespace}/pods/${name}/eviction`,
    query: { dryRun: "All" },
    body: { apiVersion: "policy/v1", kind: "Eviction", metadata },
  } as const;
  await client.request(request).catch(ignoring(404));
}
