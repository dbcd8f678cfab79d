/** Cordons, drains and evictions on three nodes. A cordon affects every test that is running. */
import { ApiError } from "../../../src/kube/errors.ts";
import { nodesOf } from "../../../tools/cluster/cluster.ts";
import { admin, kubectl } from "./cluster.ts";

export const nodeNames = nodesOf("three-nodes").map(({ name }) => name);

export async function cordon(...nodes: string[]): Promise<void> {
  await kubectl(["cordon", ...nodes]);
}

export async function uncordon(...nodes: string[]): Promise<void> {
  await kubectl(["uncordon", ...nodes]);
}

/** Evicts the pods that match `selector`, and leaves the node cordoned. Rejects if they are not gone in time. */
export async function drain(
  node: string,
  { selector, timeoutSeconds = 180 }: { readonly selector: string; readonly timeoutSeconds?: number },
): Promise<void> {
  await kubectl([
    "drain",
    node,
    `--pod-selector=${selector}`,
    "--delete-emptydir-data",
    `--timeout=${timeoutSeconds}s`,
  ]);
}

/** Asks once for a pod's eviction. Resolves to `"evicted"`, or to the HTTP status of the refusal. */
export async function evict(namespace: string, name: string): Promise<"evicted" | number> {
  try {
    await admin.request({
      method: "POST",
      path: `/api/v1/namespaces/${namespace}/pods/${name}/eviction`,
      body: { apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name } },
      action: `evict Pod ${namespace}/${name}`,
    });
    return "evicted";
  } catch (error) {
    if (error instanceof ApiError) return error.code;
    throw error;
  }
}
