/** One informer of ConfigMaps in a process of its own: ours, and that of @kubernetes/client-node. */
import { ConfigMap } from "../../src/kube/objects/kinds.ts";
import type { LoggingProcess } from "../../test/support/common/processes.ts";
import { youngGeneration } from "../../tools/image/images.ts";
import { bulkCreate, firstName } from "../harness/bulk-objects.ts";
import { bundleProgram } from "../harness/bundle-program.ts";
import { kilobyte, namespace, withEnvironment } from "../harness/environment.ts";
import { cpuMs, peakMiB } from "../harness/process-usage.ts";
import { mediansOf, ratiosOf, report, reportGrowth, reportRatios, rounded } from "../harness/report.ts";
import { peerPath, type Settings } from "../harness/settings.ts";
import { drawChart } from "../harness/svg-chart.ts";

interface Cost {
  readonly syncSeconds: number;
  readonly eventSeconds: number;
  readonly peakMiB: number;
}

/** Enough for either, which a pod's default is not. */
const heapMiB = 4096;
const runs = 5;
const cpuSeconds = ({ syncSeconds, eventSeconds }: Cost): number => syncSeconds + eventSeconds;

function measureAtSize({ signal }: Settings, count: number, folder?: string): Promise<[ours: Cost[], theirs?: Cost[]]> {
  return withEnvironment(
    signal,
    async (environment) => {
      const events = count / 5;
      const rewrite = await bulkCreate(
        environment,
        ConfigMap,
        { metadata: { namespace, name: firstName }, data: { kilobyte } },
        count,
      );
      let rewrites = 0;
      const measure = async (informer: LoggingProcess): Promise<Cost> => {
        await informer.logged("synced", {}, 600_000);
        const syncSeconds = cpuMs(informer) / 1000;
        await rewrite(events, (bytes) => bytes.replace(kilobyte, `${++rewrites}`.padEnd(kilobyte.length, "y")));
        await informer.logged("changed", {}, 600_000);
        const cost = { syncSeconds, eventSeconds: cpuMs(informer) / 1000 - syncSeconds, peakMiB: peakMiB(informer) };
        await informer.kill();
        return cost;
      };
      const ourCommand = [...environment.node, await bundleProgram("keelson-informer"), `${events}`];
      if (folder === undefined) return [[await measure(environment.launch(ourCommand))]];
      // With the default young generation, which suits it better than ours.
      const theirCommand = [
        ...environment.node.filter((flag) => flag !== youngGeneration),
        await bundleProgram("client-node-informer"),
        `${events}`,
        folder,
      ];
      const [ours, theirs]: [Cost[], Cost[]] = [[], []];
      for (let run = 0; run < runs; run += 1) {
        ours.push(await measure(environment.launch(ourCommand)));
        theirs.push(await measure(environment.launch(theirCommand)));
      }
      return [ours, theirs];
    },
    heapMiB,
  );
}

export async function compareWithClientNode(settings: Settings): Promise<void> {
  const [ourRuns, theirRuns] = await measureAtSize(settings, 50_000, peerPath(settings, "client-node"));
  const ours = mediansOf(ourRuns);
  const describeCost = (cost: Cost): string =>
    `${rounded(cost.syncSeconds)} s of CPU to sync 50,000 objects, ${rounded(cost.eventSeconds)} s for 10,000 events, peak RSS ${rounded(cost.peakMiB)} MiB`;
  report("Keelson", describeCost(ours));
  if (theirRuns !== undefined) {
    const theirs = mediansOf(theirRuns);
    const ratios = (of: (cost: Cost) => number): number[] => ratiosOf(ourRuns, theirRuns, of);
    report("client-node", describeCost(theirs));
    reportRatios("Keelson's CPU", ratios(cpuSeconds), { is: "at most", ratio: 0.5 });
    reportRatios(
      "Keelson's RSS",
      ratios((cost) => cost.peakMiB),
      { is: "at most", ratio: 1 },
    );
    await drawChart(settings, "informer", "client-node", [
      {
        title: "CPU for 50,000 objects and 10,000 events",
        unit: "s",
        ours: cpuSeconds(ours),
        theirs: cpuSeconds(theirs),
      },
      { title: "Peak RSS", unit: "MiB", ours: ours.peakMiB, theirs: theirs.peakMiB },
    ]);
  }
  if (!settings.runsTenTimesLarger) return;
  const large = mediansOf((await measureAtSize(settings, 500_000))[0]);
  reportGrowth("CPU", "s", cpuSeconds(ours), cpuSeconds(large));
  reportGrowth("peak RSS", "MiB", ours.peakMiB, large.peakMiB);
}
