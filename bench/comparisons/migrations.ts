/** Gives many Deployments a new image at once, and measures the time until all their migration Jobs exist. */

import { randomInt } from "node:crypto";
import { pause } from "../../src/kube/async/timing.ts";
import { ConfigMap, Deployment, Job } from "../../src/kube/objects/kinds.ts";
import { controlledBy } from "../../src/kube/objects/object.ts";
import { pidOf } from "../../tools/cluster/processes.ts";
import { inRepository } from "../../tools/common/paths.ts";
import { until } from "../../tools/common/wait.ts";
import { bulkCreate, firstName, nameOf } from "../harness/bulk-objects.ts";
import { type Environment, inParallel, type RunningOperator, withEnvironment } from "../harness/environment.ts";
import { deployment } from "../harness/fixtures.ts";
import { delayedKubeconfig } from "../harness/network-delay.ts";
import { apiRequestCount, cpuMs, peakMiB } from "../harness/process-usage.ts";
import { mediansOf, ratiosOf, report, reportGrowth, reportRatios, rounded } from "../harness/report.ts";
import { peerPath, type Settings } from "../harness/settings.ts";
import { type ChartRow, drawChart } from "../harness/svg-chart.ts";

interface Cost {
  readonly seconds: number;
  /** For each migration. */
  readonly requests: number;
  readonly cpuMs: number;
  /** Of the API server and etcd, the change of image included. */
  readonly serverCpuMs: number;
  readonly peakMiB: number;
}

const runs = 3;
const partOf = { "app.kubernetes.io/part-of": "openfga" };

/** Resolves to its requests so far, once it has stopped making them. */
async function settledRequests(operator: RunningOperator, signal: AbortSignal): Promise<number> {
  const probe = async (): Promise<number | false> => {
    const before = await apiRequestCount(operator);
    // Keelson announces the last Jobs of a burst a second after it.
    await pause(2000, signal);
    return before === (await apiRequestCount(operator)) && before;
  };
  return until("the operator to rest", probe, { signal, timeoutMs: 600_000 });
}

async function measure(
  environment: Environment,
  count: number,
  start: (flag: string) => Promise<RunningOperator>,
): Promise<Cost> {
  const { client, signal } = environment;
  const namespace = `apps-${randomInt(1e9)}`;
  await environment.kubectl(["create", "namespace", namespace]);
  const optIn = {
    labels: { ...partOf, "app.kubernetes.io/component": "authorization-controller" },
    // Each has a database of its own. With one trigger they would share an identity, and Keelson's Jobs would take turns.
    annotations: { "openfga.dev/migration-enabled": "true", "openfga.dev/migration-trigger": firstName },
  };
  await bulkCreate(environment, Deployment, deployment(namespace, optIn), count);
  const owner = (await client.get(Deployment, { namespace, name: firstName })) as Deployment;
  const labels = {
    ...partOf,
    "app.kubernetes.io/component": "migration",
    "app.kubernetes.io/managed-by": "openfga-operator",
  };
  const metadata = { namespace, name: `${firstName}-migration-status`, labels, ownerReferences: [controlledBy(owner)] };
  const data = {
    version: "v1",
    trigger: firstName,
    migratedAt: "2026-01-01T00:00:00Z",
    jobName: `${firstName}-migrate`,
  };
  await bulkCreate(environment, ConfigMap, { metadata, data }, count);

  const jobs = new Set<string>();
  const stop = await environment.observe({ ...Job, namespace, metadataOnly: true }, (job) =>
    jobs.add(job.metadata.name),
  );
  const operator = await start(`--watch-namespace=${namespace}`);
  const servers = await Promise.all(["kube-apiserver", "etcd"].map((name) => pidOf(environment.folder, name)));
  const serverCpuMs = (): number => servers.reduce((sum, pid) => sum + cpuMs({ child: { pid } }), 0);
  const before = {
    requests: await settledRequests(operator, signal),
    cpuMs: cpuMs(operator),
    serverCpuMs: serverCpuMs(),
  };
  if (jobs.size > 0) throw new Error("a Job was made before any image changed");
  const startedMs = performance.now();
  const change = [{ op: "replace", path: "/spec/template/spec/containers/0/image", value: "example.com/openfga:v2" }];
  await inParallel(count, (index) => client.patch(Deployment, { namespace, name: nameOf(index) }, "json", change));
  await until("every Job", () => jobs.size === count, { signal, everyMs: 10, timeoutMs: 900_000 });
  const seconds = (performance.now() - startedMs) / 1000;
  const requests = ((await settledRequests(operator, signal)) - before.requests) / count;
  const cost = {
    seconds,
    requests,
    cpuMs: (cpuMs(operator) - before.cpuMs) / count,
    serverCpuMs: (serverCpuMs() - before.serverCpuMs) / count,
    peakMiB: peakMiB(operator),
  };
  stop();
  await operator.kill();
  return cost;
}

export async function compareWithOpenfga(settings: Settings): Promise<void> {
  const path = peerPath(settings, "openfga-operator");
  const keelson = (environment: Environment, count: number, env?: NodeJS.ProcessEnv): Promise<Cost> =>
    measure(environment, count, (flag) =>
      environment.operator([...environment.node, inRepository("dist/main.js"), flag], env),
    );
  const describeCost = (cost: Cost): string =>
    `${rounded(cost.seconds)} s until all 1,000 Jobs exist; for each, ${rounded(cost.requests)} requests, ${rounded(cost.cpuMs)} ms of CPU and ${rounded(cost.serverCpuMs)} ms of the servers' CPU; peak RSS ${rounded(cost.peakMiB)} MiB`;
  const chartRows: ChartRow[] = [];
  const costs: Cost[] = [];
  for (const roundTripMs of [0, 10]) {
    const where = roundTripMs === 0 ? "on loopback" : `${roundTripMs} ms from the API server`;
    const [ours, theirs]: [Cost[], Cost[]] = [[], []];
    for (let run = 0; run < runs; run++) {
      await withEnvironment(settings.signal, async (environment) => {
        const env = roundTripMs === 0 ? {} : { KUBECONFIG: await delayedKubeconfig(environment, roundTripMs) };
        ours.push(await keelson(environment, 1000, env));
        if (path !== undefined)
          theirs.push(await measure(environment, 1000, (flag) => environment.operator([path, flag], env)));
      });
    }
    const ourMedians = mediansOf(ours);
    costs.push(ourMedians);
    report(`Keelson, ${where}`, describeCost(ourMedians));
    if (path === undefined) continue;
    const theirMedians = mediansOf(theirs);
    report(`OpenFGA's operator, ${where}`, describeCost(theirMedians));
    const ratios = (figure: keyof Cost): number[] => ratiosOf(ours, theirs, (cost) => cost[figure]);
    reportRatios("Keelson's time", ratios("seconds"), { is: "at most", ratio: roundTripMs === 0 ? 1 : 0.5 });
    reportRatios("Keelson's peak RSS", ratios("peakMiB"), { is: "at most", ratio: 1 });
    chartRows.push({
      title: `Time until 1,000 Jobs exist, ${where}`,
      unit: "s",
      ours: ourMedians.seconds,
      theirs: theirMedians.seconds,
    });
  }
  if (path !== undefined) await drawChart(settings, "migrations", "OpenFGA's operator", chartRows);
  const [small] = costs;
  if (!settings.runsTenTimesLarger || small === undefined) return;
  const large = await withEnvironment(settings.signal, (environment) => keelson(environment, 10_000));
  reportGrowth("time", "s", small.seconds, large.seconds);
  reportGrowth("peak RSS", "MiB", small.peakMiB, large.peakMiB);
}
