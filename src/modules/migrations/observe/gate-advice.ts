import { type GateMode, gateLabel, gateLabelOf, isHeld, whyNotHoldable } from "../api/gate.ts";
import { isDeployment, type Workload } from "../api/workload.ts";

/** Warnings about settings with which new pods are not held, or old pods go while they are. */
export function gateAdvice(workload: Workload, offered: GateMode | undefined): string[] {
  const { template } = workload.spec;
  const label = gateLabelOf(template);
  if (offered === undefined || label === "off") return [];
  const cause = whyNotHoldable(template, offered);
  if (cause !== undefined) {
    const isChosen = label === undefined && !isHeld(template) && (offered === "off" || offered === "written");
    return isChosen ? [] : [`new pods are not held for the migration: ${cause}`];
  }
  if (label !== undefined && !["strict", "best-effort"].includes(label))
    return [`label ${gateLabel} is neither strict, best-effort nor off, so it is taken as strict`];
  if (!isDeployment(workload))
    return [
      "a StatefulSet takes one replica down before its replacement is held, so it runs one short during a migration",
    ];

  const { replicas = 1, strategy } = workload.spec;
  if (strategy?.type === "Recreate")
    return ["with the Recreate strategy, nothing serves until the migration has succeeded"];
  // With no surge, Kubernetes forbids maxUnavailable: 0 and removes at least one old pod.
  if (Number.parseInt(String(strategy?.rollingUpdate?.maxSurge), 10) === 0)
    return [
      "old pods are removed while new ones are held; in strategy.rollingUpdate, raise maxSurge and set maxUnavailable to 0",
    ];
  const limit = strategy?.rollingUpdate?.maxUnavailable ?? "25%";
  const unavailable = typeof limit === "number" ? limit : Math.floor((Number.parseInt(limit, 10) * replicas) / 100);
  return unavailable > 0
    ? ["old pods are removed while new ones are held; set strategy.rollingUpdate.maxUnavailable to 0"]
    : [];
}
