import type { Labels } from "../../../formats/selector.ts";
import type { ConfigMap } from "../../../kube/objects/kinds.ts";
import { controllerOf, type KubeObject } from "../../../kube/objects/object.ts";
import { component, generic, managedBy, openfga, profileKey } from "./profile.ts";
import { refTextOf } from "./workload.ts";

/**
 * The workload's UID, where an owner reference cannot be used. A Job has none, or the garbage collector could stop it
 * in the middle of a migration. A ConfigMap has none if it must outlive its workload, or if Keelson may not change its
 * owner.
 */
export const ownerUidKey = "keelson.dev/owner-uid";
/** On a Job, its workload as `deployment/NAME`. */
export const ownerKey = "keelson.dev/owner";

export function ownerAnnotations(workload: KubeObject): Labels {
  const { uid } = workload.metadata;
  return { [ownerKey]: refTextOf(workload), ...(uid && { [ownerUidKey]: uid }) };
}

/**
 * Who owns an object that has the name of one of the workload's children. An `earlier` object belongs to a deleted
 * workload of the same kind and name. It may be replaced, but says nothing about the present workload's database.
 */
export function ownershipOf(object: KubeObject, workload: KubeObject): "ours" | "earlier" | "foreign" {
  const owner = controllerOf(object);
  if (owner?.uid === workload.metadata.uid) return "ours";
  const { [ownerKey]: named = refTextOf(workload), [ownerUidKey]: uid } = object.metadata.annotations ?? {};
  if (named !== refTextOf(workload)) return "foreign";
  // Deleting with `--cascade=orphan`, and some restores from backup, leave the labels and take the owner away.
  const wasOurs = owner === undefined || (owner.kind === workload.kind && owner.name === workload.metadata.name);
  if (!wasOurs || !wasCreatedByKeelson(object)) return "foreign";
  return uid === workload.metadata.uid ? "ours" : "earlier";
}

/** One label or annotation is enough, since a webhook may have rewritten the others. */
function wasCreatedByKeelson(object: KubeObject): boolean {
  const { labels = {}, annotations = {} } = object.metadata;
  if (profileKey in labels || ownerKey in annotations) return true;
  const { formatVersion, migratedAt } = (object as ConfigMap).data ?? {};
  const hasOlderMark = [generic, openfga].some(
    (profile) => labels[managedBy] === profile.labels[managedBy] || `${profile.prefix}/desired-version` in annotations,
  );
  return labels[component] === "migration" && (hasOlderMark || (formatVersion ?? migratedAt) !== undefined);
}
