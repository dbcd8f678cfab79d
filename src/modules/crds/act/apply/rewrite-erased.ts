/** After a rollback, writes back the values that clients erased while the new schema was served. */

import { valueAt } from "../../../../formats/field-path.ts";
import { escapeKey } from "../../../../formats/patch/json-patch-operations.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { retryingConflicts } from "../../../../kube/client/conflicts.ts";
import { type KubeObject, keyOf } from "../../../../kube/objects/object.ts";
import { asJson, type LiveCrd, resourceOf, schemaOf, servedVersionsOf, type Version } from "../../api/crd.ts";
import { describeRequestError } from "../../api/errors.ts";
import type { Report } from "../../api/finding.ts";
import { pathText, type ValuePath } from "../../api/path.ts";
import { affectedConcurrentWrites } from "../../check/concurrent-writes.ts";
import type { ObjectWatch } from "../../observe/object-watch.ts";
import { addMissingFields } from "../../schema/missing-fields.ts";

/** Resolves to the failures. Only the values that `late` reports are written, and only where they are absent. */
export async function rewriteErasedValues(
  client: Client,
  crd: LiveCrd,
  watch: ObjectWatch,
  late: Report,
): Promise<string[]> {
  const pruned = late.findings.flatMap(({ objects = [] }) => objects).filter(({ effect }) => effect === "pruned");
  // An item may have moved within its list.
  const fieldOf = (key: string, path: string): string => `${key} ${path.replace(/\[\d+\]/g, "[]")}`;
  const fields = new Set(pruned.map((one) => fieldOf(keyOf(one), one.path)));
  const failures: string[] = [];
  for (const version of servedVersionsOf(crd)) {
    for (const state of affectedConcurrentWrites(watch, version, late)) {
      const key = keyOf(state.metadata);
      await restoreFields(client, crd, version, state, (path) => fields.has(fieldOf(key, pathText(path)))).catch(
        (error: unknown) => failures.push(`${key}: ${describeRequestError(error)}`),
      );
    }
  }
  return failures;
}

function restoreFields(
  client: Client,
  crd: LiveCrd,
  version: Version,
  state: KubeObject,
  isErased: (path: ValuePath) => boolean,
): Promise<void> {
  const resource = resourceOf(crd, version.name);
  return retryingConflicts(10, async () => {
    const now = await client.get(resource, state.metadata);
    if (now?.metadata.uid !== state.metadata.uid) return;
    const { value, added } = addMissingFields(asJson(now), asJson(state), schemaOf(version));
    let { resourceVersion } = now.metadata;
    for (const subresource of [undefined, "status"]) {
      const isHere = ([top]: ValuePath): boolean =>
        Boolean(subresource) === Boolean(top === "status" && version.subresources?.status);
      const additions = added
        .filter((path) => isErased(path) && isHere(path))
        .map((path) => ({
          op: "add",
          path: path.map((step) => `/${escapeKey(String(step))}`).join(""),
          value: valueAt(value, path),
        }));
      if (additions.length === 0) continue;
      const patch = [{ op: "replace", path: "/metadata/resourceVersion", value: resourceVersion }, ...additions];
      ({ resourceVersion } = (await client.patch(resource, now.metadata, "json", patch, { subresource })).metadata);
    }
  });
}
