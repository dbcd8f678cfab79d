/** The scheduling gate that holds new pods until their migration has succeeded, and the labels that control it. */
import type { Labels } from "../../../formats/selector.ts";
import type { PodTemplate } from "../../../kube/objects/kinds.ts";

/** On a pod template: `off` is never held, and `best-effort` is not held while Keelson is down. */
export const gateLabel = "keelson.dev/migration-gate";
export const gateName = "keelson.dev/migration";
/** The reason of a report on pods that may start and are still held. */
export const heldReason = "PodsHeld";
export const gatePath = "/migration-gate";

/**
 * What the operator's gate can do. `off`: it is turned off. `forbidden`: its RBAC rules are missing. `written`: it
 * removes gates that users write in their pod templates. `webhook`: it also adds the gate to new pods.
 */
export type GateMode = "off" | "forbidden" | "written" | "webhook";

export function isHeld({ spec }: PodTemplate): boolean {
  return spec.schedulingGates?.some(({ name }) => name === gateName) === true;
}

export function gateLabelOf({ metadata }: Pick<PodTemplate, "metadata">): string | undefined {
  return metadata?.labels?.[gateLabel];
}

/** The revision that a pod of a workload of this kind belongs to. */
export function revisionOf(workloadKind: string, labels: Labels | undefined): string | undefined {
  return labels?.[workloadKind === "StatefulSet" ? "controller-revision-hash" : "pod-template-hash"];
}

/** The match condition by which a webhook selects the pods that have opted in. */
export const optedInCondition = "keelson.dev/opted-in";

/** The webhook that the operator adds beside those of the chart. */
export const addedHook = "listed.migration-gate.keelson.dev";

/** Why the pods of this template cannot be held, if they cannot. */
export function whyNotHoldable(template: PodTemplate, gate: GateMode | undefined): string | undefined {
  if (gateLabelOf(template) === "off") return `the pod template has the label ${gateLabel}: off`;
  if (gate === undefined || (isHeld(template) && gate !== "off" && gate !== "forbidden")) return undefined;
  if (gate === "off") return "the gate is off in this install of Keelson";
  if (gate === "forbidden") return "Keelson lacks the rights that its gate needs; keelson doctor lists them";
  if (gate === "written") return "Keelson serves no webhook, and the pod template has no scheduling gate";
  return template.spec.nodeName ? "the pod template sets nodeName" : undefined;
}
