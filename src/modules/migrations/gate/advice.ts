import { isDeployment, type Workload } from "../workload.ts";
import { asksForGate, type GateMode, gateLabel, isHeld } from "./marks.ts";

/** Where holding new pods will not do what it is meant to. */
export function gateAdvice(workload: Workload, offered: GateMode | undefined): string[] {
  const { template } = workload.spec;
  if (!asksForGate(template)) return [];
  if (offered === "off")
    return ["the pod template asks for the gate, which is off; set Keelson's migrations.gate.enabled"];
  if (offered === "written" && !isHeld(template))
    return [
      `Keelson serves no webhook, so label ${gateLabel} holds nothing; write the scheduling gate in the template`,
    ];
  const mode = template.metadata?.labels?.[gateLabel] ?? "strict";
  if (mode !== "strict" && mode !== "best-effort")
    return [`label ${gateLabel} holds no pod unless it is strict or best-effort`];
  if (template.spec.nodeName) return ["a pod with nodeName cannot be held, so these start before the migration"];
  if (!isDeployment(workload))
    return [
      "a StatefulSet takes one replica down before its replacement is held, so it runs one short during a migration",
    ];

  const { replicas = 1, strategy } = workload.spec;
  if (strategy?.type === "Recreate")
    return ["with the Recreate strategy, nothing serves until the migration has succeeded"];
  // Kubernetes refuses maxUnavailable: 0 beside this, and takes one pod down where a percentage rounds to none.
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
