import { currentCondition } from "../../../runtime/status/conditions.ts";
import { awaitingOperator, type Health } from "../../../runtime/status/health.ts";
import type { Operator } from "../api/kind.ts";

/** The two failure reasons cover many causes, so the fix is chosen by the message. */
const fixes: readonly (readonly [RegExp, string])[] = [
  [/: access denied: /, "Grant that rule to the account"],
  [/ quota: | denied (?:the )?request|failed calling webhook|etcdserver: /, "Remove the cause that the server names"],
  [/: AlreadyExists: /, "Give the row another name, use type: Patcher, or set takeOver: true on the target"],
  [/: there is no ServiceAccount /, "Create the account, or correct spec.serviceAccountRef"],
];

export function operatorHealth(operator: Operator): Health {
  const ready = currentCondition(operator, "Ready");
  if (ready === undefined) return awaitingOperator;
  const { reason, message = "" } = ready;
  if (ready.status === "True") return { state: "Ready", reason, message };
  if (operator.spec.suspend)
    return { state: "Suspended", reason: "Suspended", message, fix: "Unset spec.suspend to resume" };
  // Any other reason comes from the runtime, when a reconcile of the Operator itself has failed.
  if (reason !== "NotReady" && reason !== "ReconciliationFailed") return { state: "Stuck", reason, message };
  // A controller that is only syncing has no errors.
  if (operator.status?.lastErrors === undefined) return { state: "Progressing", reason: "Syncing", message };
  const whole = `kubectl get operators.dcontroller.io ${operator.metadata.name} -o yaml`;
  const otherwise =
    reason === "NotReady"
      ? `Correct the controller, or supply what it lacks. To check the spec: ${whole} | keelson pipeline explain -f -`
      : `Correct the objects that fail, or make the pipeline allow for them. All errors: ${whole}`;
  return { state: "Stuck", reason, message, fix: fixes.find(([cause]) => cause.test(message))?.[1] ?? otherwise };
}
