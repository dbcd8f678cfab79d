/** Handles an update that the server refused because a field is immutable. */

import { describePath } from "../../../formats/field-path.ts";
import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { changesBetween } from "../../../formats/patch/field-changes.ts";
import { summarizeError } from "../../../kube/client/error-summary.ts";
import { type ApiError, hasCode } from "../../../kube/errors.ts";
import { ImmutableFieldError } from "../api/errors.ts";
import type { Ownership } from "../api/ownership.ts";
import { planTarget } from "../decide/plan.ts";
import { isRetained } from "../decide/retention.ts";
import type { TargetConfig } from "../spec/parse.ts";
import { manifestOf } from "./create.ts";
import type { WriteContext } from "./requests.ts";
import { applyPlan } from "./write.ts";

const maxFieldsNamed = 3;

interface RefusedUpdate {
  readonly error: ApiError;
  /** What the object was to become. */
  readonly object: JsonObject;
  readonly ownership: Ownership;
  readonly mayCreate: boolean;
}

/** Deletes the object so that the next reconcile creates it, if the target allows that. Otherwise it throws. */
export async function recreate(
  refused: RefusedUpdate,
  { recreate, retain }: Pick<TargetConfig, "recreate" | "retain">,
  context: WriteContext,
): Promise<void> {
  const { error, object, ownership, mayCreate } = refused;
  const { cluster, resource, rules, ref, live, wanted } = context;
  if (live === undefined || wanted === undefined) throw error;
  // The server validates before it checks the name, so a 409 means that the new object would be valid.
  const isValidAsNew =
    ownership.type === "Updater" &&
    (await cluster.create(resource, manifestOf(wanted, resource, ref), { dryRun: true }).then(
      () => true,
      (failure: unknown) => hasCode(failure, 409),
    ));
  if (!isValidAsNew && !/immutable/i.test(error.message)) throw error;
  const blockers: [boolean, string][] = [
    [!ownership.created, "this controller did not create it, and never recreates such an object"],
    [isRetained(resource, retain), "it is retained, so it is not recreated"],
    [!recreate, "recreate: true on the target deletes and creates it instead"],
    [!isValidAsNew, "it stays, since the server would refuse to create it anew"],
    [!mayCreate, "it is recreated once createWhen holds"],
  ];
  const [, blocker] = blockers.find(([applies]) => applies) ?? [];
  if (blocker !== undefined)
    throw new ImmutableFieldError(`${fieldsAtFault(error, live, object, context)}; ${blocker}`);
  await applyPlan(planTarget({ live, ownership, wanted: undefined }, rules), context);
}

/** The server may name only `spec`, so list the changed fields under the path that it names. */
function fieldsAtFault(error: ApiError, live: JsonObject, next: JsonObject, { rules }: WriteContext): string {
  const blamed = error.causes.flatMap((cause) => (isJsonObject(cause) && cause.field ? [String(cause.field)] : []));
  const changed = changesBetween(live, next, rules.schema)
    .map(({ path }) => describePath(path))
    .filter((path) => blamed.some((field) => path.startsWith(field.replace(/\[.*/, ""))));
  return `immutable: ${changed.slice(0, maxFieldsNamed).join(", ") || summarizeError(error).fields}`;
}
