import { contextNames } from "../../kube/config/kubeconfig-files.ts";
import { type ClusterChoice, kubeconfigFiles } from "../../kube/config/locate.ts";
import { listManagedWorkloads } from "../../modules/migrations/commands.ts";
import { Redkey } from "../../modules/redkey/commands.ts";
import { connected } from "../common/connected.ts";
import type { Wanted } from "./complete.ts";

const patienceMs = 3000;

export async function namesFor(
  wanted: NonNullable<Wanted["lookUp"]>,
  flags: ClusterChoice & { readonly namespace?: string },
): Promise<string[]> {
  if (wanted === "contexts") return contextNames(kubeconfigFiles(flags));
  return connected(flags, async (patient, namespace) => {
    const client = patient.with({ signal: AbortSignal.timeout(patienceMs) });
    if (wanted === "workloads") {
      const all = await listManagedWorkloads(client, namespace);
      return all.map(({ kind, metadata }) => `${kind.toLowerCase()}/${metadata.name}`);
    }
    const all = await (wanted === "redkeys"
      ? client.list(Redkey, { namespace, metadataOnly: true })
      : client.list({ apiVersion: "v1", kind: "Namespace" }, { metadataOnly: true }));
    return all.map(({ metadata }) => metadata.name);
  });
}
