import type { JsonObject } from "../../../formats/json.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";

/** An object of any kind, which templates and patches see as plain JSON. */
export type Unstructured = KubeObject & JsonObject;

export function isSameObject(left: KubeObject, right: KubeObject): boolean {
  return (
    left.metadata.name === right.metadata.name &&
    left.metadata.namespace === right.metadata.namespace &&
    left.kind === right.kind &&
    left.apiVersion === right.apiVersion
  );
}
