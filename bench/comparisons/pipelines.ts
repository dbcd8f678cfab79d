/** A three-way join that marks each Deployment with its ConfigMap's version, in Keelson and in Δ-controller. */

import { pause } from "../../src/kube/async/timing.ts";
import { ConfigMap, Deployment } from "../../src/kube/objects/kinds.ts";
import { Operator } from "../../src/modules/pipelines/api/kind.ts";
import { bulkCreate, firstName, nameOf } from "../harness/bulk-objects.ts";
import {
  becomesTrue,
  type Environment,
  kilobyte,
  namespace,
  type RunningOperator,
  withEnvironment,
} from "../harness/environment.ts";
import { deployment } from "../harness/fixtures.ts";
import { cpuMs, peakMiB } from "../harness/process-usage.ts";
import { report, reportGrowth, rounded } from "../harness/report.ts";
import { peerPath, type Settings } from "../harness/settings.ts";
import { type ChartRow, drawChart } from "../harness/svg-chart.ts";

interface Cost {
  /** From the process's start. */
  readonly convergenceMs: number;
  /** The share of the Deployments that were marked in time. */
  readonly converged: number;
  /** Absent if it did not converge. */
  readonly changeMs?: number;
  readonly peakMiB: number;
}

const annotation = "example.com/config-version";
const Link = { apiVersion: "dcontroller.io/v1alpha1", kind: "ConfigDeployment" };
const equal = (left: string, right: string): object => ({ "@eq": [`$.${left}`, `$.${right}`] });
const controller = {
  name: "mark",
  sources: [
    { apiGroup: "", kind: "ConfigMap" },
    { apiGroup: "apps", kind: "Deployment" },
    { apiGroup: "dcontroller.io", kind: Link.kind },
  ],
  pipeline: [
    {
      "@join": {
        "@and": [
          equal("ConfigDeployment.spec.configMap", "ConfigMap.metadata.name"),
          equal("ConfigDeployment.spec.deployment", "Deployment.metadata.name"),
          equal("ConfigDeployment.metadata.namespace", "ConfigMap.metadata.namespace"),
          equal("ConfigDeployment.metadata.namespace", "Deployment.metadata.namespace"),
        ],
      },
    },
    {
      "@project": {
        metadata: { namespace: "$.Deployment.metadata.namespace", name: "$.Deployment.metadata.name" },
        spec: { template: { metadata: { annotations: { [annotation]: "$.ConfigMap.metadata.resourceVersion" } } } },
      },
    },
  ],
  target: { apiGroup: "apps", kind: "Deployment", type: "Patcher" },
};

export function startDcontroller(environment: Environment, path: string): Promise<RunningOperator> {
  return environment.operator([path, "start", "--disable-api-server", "--zap-log-level=error"]);
}

async function measure(
  environment: Environment,
  size: number,
  start: () => Promise<RunningOperator>,
  peerTimeoutMs: number,
): Promise<Cost> {
  const { client, signal } = environment;
  const versions = new Map<string, string>();
  const stop = await environment.observe({ ...Deployment, namespace }, ({ metadata, spec }) => {
    const version = spec.template.metadata?.annotations?.[annotation];
    if (version !== undefined) versions.set(metadata.name, version);
  });
  const metadata = { name: "mark" };
  await client.apply(Operator, { metadata, spec: { controllers: [controller] } });
  const operator = await start();
  try {
    const isDone = await becomesTrue(peerTimeoutMs, signal, () => versions.size === size);
    // Its own writes come back to it as changes.
    if (isDone) await untilCpuIdle(operator, peerTimeoutMs, signal);
    const cost = { convergenceMs: cpuMs(operator), converged: versions.size / size };
    let changes = 0;
    for (const endMs = performance.now() + 5000; isDone && changes < 300 && performance.now() < endMs; changes++) {
      const name = nameOf(changes % size);
      const changed = await client.patch(ConfigMap, { namespace, name }, "merge", { data: { at: `${Date.now()}` } });
      if (!(await becomesTrue(peerTimeoutMs, signal, () => versions.get(name) === changed.metadata.resourceVersion)))
        throw new Error(`the change of ConfigMap ${name} had no effect`);
    }
    if (isDone) await untilCpuIdle(operator, peerTimeoutMs, signal);
    const changeMs = isDone ? (cpuMs(operator) - cost.convergenceMs) / changes : undefined;
    return { ...cost, changeMs, peakMiB: peakMiB(operator) };
  } finally {
    stop();
    await operator.kill();
    await client.patch(Operator, metadata, "merge", { metadata: { finalizers: null } });
    await client.delete(Operator, metadata);
  }
}

async function untilCpuIdle(operator: RunningOperator, peerTimeoutMs: number, signal: AbortSignal): Promise<void> {
  await becomesTrue(peerTimeoutMs, signal, async () => {
    const before = cpuMs(operator);
    await pause(500, signal);
    return cpuMs(operator) - before <= 20;
  });
}

function measureAtSize(
  { signal, peerTimeoutMs }: Settings,
  size: number,
  path?: string,
): Promise<[ours: Cost, theirs?: Cost]> {
  return withEnvironment(
    signal,
    async (environment) => {
      const metadata = { namespace, name: firstName };
      await environment.kubectl(["apply", "-f", "examples/config-deployment/crd.yaml"]);
      const rewriteConfigMaps = await bulkCreate(environment, ConfigMap, { metadata, data: { kilobyte } }, 1);
      const reset = await bulkCreate(environment, Deployment, deployment(namespace), size);
      await bulkCreate(environment, Link, { metadata, spec: { configMap: firstName, deployment: firstName } }, size);
      const theirs = async (count: number, timeoutMs: number): Promise<Cost | undefined> => {
        const cost =
          path === undefined
            ? undefined
            : await measure(environment, count, () => startDcontroller(environment, path), timeoutMs);
        await reset(size);
        return cost;
      };
      // Δ-controller may never converge on all ConfigMaps. Its cost per change with only one is then a lower bound.
      const withOne = await theirs(1, 4 * peerTimeoutMs);
      await rewriteConfigMaps(size);
      const withAll = await theirs(size, peerTimeoutMs);
      const ours = await measure(environment, size, () => environment.keelson(["--modules=pipelines"]), 600_000);
      if (ours.changeMs === undefined) throw new Error("Keelson did not converge");
      return [ours, withAll && { ...withAll, changeMs: withAll.changeMs ?? withOne?.changeMs }];
    },
    Math.max(384, size / 10),
  );
}

export async function compareWithDcontroller(settings: Settings): Promise<void> {
  const path = peerPath(settings, "dcontroller");
  const chartRows: ChartRow[] = [];
  for (const size of [300, 1000]) {
    const [ours, theirs] = await measureAtSize(settings, size, path);
    const at = `${rounded(size)} per source`;
    const compare = (title: string, unit: string, own: number, other?: number, isLowerBound = false): void => {
      if (other === undefined) {
        report(`${at}, ${title}`, `${rounded(own)} ${unit}`);
        return;
      }
      const bound = isLowerBound ? "over " : "";
      const figure = `${rounded(own)} ${unit} against ${bound}${rounded(other)}, ${bound}${rounded(other / own)} times less`;
      report(`${at}, ${title}`, figure, size === 1000 ? { text: "20 times less", met: other >= 20 * own } : undefined);
      chartRows.push({ title: `${title}, ${at}`, unit, ours: own, theirs: other, isLowerBound });
    };
    const isCutShort = theirs !== undefined && theirs.converged < 1;
    if (isCutShort) report(`${at}, Δ-controller had marked`, `${rounded(100 * theirs.converged)}% when it was stopped`);
    compare(
      "CPU to first convergence",
      "s",
      ours.convergenceMs / 1000,
      theirs && theirs.convergenceMs / 1000,
      isCutShort,
    );
    compare("CPU per change", "ms", ours.changeMs ?? 0, theirs?.changeMs, isCutShort);
    if (size < 1000 || !settings.runsTenTimesLarger) continue;
    const [large] = await measureAtSize(settings, 10 * size);
    reportGrowth("CPU to first convergence", "s", ours.convergenceMs / 1000, large.convergenceMs / 1000);
    reportGrowth("CPU per change", "ms", ours.changeMs ?? 0, large.changeMs ?? 0, 1);
    reportGrowth("peak RSS", "MiB", ours.peakMiB, large.peakMiB);
  }
  if (path !== undefined) await drawChart(settings, "pipelines", "Δ-controller", chartRows);
}
