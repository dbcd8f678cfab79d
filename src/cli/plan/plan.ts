/** `keelson plan`. */
import type { Client } from "../../kube/client/client.ts";
import type { ClusterChoice } from "../../kube/config/locate.ts";
import { admitObject, checkHelmOwnership, compareWithRelease } from "../../modules/crds/commands.ts";
import { Overlay } from "../../runtime/overlay/overlay.ts";
import { followThrough } from "../../runtime/plan/follow-through.ts";
import { Ledger } from "../../runtime/plan/ledger.ts";
import { applyManifests } from "../../runtime/plan/manifests/apply.ts";
import { prune } from "../../runtime/plan/manifests/prune.ts";
import type { Plan } from "../../runtime/plan/plan.ts";
import { reportOf } from "../../runtime/plan/report/report.ts";
import { connected } from "../common/connected.ts";
import { type Format, printData, printText } from "../common/print.ts";
import type { InputFlags } from "./flags.ts";
import { type Change, readChange } from "./input.ts";
import { plannersFor } from "./planners.ts";
import { planAsMarkdown, printPlan } from "./print.ts";

interface Flags extends ClusterChoice, InputFlags {
  readonly namespace?: string;
  readonly output?: Format | "markdown";
}

const exitCodes = { Safe: 0, Unsafe: 1, Unverified: 3 } as const;

export async function plan(flags: Flags): Promise<void> {
  const change = await readChange(flags);
  const found = await connected(flags, (client, namespace) => planOf(client, namespace, change));
  if (flags.output === "markdown") printText(planAsMarkdown(found));
  else if (flags.output !== undefined) printData(found, flags.output);
  else printPlan(found);
  process.exitCode = exitCodes[found.verdict];
}

/** `namespace` is for the manifests that name none. */
export async function planOf(client: Client, namespace: string, change: Change): Promise<Plan> {
  const { sources, manifests, base, release } = change;
  const ledger = new Ledger(Overlay.over(client, admitObject));
  const { live, gone } = await applyManifests(ledger, { manifests, base: base ?? [], namespace });
  if (base === undefined) {
    const leaving = await compareWithRelease(ledger, { sources, live, namespace, name: release });
    await prune(ledger, leaving, namespace, "by Helm");
  } else {
    await checkHelmOwnership(ledger, { sources, live });
    await prune(ledger, gone, namespace, "as its manifest is gone");
  }
  const planners = await plannersFor(ledger);
  return reportOf(ledger, await followThrough(ledger, planners));
}
