import { currentCondition } from "../../../runtime/status/conditions.ts";
import { awaitingOperator, type Health } from "../../../runtime/status/health.ts";
import { type Reason, reasons } from "../api/failure.ts";
import { type Patch, serviceAccountOf } from "../api/kind.ts";

export function patchHealth(patch: Patch): Health {
  const ready = currentCondition(patch, "Ready");
  if (ready === undefined) return awaitingOperator;
  const { reason, message = "" } = ready;
  if (ready.status === "True") return { state: "Ready", reason, message };
  const known = reasons.find((one) => one === reason);
  return {
    state: known === "Suspended" ? "Suspended" : "Stuck",
    reason,
    message: message.replace(/^\w+: /, (prefix) => (prefix === `${reason}: ` ? "" : prefix)),
    fix: known && fixesFor(patch)[known],
  };
}

function fixesFor(patch: Patch): Record<Reason, string> {
  const account = serviceAccountOf(patch);
  const named = `${patch.metadata.name} -n ${account.namespace}`;
  const diff = `keelson patch diff ${named} --show-secrets`;
  return {
    InvalidSpec: "Correct the field that it names",
    ServiceAccountNotFound: `Create it: kubectl create serviceaccount ${account.name} -n ${account.namespace}`,
    Suspended: "Unset spec.suspend to resume",
    RevertBlocked: "Remove the cause that it names, or set deletionPolicy: Retain to leave the targets as they are",
    KindNotFound: "Install the kind's CRD, or correct apiVersion and kind",
    Forbidden: `Grant what it names. This prints the roles: kubectl get patch ${named} -o yaml | keelson patch rbac -f -`,
    TargetNotFound: "Create the target, or correct its name",
    SourceNotFound: "Create the source, or correct its name",
    RenderFailed: `Correct the template. This shows the values too: ${diff}`,
    PatchRejected: `This shows the server's whole answer: ${diff}`,
    NotIdempotent: "Make the template print nothing once its work is done",
    Contested: "Stop the other writer, or have it ignore the field",
    ApiUnavailable: "See to the API server, or to the extension that serves the kind",
  };
}
