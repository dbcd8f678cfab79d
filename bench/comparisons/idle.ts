import { pause } from "../../src/kube/async/timing.ts";
import { withEnvironment } from "../harness/environment.ts";
import { rssMiB } from "../harness/process-usage.ts";
import { report, rounded } from "../harness/report.ts";
import { peerPath, type Settings } from "../harness/settings.ts";
import { drawChart } from "../harness/svg-chart.ts";
import { startPatchOperator } from "./patches.ts";
import { startDcontroller } from "./pipelines.ts";

/** Keelson with its four default modules and each peer, all at once, with nothing to do for 20 s. */
export function compareIdleMemory(settings: Settings): Promise<void> {
  return withEnvironment(settings.signal, async (environment) => {
    const [delta, patch, openfga] = (["dcontroller", "patch-operator", "openfga-operator"] as const).map((name) =>
      peerPath(settings, name),
    );
    const keelson = await environment.keelson([]);
    const others =
      delta && patch && openfga
        ? [
            await startDcontroller(environment, delta),
            await startPatchOperator(environment, patch),
            await environment.operator([openfga]),
          ]
        : [];
    await pause(20_000, environment.signal);
    const [ours, each] = [rssMiB(keelson), others.map(rssMiB)];
    report("RSS with every module", `${rounded(ours)} MiB`, { text: "under 100 MiB", met: ours < 100 });
    if (others.length === 0) return;
    const theirs = each.reduce((sum, one) => sum + one);
    const figure = `${each.map(rounded).join(" + ")} MiB, of which Keelson's is ${rounded(ours / theirs)} times`;
    report("Δ-controller, patch-operator and OpenFGA's", figure, { text: "less", met: ours < theirs });
    await drawChart(settings, "idle", "The three, added up", [{ title: "RSS when idle", unit: "MiB", ours, theirs }]);
  });
}
