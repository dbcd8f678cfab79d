/** One informer of ConfigMaps in a process of its own: ours, and that of @kubernetes/client-node. */
import { ConfigMap } from "../../src/kube/objects/kinds.ts";
import type { LoggingProcess } from "../../test/support/common/processes.ts";
import { youngGeneration } from "../../tools/image/images.ts";
import { first, storeCopies } from "../harness/bulk-objects.ts";
import { smallProgram } from "../harness/bundle-program.ts";
import { kilobyte, namespace, withRig } from "../harness/environment.ts";
import { cpuMs, peakMiB } from "../harness/process-usage.ts";
import { mediansOf, ratiosOf, report, reportGrowth, reportRatios, rounded } from "../harness/report.ts";
import { peer, type Settings } from "../harness/settings.ts";
import { drawChart } from "../harness/svg-chart.ts";

interface Cost {
  readonly syncSeconds: number;
  readonly eventSeconds: number;
  readonly peakMiB: number;
}

/** Enough for either, which a pod's default is not. */
const heapMiB = 4096;
const turns = 5;
const cpuSeconds = ({ syncSeconds, eventSeconds }: Cost): number => syncSeconds + eventSeconds;

function atSize({ signal }: Settings, count: number, folder?: string): Promise<[ours: Cost[], theirs?: Cost[]]> {
  return withRig(
    signal,
    async (rig) => {
      const events = count / 5;
      const rewrite = await storeCopies(
        rig,
        ConfigMap,
        { metadata: { namespace, name: first }, data: { kilobyte } },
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
      const ourCommand = [...rig.node, await smallProgram("keelson-informer"), `${events}`];
      if (folder === undefined) return [[await measure(rig.launch(ourCommand))]];
      // With the default young generation, which suits it better than ours.
      const theirCommand = [
        ...rig.node.filter((flag) => flag !== youngGeneration),
        await smallProgram("client-node-informer"),
        `${events}`,
        folder,
      ];
      const [ours, theirs]: [Cost[], Cost[]] = [[], []];
      for (let turn = 0; turn < turns; turn += 1) {
        ours.push(await measure(rig.launch(ourCommand)));
        theirs.push(await measure(rig.launch(theirCommand)));
      }
      return [ours, theirs];
    },
    heapMiB,
  );
}

export async function besideClientNode(settings: Settings): Promise<void> {
  const [ourRuns, theirRuns] = await atSize(settings, 50_000, peer(settings, "client-node"));
  const ours = mediansOf(ourRuns);
  const told = (cost: Cost): string =>
    `${rounded(cost.syncSeconds)} s of CPU to sync 50,000 objects, ${rounded(cost.eventSeconds)} s for 10,000 events, peak RSS ${rounded(cost.peakMiB)} MiB`;
  report("Keelson", told(ours));
  if (theirRuns !== undefined) {
    const theirs = mediansOf(theirRuns);
    const ratios = (of: (cost: Cost) => number): number[] => ratiosOf(ourRuns, theirRuns, of);
    report("client-node", told(theirs));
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
  if (!settings.tenfold) return;
  const large = mediansOf((await atSize(settings, 500_000))[0]);
  reportGrowth("CPU", "s", cpuSeconds(ours), cpuSeconds(large));
  reportGrowth("peak RSS", "MiB", ours.peakMiB, large.peakMiB);
}
