import type { Resource } from "../../../kube/objects/object.ts";
import type { PatchObject } from "./schema.ts";

export type Patch = PatchObject;
export const Patch: Resource<Patch> = {
  apiVersion: "redhatcop.redhat.io/v1alpha1",
  kind: "Patch",
  plural: "patches",
  namespaced: true,
};

/** The field manager of every write except a server-side apply, which has one for each entry. */
export const fieldManager = "keelson-patch";

/** Holds the patch that the inject webhook applies to the annotated object. */
export const patchAnnotation = "redhat-cop.redhat.io/patch";

export const revertFinalizer = "keelson.dev/revert";
/** Added by patch-operator's webhook. We only ever remove it. */
export const upstreamFinalizer = "patch-controller";

export function serviceAccountOf({ metadata, spec }: Patch): { namespace: string; name: string } {
  return { namespace: metadata.namespace ?? "default", name: spec?.serviceAccountRef?.name || "default" };
}

export function hasRevertPolicy({ spec }: Patch): boolean {
  return spec?.deletionPolicy === "Revert";
}
