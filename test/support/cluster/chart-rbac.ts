import { helm, newNamespace, type Scenario, tokenOf } from "./cluster.ts";

/** A release of the chart with no pods: its accounts, roles and policy. */
export interface Release {
  readonly namespace: string;
  /** Of the account that runs patches and pipelines. */
  readonly token: string;
}

/** `afterAll` is vitest's. */
export async function installChartRbac(afterAll: Scenario["onTestFinished"], values: object = {}): Promise<Release> {
  const namespace = await newNamespace({ onTestFinished: afterAll });
  const modules = "pipelines" in values ? {} : { patches: { enabled: true } };
  // With no pod to serve it, a webhook for the whole cluster would refuse other tests' pods.
  const migrations = { gate: { enabled: false } };
  const input = JSON.stringify({
    clusterWide: true,
    replicaCount: 0,
    accountPolicy: "Off",
    migrations,
    ...modules,
    ...values,
  });
  await helm(["install", "keelson", "charts/keelson", "-n", namespace, "-f", "-"], { input });
  afterAll(() => helm(["uninstall", "keelson", "-n", namespace]));
  return { namespace, token: await tokenOf(namespace, "keelson-programs") };
}
