/** Installs the previous release with its own chart and image, and upgrades it to the working tree's. */
import { join } from "node:path";
import { Lease, Pod } from "../../../src/kube/objects/kinds.ts";
import { operatorValues } from "../../../tools/cluster/commands.ts";
import { until } from "../../../tools/common/wait.ts";
import { previousImageNames, previousRelease } from "../../../tools/release/previous.ts";
import { admin, cluster, helm, type Scenario } from "./cluster.ts";
import { installKeelson } from "./installed.ts";

/** `values` are as for Helm's `--set`. The release is uninstalled when the scenario ends. */
export async function installPrevious(scenario: Scenario, namespace: string, ...values: string[]): Promise<void> {
  const chart = join(await previousRelease(), "charts/keelson");
  const settings = ["resources.requests.cpu=1m", ...values].map((value) => `--set=${value}`);
  const image = operatorValues(previousImageNames(cluster.images));
  await helm(["install", "keelson", chart, "-n", namespace, "--wait", ...image, ...settings]);
  scenario.onTestFinished(() => helm(["uninstall", "keelson", "-n", namespace]));
}

/**
 * Upgrades with these values alone, and waits until the previous operator's pods are gone and a new one leads.
 * Resolves to the time at which it took the lead, in whole seconds like a `creationTimestamp`. The previous operator
 * did nothing after that, though its pod may have lived a little longer.
 */
export async function upgradeToCurrent(namespace: string, ...values: string[]): Promise<{ takeoverMs: number }> {
  const holders = new Set((await admin.list(Lease, { namespace })).map(({ spec }) => spec?.holderIdentity));
  await installKeelson(namespace, ...values);
  const { repository, tag } = previousImageNames(cluster.images).operator;
  const isPrevious = ({ spec }: Pod): boolean => spec.containers[0]?.image === `${repository}:${tag}`;
  const areGone = async (): Promise<boolean> => !(await admin.list(Pod, { namespace })).some(isPrevious);
  await until("the previous operator to go", areGone, { everyMs: 300 });
  const acquiredMs = await until("the new operator to lead", async () => {
    const times = (await admin.list(Lease, { namespace })).flatMap(({ spec }) =>
      spec?.holderIdentity && !holders.has(spec.holderIdentity) ? [Date.parse(spec.acquireTime ?? "")] : [],
    );
    return times.length > 0 && Math.min(...times);
  });
  return { takeoverMs: Math.floor(acquiredMs / 1000) * 1000 };
}
