/** `keelson redkey plan`. */

import type { ClusterChoice } from "../../kube/config/locate.ts";
import { planRedkeys, Redkey } from "../../modules/redkey/commands.ts";
import { connected } from "../common/connected.ts";
import type { Format } from "../common/print.ts";
import { printData, printText } from "../common/print.ts";
import { readManifests } from "../input/files.ts";

interface Flags extends ClusterChoice {
  readonly filename: string[];
  readonly namespace?: string;
  readonly output?: Format;
}

export async function plan(flags: Flags): Promise<void> {
  const manifests = await readManifests(flags.filename);
  const redkeys = manifests.filter(
    ({ object }) => object.kind === Redkey.kind && object.apiVersion === Redkey.apiVersion,
  );
  if (redkeys.length === 0) throw new Error("the files hold no Redkey");
  const all = await connected(flags, (client, namespace) => planRedkeys(client, redkeys, manifests, namespace));
  if (all.some(({ wipe, refusal }) => wipe !== "none" || refusal !== undefined)) process.exitCode = 1;
  else if (all.some(({ unverified }) => unverified !== undefined)) process.exitCode = 3;
  if (flags.output) return printData(all, flags.output);
  const warnings = {
    certain: "WIPES DATA: every key is lost",
    possible: "MAY WIPE DATA: if the pods have to be replaced after all, Recreate loses every key",
    none: "No key is lost",
  };
  for (const { redkey, steps, restarts, wipe, refusal, unverified } of all) {
    const lines = steps.map((step, index) => `${index + 1}. ${step}`);
    const obstacle = refusal ? `REFUSED: ${refusal}` : unverified && `NOT VERIFIED: ${unverified}`;
    const outcome = steps.length === 0 ? ["Nothing changes on the servers"] : [`Restarts: ${restarts}`, warnings[wipe]];
    const ending = obstacle ? [obstacle, ...(wipe === "none" ? [] : [warnings[wipe]])] : outcome;
    printText([`Redkey ${redkey}`, ...[...lines, ...ending].map((line) => `  ${line}`)].join("\n"));
  }
}
