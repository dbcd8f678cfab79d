import { pause } from "../../src/kube/async/timing.ts";
import type { WriteCounts } from "../../test/support/redkey/writer.ts";
import { median, report } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";
import { withWrittenRedkey } from "./redkey-on-pods.ts";

const rounds = 9;

/** For how long a client that writes through the Service gets no write through, when the primary's pod is deleted. */
export async function switchover({ signal }: Settings): Promise<void> {
  await withWrittenRedkey({ mode: "replication", primaries: 1, replicasPerPrimary: 2 }, signal, async (redkey) => {
    const runs: WriteCounts[] = [];
    const quietMs: number[] = [];
    for (let round = 0; round < rounds; round += 1) {
      const nodes = Object.entries((await redkey.ready())?.nodes ?? {});
      const [primary = ""] = nodes.find(([, { role }]) => role === "primary") ?? [];
      // Reading back delays the writer too, so the gaps are counted from a moment when it is idle.
      await redkey.takeLongestGapMs();
      await pause(2000, signal);
      quietMs.push(await redkey.takeLongestGapMs());
      await redkey.kubectl("delete", "pod", primary);
      await redkey.untilHealed(1, 2);
      runs.push(await redkey.readBack({ forgetLost: true }));
    }
    const gapsMs = runs.map(({ longestGapMs }) => longestGapMs);
    const lost = runs.reduce((sum, run) => sum + run.lost, 0);
    const range = `${Math.min(...gapsMs)} to ${Math.max(...gapsMs)}`;
    report("longest gap between writes, with no switchover", `${median(quietMs)} ms, median of ${rounds}`);
    report("with a switchover", `${median(gapsMs)} ms, ${range}`, {
      text: "each under 1000",
      met: Math.max(...gapsMs) < 1000,
    });
    report("writes lost", `${lost} of ${runs.at(-1)?.acknowledged}`, { text: "none", met: lost === 0 });
  });
}
