/** A value from a Secret goes to another namespace only where the entry says so. */
import { isSecret } from "../../../kube/objects/secrets.ts";
import { Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import type { TargetSelector } from "../api/target.ts";

/** Whether `source` is a Secret whose values the entry does not allow to reach `target`. */
export function isOutOfScope(source: Unstructured, target: Unstructured, targets: TargetSelector): boolean {
  if (!isSecret(source) || targets.everyNamespace) return false;
  const { namespace, name } = target.metadata;
  if (namespace !== undefined) return targets.namespace === undefined && source.metadata.namespace !== namespace;
  // A cluster-scoped target has no namespace, so the entry must name the target itself.
  const isItsNamespace =
    target.apiVersion === "v1" && target.kind === "Namespace" && source.metadata.namespace === name;
  return targets.name === undefined && !isItsNamespace;
}

export function outOfScopeFailure({ metadata }: Unstructured): Failure {
  const field = metadata.namespace === undefined ? "name" : "namespace";
  return new Failure(
    "InvalidSpec",
    `the entry reads a Secret of another namespace, and targetObjectRef has no ${field}; set the ${field}, or namespace: "*" to send it to every target`,
  );
}
