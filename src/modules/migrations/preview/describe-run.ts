/** The lines that a plan gives about a migration that would run. */
import { durationText } from "../../../formats/time.ts";
import type { Finding } from "../../../runtime/plan/ledger.ts";
import { type GateMode, whyNotHoldable } from "../api/gate.ts";
import { historyIn } from "../history/inheritance.ts";
import type { Run, ValidPlan } from "../job/plan.ts";
import { redact } from "../job/redact.ts";
import type { Observed } from "../observe/observe.ts";

const recentRuns = 3;

/** `waiters` are the other workloads whose new pods wait for it. */
export function describeRun(
  observed: Observed,
  plan: ValidPlan,
  waiters: readonly string[],
  gate: GateMode | undefined,
): string[] {
  const unheld = whyNotHoldable(observed.workload.spec.template, gate);
  const held = [...(unheld === undefined ? ["its own new pods"] : []), ...waiters];
  const durations = historyIn(observed.state)
    .filter(({ outcome, after, start }) => outcome === "Succeeded" && after === undefined && start !== undefined)
    .slice(-recentRuns)
    .map(
      ({ version, start = "", end }) => `${durationText((Date.parse(end) - Date.parse(start)) / 1000)} (${version})`,
    );
  return [
    `Image: ${plan.job.spec.template.spec.containers[0]?.image}`,
    `Command: ${commandOf(plan)}`,
    ...(plan.afterRun ? [`Once the old pods are gone: ${commandOf(plan.afterRun)}`] : []),
    ...(held.length > 0 ? [`Held until it succeeds: ${held.join(", ")}`] : []),
    ...(unheld === undefined ? [] : [`Its new pods are not held: ${unheld}`]),
    durations.length > 0 ? `The last ones took: ${durations.reverse().join(", ")}` : "No earlier run is recorded",
  ];
}

/** A command is set by a container's `command` and `args`, or by annotations whose names end in those words. */
export function quotesOf(plan: ValidPlan): Finding["quotes"] {
  return { fields: ["command", "args"], texts: [plan, plan.afterRun ?? []].flat().map(commandOf) };
}

export function commandOf({ job }: Run): string {
  const { command = [], args = [] } = job.spec.template.spec.containers[0] ?? {};
  const words = [...command, ...args].map((word) => (/\s/.test(word) ? `'${word}'` : word));
  return redact([...(command.length > 0 ? [] : ["(the image's entrypoint)"]), ...words].join(" "));
}
