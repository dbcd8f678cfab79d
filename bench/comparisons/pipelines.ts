/** A three-way join that marks each Deployment with its ConfigMap's version, in Keelson and in Δ-controller. */

import { pause } from "../../src/kube/async/timing.ts";
import { ConfigMap, Deployment } from "../../src/kube/objects/kinds.ts";
import { Operator } from "../../src/modules/pipelines/api/kind.ts";
import { first, nameOf, storeCopies } from "../harness/bulk-objects.ts";
import { kilobyte, namespace, type Rig, type Started, within, withRig } from "../harness/environment.ts";
import { deployment } from "../harness/fixtures.ts";
import { cpuMs, peakMiB } from "../harness/process-usage.ts";
import { report, reportGrowth, rounded } from "../harness/report.ts";
import { peer, type Settings } from "../harness/settings.ts";
import { drawChart, type Pair } from "../harness/svg-chart.ts";

interface Cost {
  /** From the process's start. */
  readonly convergenceMs: number;
  /** The share of the Deployments that were marked in time. */
  readonly converged: number;
  /** Absent if it did not converge. */
  readonly changeMs?: number;
  readonly peakMiB: number;
}

const mark = "example.com/config-version";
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
        spec: { template: { metadata: { annotations: { [mark]: "$.ConfigMap.metadata.resourceVersion" } } } },
      },
    },
  ],
  target: { apiGroup: "apps", kind: "Deployment", type: "Patcher" },
};

export function startDcontroller(rig: Rig, path: string): Promise<Started> {
  return rig.operator([path, "start", "--disable-api-server", "--zap-log-level=error"]);
}

async function measure(rig: Rig, size: number, start: () => Promise<Started>, patienceMs: number): Promise<Cost> {
  const { client, signal } = rig;
  const marks = new Map<string, string>();
  const stop = await rig.observe({ ...Deployment, namespace }, ({ metadata, spec }) => {
    const version = spec.template.metadata?.annotations?.[mark];
    if (version !== undefined) marks.set(metadata.name, version);
  });
  const metadata = { name: "mark" };
  await client.apply(Operator, { metadata, spec: { controllers: [controller] } });
  const operator = await start();
  try {
    const isDone = await within(patienceMs, signal, () => marks.size === size);
    // Its own writes come back to it as changes.
    if (isDone) await untilQuiet(operator, patienceMs, signal);
    const cost = { convergenceMs: cpuMs(operator), converged: marks.size / size };
    let changes = 0;
    for (const endMs = performance.now() + 5000; isDone && changes < 300 && performance.now() < endMs; changes++) {
      const name = nameOf(changes % size);
      const changed = await client.patch(ConfigMap, { namespace, name }, "merge", { data: { at: `${Date.now()}` } });
      if (!(await within(patienceMs, signal, () => marks.get(name) === changed.metadata.resourceVersion)))
        throw new Error(`the change of ConfigMap ${name} had no effect`);
    }
    if (isDone) await untilQuiet(operator, patienceMs, signal);
    const changeMs = isDone ? (cpuMs(operator) - cost.convergenceMs) / changes : undefined;
    return { ...cost, changeMs, peakMiB: peakMiB(operator) };
  } finally {
    stop();
    await operator.kill();
    await client.patch(Operator, metadata, "merge", { metadata: { finalizers: null } });
    await client.delete(Operator, metadata);
  }
}

async function untilQuiet(operator: Started, patienceMs: number, signal: AbortSignal): Promise<void> {
  await within(patienceMs, signal, async () => {
    const before = cpuMs(operator);
    await pause(500, signal);
    return cpuMs(operator) - before <= 20;
  });
}

function atSize({ signal, patienceMs }: Settings, size: number, path?: string): Promise<[ours: Cost, theirs?: Cost]> {
  return withRig(
    signal,
    async (rig) => {
      const metadata = { namespace, name: first };
      await rig.kubectl(["apply", "-f", "examples/config-deployment/crd.yaml"]);
      const storeConfigMaps = await storeCopies(rig, ConfigMap, { metadata, data: { kilobyte } }, 1);
      const reset = await storeCopies(rig, Deployment, deployment(namespace), size);
      await storeCopies(rig, Link, { metadata, spec: { configMap: first, deployment: first } }, size);
      const theirs = async (marks: number, timeoutMs: number): Promise<Cost | undefined> => {
        const cost =
          path === undefined ? undefined : await measure(rig, marks, () => startDcontroller(rig, path), timeoutMs);
        await reset(size);
        return cost;
      };
      // It may never converge on them all. With one ConfigMap it does, and a change can only cost it less than with all.
      const withOne = await theirs(1, 4 * patienceMs);
      await storeConfigMaps(size);
      const withAll = await theirs(size, patienceMs);
      const ours = await measure(rig, size, () => rig.keelson(["--modules=pipelines"]), 600_000);
      if (ours.changeMs === undefined) throw new Error("Keelson did not converge");
      return [ours, withAll && { ...withAll, changeMs: withAll.changeMs ?? withOne?.changeMs }];
    },
    Math.max(384, size / 10),
  );
}

export async function besideDcontroller(settings: Settings): Promise<void> {
  const path = peer(settings, "dcontroller");
  const pairs: Pair[] = [];
  for (const size of [300, 1000]) {
    const [ours, theirs] = await atSize(settings, size, path);
    const at = `${rounded(size)} per source`;
    const compare = (title: string, unit: string, own: number, other?: number, isLowerBound = false): void => {
      if (other === undefined) {
        report(`${at}, ${title}`, `${rounded(own)} ${unit}`);
        return;
      }
      const bound = isLowerBound ? "over " : "";
      const figure = `${rounded(own)} ${unit} against ${bound}${rounded(other)}, ${bound}${rounded(other / own)} times less`;
      report(`${at}, ${title}`, figure, size === 1000 ? { text: "20 times less", met: other >= 20 * own } : undefined);
      pairs.push({ title: `${title}, ${at}`, unit, ours: own, theirs: other, isLowerBound });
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
    if (size < 1000 || !settings.tenfold) continue;
    const [large] = await atSize(settings, 10 * size);
    reportGrowth("CPU to first convergence", "s", ours.convergenceMs / 1000, large.convergenceMs / 1000);
    reportGrowth("CPU per change", "ms", ours.changeMs ?? 0, large.changeMs ?? 0, 1);
    reportGrowth("peak RSS", "MiB", ours.peakMiB, large.peakMiB);
  }
  if (path !== undefined) await drawChart(settings, "pipelines", "Δ-controller", pairs);
}
