import type { Resource } from "../../../kube/objects/object.ts";
import type { PatchObject } from "./schema.ts";

export type Patch = PatchObject;
export const Patch: Resource<Patch> = {
  apiVersion: "redhatcop.redhat.io/v1alpha1",
  kind: "Patch",
  plural: "patches",
  namespaced: true,
};

export const patchTypes = {
  "application/json-patch+json": "json",
  "application/merge-patch+json": "merge",
  "application/strategic-merge-patch+json": "strategic",
  "application/apply-patch+yaml": "apply",
} as const;
export type PatchType = (typeof patchTypes)[keyof typeof patchTypes];

export const revertFinalizer = "keelson.dev/revert";
/** Added by patch-operator's webhook. We only ever remove it. */
export const upstreamFinalizer = "patch-controller";

export function accountOf({ metadata, spec }: Patch): { namespace: string; name: string } {
  return { namespace: metadata.namespace ?? "default", name: spec?.serviceAccountRef?.name || "default" };
}
