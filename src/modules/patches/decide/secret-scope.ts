/** A value from a Secret goes to another namespace only where the entry says so. */
import { isSecret } from "../../../kube/objects/secrets.ts";
import { Failure } from "../api/failure.ts";
import type { Targets } from "../api/target.ts";
import type { Subject } from "../observe/object-reader.ts";

/** Whether `source` is a Secret whose values `targets` does not send to `target`. */
export function isOutOfScope(source: Subject, target: Subject, targets: Targets): boolean {
  if (!isSecret(source) || targets.everyNamespace) return false;
  const { namespace, name } = target.metadata;
  if (namespace !== undefined) return targets.namespace === undefined && source.metadata.namespace !== namespace;
  // A cluster-scoped target has no namespace to name, so its own name counts.
  const isItsNamespace =
    target.apiVersion === "v1" && target.kind === "Namespace" && source.metadata.namespace === name;
  return targets.name === undefined && !isItsNamespace;
}

export function outOfScope({ metadata }: Subject): Failure {
  const field = metadata.namespace === undefined ? "name" : "namespace";
  return new Failure(
    "InvalidSpec",
    `the entry reads a Secret of another namespace, and targetObjectRef has no ${field}; set the ${field}, or namespace: "*" to send it to every target`,
  );
}
