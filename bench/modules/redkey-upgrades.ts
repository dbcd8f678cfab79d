import { installCrds } from "../../tools/cluster/commands.ts";
import { startLocalCluster } from "../../tools/cluster/local.ts";
import { operatorImage } from "../../tools/image/images.ts";
import { defaultImageNames as images } from "../../tools/image/names.ts";
import { redkeyImages } from "../../tools/image/redis.ts";
import { median, report } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";

const keys = 300_000;
const rounds = 3;
const strategies = ["RollingNPlusOne", "Failover"] as const;

/** A server refuses the keys of slots that it does not own, so each can be offered all of them. */
const fill = `#!lua flags=allow-cross-slot-keys
for i = 1, ${keys} do redis.pcall("set", "key " .. i, string.rep("x", 100)) end`;

/** Both upgrades that keep the keys, in turns, on three Valkey shards with a replica each and a client writing. */
export async function upgrades({ signal }: Settings): Promise<void> {
  const cluster = await startLocalCluster("node", signal);
  process.env.KEELSON_TEST_CLUSTER = JSON.stringify({ kubeconfig: cluster.kubeconfig, images });
  const [{ admin }, { withRedkey }] = [
    await import("../../test/support/cluster/cluster.ts"),
    await import("../../test/support/redkey/redkey-operator.ts"),
  ];
  try {
    await installCrds(cluster.kubeconfig, signal);
    await cluster.load([await operatorImage(images), ...(await redkeyImages(signal))], signal);
    const redkey = await withRedkey({ onTestFinished: () => undefined });
    await redkey.create({ replicasPerPrimary: 1 });
    await redkey.ready();
    let stored = 0;
    for (const ordinal of await redkey.owners()) {
      await redkey.cli(ordinal, "eval", fill, "0");
      stored += Number(await redkey.cli(ordinal, "dbsize"));
    }
    if (stored !== keys) throw new Error(`the cluster took ${stored} of ${keys} keys`);
    await redkey.startWriter();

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
  } finally {
    admin.close();
    await cluster.stop();
  }
}
