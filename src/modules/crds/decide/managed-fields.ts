/** Repairs `managedFields` entries that name a removed version, which make every server-side apply fail. */
import type { JsonObject } from "../../../formats/json.ts";
import { managedFieldsOf, mergeEntriesByManager } from "../../../kube/objects/managed-fields.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { type Crd, resourceOf, storageVersionOf, storedVersionsOf, versionOf } from "../api/crd.ts";

/**
 * Moves stale entries to the storage version; `undefined` if there are none. They are not dropped, because the
 * manager's next apply would then conflict. A path that a webhook renames owns nothing until that apply replaces it.
 */
export function repairedEntries(
  object: KubeObject,
  crd: Crd,
  isStale: (version: string) => boolean,
): JsonObject[] | undefined {
  if (!hasStaleEntry(object, isStale)) return undefined;
  const { apiVersion } = resourceOf(crd, storageVersionOf(crd).name);
  return mergeEntriesByManager(
    managedFieldsOf(object).map((entry) => (isStale(versionIn(entry)) ? { ...entry, apiVersion } : entry)),
  );
}

export function hasStaleEntry(object: KubeObject, isStale: (version: string) => boolean): boolean {
  return managedFieldsOf(object).some((entry) => isStale(versionIn(entry)));
}

/** The versions that `next` no longer has. The server refuses to drop one that may hold objects. */
export function removedVersions(live: Crd, next: Crd): string[] {
  return live.spec.versions.flatMap(({ name }) =>
    versionOf(next, name) || storedVersionsOf(live).includes(name) ? [] : name,
  );
}

function versionIn({ apiVersion }: JsonObject): string {
  return String(apiVersion).replace(/^.*\//, "");
}
