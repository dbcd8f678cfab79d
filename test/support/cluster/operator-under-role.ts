import { type LoggingProcess, startOperator } from "../common/processes.ts";
import { App, type JobsSeen, watchJobs } from "../migrations/app.ts";
import { newProxy } from "../runtime/runtime.ts";
import { helm, newNamespace, type Scenario, tokenOf, writeKubeconfig } from "./cluster.ts";
import type { FaultProxy, RecordedRequest } from "./fault-proxy.ts";

export interface UnderRole {
  readonly namespace: string;
  readonly proxy: FaultProxy;
  readonly operator: LoggingProcess;
  readonly app: App;
  readonly seen: JobsSeen;
  /** Starts another operator, and waits for it to lead. */
  start(): Promise<LoggingProcess>;
  /** The operator's writes, except those for leader election. */
  writes(): RecordedRequest[];
  /** Resolves once the operator has handled all earlier changes, which is when it has reported on a new workload. */
  settled(): Promise<unknown>;
}

/** The built operator as a process, under the chart's Role, behind a proxy that sees what it does. */
export async function underChartRole(
  scenario: Scenario,
  flags: readonly string[] = [],
  values = "logLevel=info",
): Promise<UnderRole> {
  const [namespace, proxy] = [await newNamespace(scenario), await newProxy(scenario)];
  await helm([
    "install",
    "keelson",
    "charts/keelson",
    "-n",
    namespace,
    "--set=replicaCount=0,migrations.gate.webhook=false",
    `--set=${values}`,
  ]);
  const kubeconfig = await writeKubeconfig(scenario, proxy.access, { token: await tokenOf(namespace, "keelson") });
  const start = async (): Promise<LoggingProcess> => {
    const operator = startOperator(kubeconfig, namespace, "--leader-elect", ...flags);
    scenario.onTestFinished(() => operator.kill());
    await operator.logged("leading");
    return operator;
  };
  const writes = (): RecordedRequest[] =>
    proxy.seen.filter(
      ({ isWrite, path, query, body }) =>
        isWrite && !query.has("dryRun") && !path.includes("/leases") && !body.includes("LeaderElection"),
    );
  const settled = async (): Promise<unknown> => {
    const marker = new App(namespace, `marker-${proxy.seen.length}`, { annotations: { "container-name": "none" } });
    await marker.apply();
    return marker.reaches("MigrationInvalid");
  };
  return {
    namespace,
    proxy,
    start,
    writes,
    settled,
    operator: await start(),
    app: new App(namespace),
    seen: await watchJobs(scenario, namespace),
  };
}
