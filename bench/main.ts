/**
 * `npm run bench`. `comparisons/` measures Keelson against other programs, `modules/` and `operator/` measure it alone,
 * `harness/` holds what they share, and `processes/` are small processes that they start.
 */

import { cpus } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { script } from "../tools/common/script.ts";
import { compareIdleMemory } from "./comparisons/idle.ts";
import { compareWithClientNode } from "./comparisons/informer.ts";
import { compareWithBareLoop } from "./comparisons/latency.ts";
import { compareWithOpenfga } from "./comparisons/migrations.ts";
import { compareWithPatchOperator } from "./comparisons/patches.ts";
import { compareWithDcontroller } from "./comparisons/pipelines.ts";
import { compareWithKubectlDiff } from "./comparisons/plan.ts";
import { compareWithStatus } from "./comparisons/ui.ts";
import { peerNames, type Settings } from "./harness/settings.ts";
import { crdCheck, crdDiff } from "./modules/crds.ts";
import { gateWebhook } from "./modules/migration-gate.ts";
import { patchRate } from "./modules/patches.ts";
import { pipelineJoin } from "./modules/pipeline-join.ts";
import { backups } from "./modules/redkey-backups.ts";
import { slotMoves, slotMovesLarge } from "./modules/redkey-slot-moves.ts";
import { switchover } from "./modules/redkey-switchover.ts";
import { upgrades } from "./modules/redkey-upgrades.ts";
import { bigCluster } from "./operator/big-cluster.ts";
import { idlePod } from "./operator/idle-pod.ts";
import { informerMemory, informerSoak } from "./operator/informer.ts";

const benchmarks = new Map<string, (settings: Settings) => unknown>([
  ["pipelines", compareWithDcontroller],
  ["patch-memory", compareWithPatchOperator],
  ["migrations", compareWithOpenfga],
  ["informer-sync", compareWithClientNode],
  ["latency", compareWithBareLoop],
  ["idle", compareIdleMemory],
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
  ["switchover", switchover],
  ["backups", backups],
  ["plan", compareWithKubectlDiff],
  ["ui", compareWithStatus],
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
  const peerTimeoutMs = 1000 * Number(values.patience ?? 120);
  if (!(peerTimeoutMs > 0)) throw new Error("--patience must be a number of seconds above 0");
  const path = (given: string): string => resolve(process.env.INIT_CWD ?? ".", given);
  const peers = Object.fromEntries(peerNames.map((name) => [name, values[name] && path(values[name])]));
  const settings = {
    signal,
    peers,
    peerTimeoutMs,
    runsTenTimesLarger: !values.small,
    charts: path(values.charts ?? "build/bench"),
  };

  console.log(`${cpus().length} cores of ${cpus()[0]?.model}`);
  for (const [name, measure] of benchmarks) {
    if (asked.length > 0 && !asked.includes(name)) continue;
    console.log(name);
    await measure(settings);
  }
});
