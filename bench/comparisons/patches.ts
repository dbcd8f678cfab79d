/** Patches that each copy from a Secret of their own to a ConfigMap, among a hundred times as many Secrets. */
import { ConfigMap, Secret } from "../../src/kube/objects/kinds.ts";
import { Patch } from "../../src/modules/patches/api/kind.ts";
import { bulkCreate, firstName } from "../harness/bulk-objects.ts";
import {
  becomesTrue,
  type Environment,
  kilobyte,
  namespace,
  type RunningOperator,
  withEnvironment,
} from "../harness/environment.ts";
import { peakMiB } from "../harness/process-usage.ts";
import { report, reportGrowth, rounded } from "../harness/report.ts";
import { peerPath, type Settings } from "../harness/settings.ts";
import { drawChart } from "../harness/svg-chart.ts";
import { createPatcherAccount } from "../modules/patches.ts";

interface Cost {
  readonly peakMiB: number;
  readonly seconds: number;
  readonly patched: number;
}

export function startPatchOperator(environment: Environment, path: string): Promise<RunningOperator> {
  return environment.operator([path, "--zap-log-level=error"], { ENABLE_WEBHOOKS: "false" });
}

function measureAtSize(
  { signal, peerTimeoutMs }: Settings,
  count: number,
  path?: string,
): Promise<[ours: Cost, theirs?: Cost]> {
  return withEnvironment(signal, async (environment) => {
    const metadata = { namespace, name: firstName };
    const ref = (kind: string): object => ({ apiVersion: "v1", kind, ...metadata });
    const entry = {
      targetObjectRef: ref("ConfigMap"),
      sourceObjectRefs: [ref("Secret")],
      patchTemplate: "data:\n  copied: {{ (index . 1).data.name }}",
      patchType: "application/merge-patch+json",
    };
    const serviceAccountRef = await createPatcherAccount(environment);
    await bulkCreate(
      environment,
      Secret,
      { metadata, stringData: { name: firstName, bulk: kilobyte.repeat(4) } },
      100 * count,
    );
    const resets = [
      await bulkCreate(environment, ConfigMap, { metadata, data: { kilobyte } }, count),
      await bulkCreate(environment, Patch, { metadata, spec: { serviceAccountRef, patches: { entry } } }, count),
    ];
    const measure = async (start: () => Promise<RunningOperator>, timeoutMs: number): Promise<Cost> => {
      const patched = new Set<string>();
      const stop = await environment.observe({ ...ConfigMap, namespace }, ({ metadata: { name }, data }) => {
        if (data?.copied === btoa(name)) patched.add(name);
      });
      const startedMs = performance.now();
      const operator = await start();
      await becomesTrue(timeoutMs, signal, () => patched.size === count);
      const cost = {
        peakMiB: peakMiB(operator),
        seconds: (performance.now() - startedMs) / 1000,
        patched: patched.size,
      };
      stop();
      await operator.kill();
      for (const reset of resets) await reset(count);
      return cost;
    };
    const ours = await measure(() => environment.keelson(["--modules=patches"]), 600_000);
    if (ours.patched < count) throw new Error(`Keelson patched only ${ours.patched} of ${count} targets`);
    return [
      ours,
      path === undefined ? undefined : await measure(() => startPatchOperator(environment, path), peerTimeoutMs),
    ];
  });
}

export async function compareWithPatchOperator(settings: Settings): Promise<void> {
  const [ours, theirs] = await measureAtSize(settings, 100, peerPath(settings, "patch-operator"));
  const describeCost = ({ peakMiB, seconds, patched }: Cost): string =>
    `peak RSS ${rounded(peakMiB)} MiB, ${patched} targets patched in ${rounded(seconds)} s`;
  report("Keelson, 100 Patches among 10,000 Secrets", describeCost(ours), {
    text: "under 120 MiB",
    met: ours.peakMiB < 120,
  });
  if (theirs !== undefined) {
    const ratio = theirs.peakMiB / ours.peakMiB;
    report("patch-operator", `${describeCost(theirs)}: ${rounded(ratio)} times the RSS`, {
      text: "5 times",
      met: ratio >= 5,
    });
    const title = "Peak RSS, 100 Patches among 10,000 Secrets";
    await drawChart(settings, "patches", "patch-operator", [
      { title, unit: "MiB", ours: ours.peakMiB, theirs: theirs.peakMiB, isLowerBound: theirs.patched < 100 },
    ]);
  }
  if (!settings.runsTenTimesLarger) return;
  const [large] = await measureAtSize(settings, 1000);
  reportGrowth("peak RSS", "MiB", ours.peakMiB, large.peakMiB);
  reportGrowth("time", "s", ours.seconds, large.seconds);
}
