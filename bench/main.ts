import { cpus } from "node:os";
import { script } from "../tools/script.ts";
import { crdCheck, crdDiff } from "./crds.ts";
import { gateWebhook } from "./gate-webhook.ts";
import { idlePod } from "./idle-pod.ts";
import { informerMemory, informerSoak } from "./informer.ts";
import { patchMemory, patchRate } from "./patches.ts";
import { pipelineJoin } from "./pipeline-join.ts";
import { slotMoves, slotMovesLarge } from "./slot-moves.ts";
import { upgrades } from "./upgrades.ts";

const benchmarks = new Map([
  ["idle-pod", idlePod],
  ["informer", informerMemory],
  ["soak", informerSoak],
  ["gate", gateWebhook],
  ["patch-memory", patchMemory],
  ["patch-rate", patchRate],
  ["pipeline-join", pipelineJoin],
  ["slot-moves", slotMoves],
  ["slot-moves-large", slotMovesLarge],
  ["upgrades", upgrades],
  ["crd-check", crdCheck],
  ["crd-diff", crdDiff],
]);

await script(async (signal) => {
  const asked = process.argv.slice(2);
  const unknown = asked.find((name) => !benchmarks.has(name));
  if (unknown !== undefined)
    throw new Error(`there is no benchmark "${unknown}"; choose from ${[...benchmarks.keys()].join(", ")}`);
  console.log(`${cpus().length} cores of ${cpus()[0]?.model}`);
  for (const [name, measure] of benchmarks) {
    if (asked.length > 0 && !asked.includes(name)) continue;
    console.log(name);
    await measure(signal);
  }
});
