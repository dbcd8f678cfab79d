/** Finds what the server takes without an error, and yet does not store. */

import { describePath, type Path, valueAt } from "../../../formats/field-path.ts";
import { isJsonObject, type JsonObject, stringifyJson } from "../../../formats/json.ts";
import { isSecret, withStringDataEncoded } from "../../../kube/objects/secrets.ts";
import { firstMissingField } from "../../../runtime/targets/missing-fields.ts";
import { Failure } from "../api/failure.ts";
import type { Subject } from "../observe/object-reader.ts";
import type { Draft } from "./apply-in-memory.ts";

/**
 * For a patch that left `stored` as it was. `predicted` is absent for an apply, which the server predicts. A value that
 * the server or a webhook has rewritten is in sync, except in `status`; one that is gone is not.
 */
export function ignoredPart(stored: Subject, draft: Draft, predicted: Subject | undefined): Failure | undefined {
  const body = isJsonObject(draft.body) ? draft.body : ({} as JsonObject);
  const wanted = predicted ?? (isSecret(stored) ? withStringDataEncoded(body) : body);
  const inStatus =
    firstMissingField(wanted.status ?? undefined, stored.status, ["status"], "items") ??
    (predicted && firstMissingField(stored.status, predicted.status, ["status"], "items"));
  if (inStatus !== undefined)
    return rejected(inStatus, draft, "is not stored: a patch cannot write this kind's status; take it out");
  const dropped = firstMissingField(wanted, stored, [], "values");
  if (dropped !== undefined)
    return rejected(dropped, draft, "is not stored: the server or a webhook drops it; take it out");
  const kept = predicted && putBack(stored, draft, predicted);
  return kept && rejected(kept, draft, "is not removed: the server or a webhook puts it back; leave it in");
}

/** A patch that replaces all labels or annotations is not aimed at those that the server or a webhook always sets. */
function putBack(stored: Subject, { body }: Draft, predicted: Subject): Path | undefined {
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

function rejected(path: Path, { template }: Draft, why: string): Failure {
  const masked = describePath(path, (key) => key === path[0] || template.includes(key));
  return new Failure("PatchRejected", `${masked} ${why}`, `${describePath(path)} ${why}`);
}
