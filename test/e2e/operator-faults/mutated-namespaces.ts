/** Namespaces under a third party's mutating webhook, which changes labels and annotations on every write. */
import { newNamespace, type Scenario } from "../../support/cluster/cluster.ts";
import { relabel, stamp, startThirdParty, type ThirdParty } from "../../support/cluster/mutating-webhook.ts";

const resources = ["secrets", "services", "pods", "jobs", "statefulsets", "poddisruptionbudgets"];
const webhooks: ThirdParty[] = [];

export async function mutatedNamespace(scenario: Scenario): Promise<string> {
  const namespace = await newNamespace(scenario);
  webhooks.push(await startThirdParty(scenario, namespace, [relabel, stamp], resources));
  return namespace;
}

/** The writes that the webhooks have seen since the last call. */
export function takeMutatedWrites(): string[] {
  return webhooks.flatMap(({ writes }) => writes.splice(0));
}
