import { pause } from "../../src/kube/async/timing.ts";
import { Client } from "../../src/kube/client/client.ts";
import { locateCluster } from "../../src/kube/config/locate.ts";
import { Pod } from "../../src/kube/objects/kinds.ts";
import { commandsFor, operatorValues } from "../../tools/cluster/commands.ts";
import { startLocalCluster } from "../../tools/cluster/local.ts";
import { until } from "../../tools/common/wait.ts";
import { operatorImage } from "../../tools/image/images.ts";
import { defaultImage, defaultImageNames } from "../../tools/image/names.ts";
import { mebibytesIn } from "../harness/process-usage.ts";
import { median, report } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";

const starts = 5;

/** The chart's pod with nothing to do, beside a pod of the same image that only runs Node.js. */
export async function idlePod({ signal }: Settings): Promise<void> {
  const cluster = await startLocalCluster("node", signal);
  const client = Client.connect(await locateCluster(cluster));
  try {
    const { helm, kubectl } = await commandsFor(cluster.kubeconfig, signal);
    await cluster.load([await operatorImage(defaultImageNames)], signal);
    await helm(["install", "keelson", "charts/keelson", "--wait", ...operatorValues(defaultImageNames)]);
    await kubectl([
      "run",
      "bare",
      `--image=${defaultImage}`,
      "--command",
      "--",
      "node",
      "-e",
      "setInterval(() => {}, 1e6)",
    ]);

    const labelSelector = { matchLabels: { "app.kubernetes.io/name": "keelson" } };
    const readyPod = async (): Promise<Pod | undefined> =>
      (await client.list(Pod, { namespace: "default", labelSelector })).find(
        ({ metadata, status }) => !metadata.deletionTimestamp && status?.containerStatuses?.[0]?.ready,
      );
    const [toServing, toReady]: [number[], number[]] = [[], []];
    for (let round = 0; round < starts; round += 1) {
      await kubectl(["delete", "pod", "-l", "app.kubernetes.io/name=keelson", "--wait=false"]);
      const { metadata } = await until("the new pod", readyPod, { signal, everyMs: 50 });
      const seenMs = Date.now();
      const lines = (await kubectl(["logs", metadata.name])).split("\n");
      const { time, startupMs } = JSON.parse(lines.find((line) => line.includes('"msg":"ready"')) ?? "");
      toServing.push(startupMs);
      toReady.push(seenMs - Date.parse(time) + startupMs);
    }
    report("process start to /readyz answering 200", `${median(toServing)} ms, median of ${starts}`);
    const slowest = Math.max(...toReady);
    report("process start to the pod being Ready", `${median(toReady)} ms, slowest ${slowest} ms`, {
      text: "median within 2 s",
      met: median(toReady) <= 2000,
    });

    await pause(60_000, signal);
    const rssOf = async (pod: string): Promise<number> =>
      mebibytesIn(
        await kubectl(["exec", pod, "--", "node", "-p", 'fs.readFileSync("/proc/1/status", "utf8")']),
        "VmRSS",
      );
    const [operator, bare] = [await rssOf("deployment/keelson"), await rssOf("bare")];
    const figure = `${operator.toFixed(1)} MiB, ${(operator / bare).toFixed(2)} times bare Node.js (${bare.toFixed(1)} MiB)`;
    report("RSS after a minute as leader", figure, { text: "under 80 MiB", met: operator < 80 });
  } finally {
    client.close();
    await cluster.stop();
  }
}
