/** Whether an object that has no row is retracted, or kept as an orphan. */
import { groupOf, type Kind } from "../../../kube/objects/object.ts";
import type { Ownership } from "../api/ownership.ts";

/** Deleting one of these kinds destroys data that no pipeline can make again. */
const kindsWithData = [
  "/PersistentVolumeClaim",
  "/PersistentVolume",
  "/Namespace",
  "apiextensions.k8s.io/CustomResourceDefinition",
  "redkey.inditex.dev/Redkey",
];

export interface Retention {
  readonly kind: Kind;
  /** `deletionPolicy` is `Delete`. */
  readonly deletes: boolean;
  /** Its controller is in the spec, or has been removed from it, or the whole Operator is being deleted. */
  readonly controller: "present" | "removed" | "deleted";
  /** The current revision of the controller's pipelines. */
  readonly revision: string | undefined;
  readonly retain: boolean | undefined;
  /** Set by `keelson pipeline prune`. */
  readonly prunes?: boolean;
}

export function isRetained(kind: Kind, retain: boolean | undefined): boolean {
  return retain ?? kindsWithData.includes(`${groupOf(kind)}/${kind.kind}`);
}

/** Whether it is a created object that no retraction may delete. */
export function isProtected(ownership: Ownership, { kind, retain }: Retention): boolean {
  // Ignore a stored `retain: false` but honour a stored `true`, so that removing the setting never deletes anything.
  const setting = retain ?? (ownership.retain || undefined);
  return ownership.type === "Updater" && ownership.created && isRetained(kind, setting);
}

export function staysAsOrphan(ownership: Ownership, retention: Retention): boolean {
  const { deletes, controller, revision } = retention;
  if (isProtected(ownership, retention)) return true;
  if (controller === "deleted" || retention.prunes) return false;
  if (ownership.orphaned) return true;
  if (controller === "removed") return !deletes;
  if (ownership.type === "Patcher") return false;
  // A different revision means that an edit took the row away. With no revision the cause is unknown, so keep it.
  return ownership.revision === undefined || (ownership.revision !== revision && !deletes);
}
