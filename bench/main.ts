import { cpus } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { script } from "../tools/script.ts";
import { bigCluster } from "./big-cluster.ts";
import { crdCheck, crdDiff } from "./crds.ts";
import { gateWebhook } from "./gate-webhook.ts";
import { idlePod } from "./idle-pod.ts";
import { informerMemory, informerSoak } from "./informer.ts";
import { patchRate } from "./patches.ts";
import { idleBesidePeers } from "./peers/idle.ts";
import { besideClientNode } from "./peers/informer.ts";
import { besideBareLoop } from "./peers/latency.ts";
import { besideOpenfga } from "./peers/migrations.ts";
import { besidePatchOperator } from "./peers/patches.ts";
import { besideDcontroller } from "./peers/pipelines.ts";
import { pipelineJoin } from "./pipeline-join.ts";
import { peerNames, type Settings } from "./settings.ts";
import { slotMoves, slotMovesLarge } from "./slot-moves.ts";
import { upgrades } from "./upgrades.ts";

const benchmarks = new Map<string, (settings: Settings) => unknown>([
  ["pipelines", besideDcontroller],
  ["patch-memory", besidePatchOperator],
  ["migrations", besideOpenfga],
  ["informer-sync", besideClientNode],
  ["latency", besideBareLoop],
  ["idle", idleBesidePeers],
  ["idle-pod", idlePod],
  ["big-cluster", bigCluster],
  ["informer", informerMemory],
  ["soak", informerSoak],
  ["gate", gateWebhook],
  ["patch-rate", patchRate],
  ["pipeline-join", pipelineJoin],
  ["slot-moves", slotMoves],
  ["slot-moves-large", slotMovesLarge],
  ["upgrades", upgrades],
  ["crd-check", crdCheck],
  ["crd-diff", crdDiff],
]);

await script(async (signal) => {
  const text = { type: "string" } as const;
  const options = Object.fromEntries([...peerNames, "patience", "charts"].map((name) => [name, text]));
  const parsed = parseArgs({ options: { ...options, small: { type: "boolean" } }, allowPositionals: true });
  const [asked, values] = [parsed.positionals, parsed.values as Record<string, string | undefined>];
  const unknown = asked.find((name) => !benchmarks.has(name));
  if (unknown !== undefined)
    throw new Error(`there is no benchmark "${unknown}"; choose from ${[...benchmarks.keys()].join(", ")}`);
  const patienceMs = 1000 * Number(values.patience ?? 120);
  if (!(patienceMs > 0)) throw new Error("--patience must be a number of seconds above 0");
  const path = (given: string): string => resolve(process.env.INIT_CWD ?? ".", given);
  const peers = Object.fromEntries(peerNames.map((name) => [name, values[name] && path(values[name])]));
  const settings = { signal, peers, patienceMs, tenfold: !values.small, charts: path(values.charts ?? "build/bench") };

  console.log(`${cpus().length} cores of ${cpus()[0]?.model}`);
  for (const [name, measure] of benchmarks) {
    if (asked.length > 0 && !asked.includes(name)) continue;
    console.log(name);
    await measure(settings);
  }
});
