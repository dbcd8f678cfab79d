import { pause } from "../../src/kube/async/timing.ts";
import { withRig } from "../harness/environment.ts";
import { rssMiB } from "../harness/process-usage.ts";
import { report, rounded } from "../harness/report.ts";
import { peer, type Settings } from "../harness/settings.ts";
import { drawChart } from "../harness/svg-chart.ts";
import { startPatchOperator } from "./patches.ts";
import { startDcontroller } from "./pipelines.ts";

/** Keelson with its four default modules and each peer, all at once, with nothing to do for 20 s. */
export function idleBesidePeers(settings: Settings): Promise<void> {
  return withRig(settings.signal, async (rig) => {
    const [delta, patch, openfga] = (["dcontroller", "patch-operator", "openfga-operator"] as const).map((name) =>
      peer(settings, name),
    );
    const keelson = await rig.keelson([]);
    const others =
      delta && patch && openfga
        ? [await startDcontroller(rig, delta), await startPatchOperator(rig, patch), await rig.operator([openfga])]
        : [];
    await pause(20_000, rig.signal);
    const [ours, each] = [rssMiB(keelson), others.map(rssMiB)];
    report("RSS with every module", `${rounded(ours)} MiB`, { text: "under 100 MiB", met: ours < 100 });
    if (others.length === 0) return;
    const theirs = each.reduce((sum, one) => sum + one);
    const figure = `${each.map(rounded).join(" + ")} MiB, of which Keelson's is ${rounded(ours / theirs)} times`;
    report("Δ-controller, patch-operator and OpenFGA's", figure, { text: "less", met: ours < theirs });
    await drawChart(settings, "idle", "The three, added up", [{ title: "RSS when idle", unit: "MiB", ours, theirs }]);
  });
}
