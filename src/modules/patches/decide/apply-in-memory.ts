/** Applies a patch to an object as the API server would. */

import { isJsonObject, type Json } from "../../../formats/json.ts";
import { PatchError } from "../../../formats/patch/errors.ts";
import { applyJsonPatch, removesOnlyAbsentPaths } from "../../../formats/patch/json-patch.ts";
import { applyMergePatch } from "../../../formats/patch/merge-patch.ts";
import { type KindSchema, schemalessCustomKind } from "../../../formats/patch/schema.ts";
import { applyStrategicPatch } from "../../../formats/patch/strategic/apply.ts";
import { isSecret, withStringDataEncoded } from "../../../kube/objects/secrets.ts";
import { Failure } from "../api/failure.ts";
import { isSameObject, type Unstructured } from "../api/object.ts";
import type { RenderedPatch } from "../api/patch-types.ts";
import { withoutComputedKeys } from "../api/request-failures.ts";
import { isEmpty } from "./content.ts";

export function needsSchema({ type, body }: RenderedPatch): boolean {
  return (type === "strategic" || type === "apply") && isJsonObject(body) && !isEmpty(body);
}

/**
 * Only the server knows who owns each field, so an apply is treated as a strategic merge. Give `schema` if
 * `needsSchema`. With `strict`, a JSON Patch that has nothing left to do fails, as it would at the server.
 */
export function applyInMemory(
  object: Unstructured,
  patch: RenderedPatch,
  schema: KindSchema | undefined,
  strict: boolean,
): Unstructured {
  const { type, body } = patch;
  if (isEmpty(body)) return object;
  checkBodyType(patch);
  let result: Json;
  try {
    if (type === "json") result = applyJsonPatch(object, body, refuseAbsent);
    else if (type === "merge") result = applyMergePatch(object, body);
    else result = applyStrategicPatch(object, body, schema ?? schemalessCustomKind());
  } catch (error) {
    if (!(error instanceof PatchError)) throw error;
    const isSatisfied = error.kind === "test-failed" || (type === "json" && removesOnlyAbsentPaths(object, body));
    if (isSatisfied && !strict) return object;
    throw new Failure("PatchRejected", withoutComputedKeys(error.message, patch), error.message);
  }
  if (!isJsonObject(result) || !isJsonObject(result.metadata))
    throw new Failure("PatchRejected", "the patch leaves no object with metadata");
  return (isSecret(object) ? withStringDataEncoded(result) : result) as Unstructured;
}

/** The server would copy a null, and so delete what is at the path. */
function refuseAbsent(copied: Json, label: string): void {
  if (copied === null) throw new PatchError("absent", `${label}: from does not exist`);
}

export function checkBodyType({ type, body }: RenderedPatch): void {
  if (type === "json" ? Array.isArray(body) : isJsonObject(body)) return;
  const hint = Array.isArray(body) ? "; for a list of operations, the type is application/json-patch+json" : "";
  throw new Failure("RenderFailed", `the template's output must be a ${type === "json" ? "list" : "map"}${hint}`);
}

export function checkIdentity(before: Unstructured, after: Unstructured): void {
  if (!isSameObject(before, after))
    throw new Failure("PatchRejected", "a patch cannot change apiVersion, kind, metadata.name or metadata.namespace");
}
