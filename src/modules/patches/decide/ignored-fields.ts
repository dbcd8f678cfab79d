/** Finds a field of a patch that the server accepted without an error, and yet did not store. */

import { describePath, type Path, valueAt } from "../../../formats/field-path.ts";
import { isJsonObject, type JsonObject, stringifyJson } from "../../../formats/json.ts";
import { isSecret, withStringDataEncoded } from "../../../kube/objects/secrets.ts";
import { firstMissingField } from "../../../runtime/target-writes/missing-fields.ts";
import { Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import type { RenderedPatch } from "../api/patch-types.ts";

/**
 * For a patch that left `stored` as it was. `predicted` is absent for an apply, which the server predicts. A value that
 * the server or a webhook has rewritten is in sync, except in `status`. A value that is missing is not.
 */
export function ignoredFieldFailure(
  stored: Unstructured,
  patch: RenderedPatch,
  predicted: Unstructured | undefined,
): Failure | undefined {
  const body = isJsonObject(patch.body) ? patch.body : ({} as JsonObject);
  const wanted = predicted ?? (isSecret(stored) ? withStringDataEncoded(body) : body);
  const inStatus =
    firstMissingField(wanted.status ?? undefined, stored.status, ["status"], "items") ??
    (predicted && firstMissingField(stored.status, predicted.status, ["status"], "items"));
  if (inStatus !== undefined)
    return rejected(inStatus, patch, "is not stored: a patch cannot write this kind's status; take it out");
  const dropped = firstMissingField(wanted, stored, [], "values");
  if (dropped !== undefined)
    return rejected(dropped, patch, "is not stored: the server or a webhook drops it; take it out");
  const kept = predicted && restoredField(stored, patch, predicted);
  return kept && rejected(kept, patch, "is not removed: the server or a webhook puts it back; leave it in");
}

/** A finalizer, label or annotation that is still there. The last two count only if the patch removes them by name. */
function restoredField(stored: Unstructured, { body }: RenderedPatch, predicted: Unstructured): Path | undefined {
  const text = stringifyJson(body);
  const isNamed = (key: string): boolean =>
    text.includes(`"${key}":null`) || text.includes(`/${key.replaceAll("/", "~1")}"`);
  const keys = (["labels", "annotations"] as const).flatMap((map) =>
    Object.keys(stored.metadata[map] ?? {})
      .filter(isNamed)
      .map((key): Path => ["metadata", map, key]),
  );
  const finalizers = (stored.metadata.finalizers ?? []).map((value): Path => ["metadata", "finalizers", { value }]);
  return [...keys, ...finalizers].find((path) => valueAt(predicted, path) === undefined);
}

function rejected(path: Path, { template }: RenderedPatch, why: string): Failure {
  const masked = describePath(path, (key) => key === path[0] || template.includes(key));
  return new Failure("PatchRejected", `${masked} ${why}`, `${describePath(path)} ${why}`);
}
