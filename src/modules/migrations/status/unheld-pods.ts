/** Reports new pods that start without waiting for the migration, and why. */
import type { Pod, PodTemplate } from "../../../kube/objects/kinds.ts";
import { type GateMode, heldReason, isHeld, whyNotHoldable } from "../api/gate.ts";
import { isSameImage } from "../api/images.ts";
import type { Report } from "../api/report.ts";
import { contentOf } from "../api/stored.ts";
import { keelsonAnnotationsOf } from "../api/workload.ts";
import type { ValidPlan } from "../job/plan.ts";
import { isTerminal } from "../job/progress.ts";
import type { Observed } from "../observe/observe.ts";

export function whyUnheld(observed: Observed, gate: GateMode | undefined): string | undefined {
  const { workload, plan, appPods = [] } = observed;
  const { template } = workload.spec;
  const always = whyNotHoldable(template, gate);
  if (always !== undefined || plan.is !== "valid") return always;
  const early = appPods.filter((pod) => !isHeld(pod) && !isTerminal(pod) && isOfRelease(pod, template, plan));
  if (early.length === 0) return undefined;
  const last = contentOf(observed.state)?.history.findLast(({ outcome }) => outcome === "Released");
  if (last?.id === plan.identity.id) return "its revision was released by hand";
  const [first] = early.map(({ metadata }) => metadata.name).sort();
  const pods = early.length === 1 ? `pod ${first} was` : `pod ${first} and ${early.length - 1} more were`;
  return `${pods} created before the webhook existed, or while it did not cover them`;
}

function isOfRelease({ metadata, spec }: Pod, template: PodTemplate, plan: ValidPlan): boolean {
  const image = spec.containers.find(({ name }) => name === plan.container)?.image ?? "";
  const asked = Object.entries(keelsonAnnotationsOf(template));
  return (
    metadata.deletionTimestamp === undefined &&
    isSameImage(image, plan.image) &&
    asked.every(([key, value]) => metadata.annotations?.[key] === value)
  );
}

/** Adds the cause to a report during which new pods should be held. */
export function withUnheld(report: Report, unheld: string | undefined): Report {
  if (unheld === undefined || report.phase === "Succeeded" || report.reason === heldReason) return report;
  return { ...report, message: `${report.message}. New pods are not held: ${unheld}` };
}
