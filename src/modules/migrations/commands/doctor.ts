/** What `keelson doctor` needs in order to check the gate. */
import type { Labels } from "../../../formats/selector.ts";
import type { RbacRule } from "../../../kube/rbac/access-review.ts";
import { waitForKey } from "../api/annotations/wait-for.ts";
import { addedHook, optedInCondition } from "../api/gate.ts";
import { passListRules } from "../api/rbac.ts";

interface GateWebhook {
  readonly name: string;
  readonly matchConditions?: readonly { readonly name: string }[];
}

/** The webhook that the operator adds is a copy of another, for pods that no probe can imitate. */
export function canProbeGate({ name }: GateWebhook): boolean {
  return name !== addedHook;
}

/** A probe opts in only for the webhook that selects by annotation, which would otherwise answer for the others. */
export function gateProbeAnnotations({ matchConditions = [] }: GateWebhook): Labels {
  const selectsByAnnotation = matchConditions.some(({ name }) => name === optedInCondition);
  return selectsByAnnotation ? { [waitForKey]: "deployment/keelson-probe" } : {};
}

/** The cluster-wide RBAC rules that the gate needs for this `--migration-gate-configuration`. */
export function gateClusterRules(configuration: string | undefined): readonly RbacRule[] {
  return configuration === undefined ? [] : passListRules(configuration);
}
