import type { Labels } from "../../../formats/selector.ts";
import type { PodTemplate } from "../../../kube/kinds.ts";

/** On a pod template: `strict` or `best-effort` asks the webhook to hold its pods. */
export const gateLabel = "keelson.dev/migration-gate";
export const gateName = "keelson.dev/migration";

/** What the operator offers: nothing, the release of gates written in templates, or the webhook too. */
export type GateMode = "off" | "written" | "webhook";

export function isHeld({ spec }: PodTemplate): boolean {
  return spec.schedulingGates?.some(({ name }) => name === gateName) === true;
}

/** By the label, or with the gate written out. */
export function asksForGate(template: PodTemplate): boolean {
  return template.metadata?.labels?.[gateLabel] !== undefined || isHeld(template);
}

/** The revision that a pod of a workload of this kind belongs to. */
export function revisionOf(workloadKind: string, labels: Labels | undefined): string | undefined {
  return labels?.[workloadKind === "StatefulSet" ? "controller-revision-hash" : "pod-template-hash"];
}
