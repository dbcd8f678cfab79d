/** The soak's namespaces, each under somebody else's webhook that relabels and stamps what Keelson writes. */
import { newNamespace, type Scenario } from "../../support/cluster/cluster.ts";
import { relabel, stamp, startThirdParty, type ThirdParty } from "../../support/cluster/mutating-webhook.ts";

const resources = ["secrets", "services", "pods", "jobs", "statefulsets", "poddisruptionbudgets"];
const parties: ThirdParty[] = [];

export async function mutatedNamespace(scenario: Scenario): Promise<string> {
  const namespace = await newNamespace(scenario);
  parties.push(await startThirdParty(scenario, namespace, [relabel, stamp], resources));
  return namespace;
}

/** The writes that the webhooks have seen since the last call. */
export function takeMutatedWrites(): string[] {
  return parties.flatMap(({ writes }) => writes.splice(0));
}
