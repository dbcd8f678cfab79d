import { contextNames } from "../../kube/config/kubeconfig-files.ts";
import { type ClusterChoice, kubeconfigFiles } from "../../kube/config/locate.ts";
import { listManagedWorkloads } from "../../modules/migrations/commands.ts";
import { listRedkeyNames } from "../../modules/redkey/commands.ts";
import { connected } from "../common/connected.ts";

export type NameSource = "contexts" | "namespaces" | "workloads" | "redkeys";

const timeoutMs = 3000;

export async function lookUpNames(
  source: NameSource,
  flags: ClusterChoice & { readonly namespace?: string },
): Promise<string[]> {
  if (source === "contexts") return contextNames(kubeconfigFiles(flags));
  return connected(flags, async (connection, namespace) => {
    const client = connection.with({ signal: AbortSignal.timeout(timeoutMs) });
    if (source === "workloads") {
      const all = await listManagedWorkloads(client, namespace);
      return all.map(({ kind, metadata }) => `${kind.toLowerCase()}/${metadata.name}`);
    }
    if (source === "redkeys") return listRedkeyNames(client, namespace);
    const all = await client.list({ apiVersion: "v1", kind: "Namespace" }, { metadataOnly: true });
    return all.map(({ metadata }) => metadata.name);
  });
}
