import { matchesSelector } from "../../formats/selector.ts";
import { controllerOf, type KubeObject } from "../../kube/objects.ts";
import { madeByUs } from "./profile.ts";

/** Stands in for the owner reference on a ConfigMap that was taken over where that reference may not be changed. */
export const adoptedByKey = "keelson.dev/owner-uid";

/**
 * Whose a same-name object is. `earlier` was made for a workload of this kind and name that has since been deleted:
 * it may be replaced, but says nothing about the present one's database.
 */
export function ownershipOf(object: KubeObject, workload: KubeObject): "ours" | "earlier" | "foreign" {
  const owner = controllerOf(object);
  if (owner?.uid === workload.metadata.uid) return "ours";
  // Deleting with `--cascade=orphan`, and some restores from backup, leave the labels and take the owner away.
  const wasOurs = owner === undefined || (owner.kind === workload.kind && owner.name === workload.metadata.name);
  if (!wasOurs || !matchesSelector(madeByUs, object.metadata.labels)) return "foreign";
  return object.metadata.annotations?.[adoptedByKey] === workload.metadata.uid ? "ours" : "earlier";
}
