/** Installs Keelson for a test's Redkeys, and cleans up after them. */

import { kubectl, newNamespace, type Scenario } from "../cluster/cluster.ts";
import { installKeelson } from "../cluster/installed.ts";
import { RedkeyFixture } from "./redkey-fixture.ts";

export function installForRedkeys(namespace: string, ...values: string[]): Promise<void> {
  return installKeelson(namespace, "migrations.enabled=false,redkey.enabled=true,accountPolicy=Off", ...values);
}

/** If the test has failed, prints the operator's log and the state of the pods. */
export async function explainFailure(scenario: Scenario, redkey: RedkeyFixture): Promise<void> {
  if (scenario.task?.result?.state !== "fail") return;
  console.log(await redkey.kubectl("logs", "deployment/keelson", "--tail=60").catch(String));
  console.log(await redkey.kubectl("get", "pods,pdb", "-o=wide"));
  console.log(await redkey.cli(0, "cluster", "nodes").catch(String));
}

/** One of several Redkeys under the operator in `namespace`. It is gone by the time the test has finished. */
export function redkeyIn(scenario: Scenario, namespace: string, name: string): RedkeyFixture {
  const redkey = new RedkeyFixture(namespace, name);
  scenario.onTestFinished(async () => {
    await explainFailure(scenario, redkey);
    await redkey.remove();
  });
  return redkey;
}

/** If the test fails, the operator's log and the state of the pods are printed before they go. */
export async function withRedkey(scenario: Scenario, ...values: string[]): Promise<RedkeyFixture> {
  const namespace = await newNamespace(scenario);
  await installForRedkeys(namespace, ...values);
  const redkey = new RedkeyFixture(namespace);
  scenario.onTestFinished(async () => {
    await explainFailure(scenario, redkey);
    await kubectl(["delete", "-n", namespace, "rk,deployments,pods", "--all", "--wait=false"]);
  });
  return redkey;
}
