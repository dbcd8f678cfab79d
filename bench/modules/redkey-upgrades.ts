import { median, report } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";
import { withWrittenRedkey } from "./redkey-on-pods.ts";

const rounds = 3;
const strategies = ["RollingNPlusOne", "Failover"] as const;

/** Both upgrades that keep the keys, in turns, on three Valkey shards with a replica each and a client writing. */
export async function upgrades({ signal }: Settings): Promise<void> {
  await withWrittenRedkey({ replicasPerPrimary: 1 }, signal, async (redkey) => {
    const runs: {
      strategy: string;
      seconds: number;
      writes: number;
      errors: number;
      slowestMs: number;
      lost: number;
    }[] = [];
    for (let round = 0; round < rounds; round += 1) {
      for (const strategy of strategies) {
        const [before, startMs] = [await redkey.readBack(), performance.now()];
        await redkey.change({ upgradeStrategy: strategy, version: `${runs.length}` });
        const seconds = (performance.now() - startMs) / 1000;
        const { acknowledged, errors, slowestMs, lost } = await redkey.readBack({ forgetLost: true });
        const writes = acknowledged - before.acknowledged;
        runs.push({ strategy, seconds, writes, errors: errors - before.errors, slowestMs, lost });
      }
    }
    const medians = strategies.map((name) => {
      const own = runs.filter(({ strategy }) => strategy === name);
      const sum = (field: "writes" | "errors" | "lost"): number => own.reduce((total, run) => total + run[field], 0);
      const [seconds, slowestMs] = [
        median(own.map((run) => run.seconds)),
        Math.max(...own.map((run) => run.slowestMs)),
      ];
      const clients = `${sum("errors")} client errors and ${sum("lost")} lost of ${sum("writes")} writes, slowest ${slowestMs} ms`;
      report(name, `${seconds.toFixed(1)} s, median of ${rounds}; in all ${clients}`, {
        text: "none lost",
        met: sum("lost") === 0,
      });
      return seconds;
    });
    report("RollingNPlusOne over Failover", `${((medians[0] ?? 0) / (medians[1] ?? 0)).toFixed(2)} times as long`);
  });
}
