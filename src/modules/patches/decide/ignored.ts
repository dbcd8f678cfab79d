/** Finds what the server takes without an error, and yet does not store. */
import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { isSecret, withStringDataEncoded } from "../../../kube/secrets.ts";
import { describePath, type Path, valueAt } from "../../../runtime/targets/paths.ts";
import { firstPath, unmetPart } from "../../../runtime/targets/unmet.ts";
import { Failure } from "../failure.ts";
import type { Subject } from "../observe/object-reader.ts";
import type { Draft } from "./predict.ts";

/** The server has no defaults for these, so what a patch takes out of them and is still there has been put back. */
const withoutDefaults: readonly Path[] = [
  ["metadata", "labels"],
  ["metadata", "annotations"],
  ["metadata", "finalizers"],
];

/** For a patch that left `stored` as it was. `predicted` is absent for an apply, which the server predicts. */
export function ignoredPart(stored: Subject, draft: Draft, predicted: Subject | undefined): Failure | undefined {
  const body = isJsonObject(draft.body) ? draft.body : ({} as JsonObject);
  const wanted = predicted ?? (isSecret(stored) ? withStringDataEncoded(body) : body);
  const lingering = (path: Path): Path | undefined =>
    predicted && unmetPart(valueAt(stored, path), valueAt(predicted, path), path);
  const inStatus = unmetPart(wanted.status, stored.status, ["status"]) ?? lingering(["status"]);
  if (inStatus !== undefined)
    return rejected(inStatus, draft, "is not stored: a patch cannot write this kind's status; take it out");
  const unmet = unmetPart(wanted, stored, []);
  if (unmet === undefined) {
    const kept = firstPath(withoutDefaults, lingering);
    return kept && rejected(kept, draft, "is not removed: the server or a webhook puts it back; leave it in");
  }
  const why =
    valueAt(stored, unmet) === undefined
      ? "is not stored: the server or a webhook drops it; take it out"
      : "is stored with another value: the server or a webhook rewrites it; ask for that value, or exempt the target";
  return rejected(unmet, draft, why);
}

function rejected(path: Path, { template }: Draft, why: string): Failure {
  const masked = describePath(path, (key) => key === path[0] || template.includes(key));
  return new Failure("PatchRejected", `${masked} ${why}`, `${describePath(path)} ${why}`);
}
