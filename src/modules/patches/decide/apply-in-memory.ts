/** What a patch would make of an object, worked out here. */

import { isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { PatchError } from "../../../formats/patch/errors.ts";
import { newUnknownFields } from "../../../formats/patch/field-names.ts";
import { applyJsonPatch, removesOnlyAbsentPaths } from "../../../formats/patch/json-patch.ts";
import { applyMergePatch } from "../../../formats/patch/merge-patch.ts";
import { applyStrategicPatch } from "../../../formats/patch/strategic/apply.ts";
import { isSecret, withStringDataEncoded } from "../../../kube/objects/secrets.ts";
import { asResult, Failure } from "../api/failure.ts";
import type { PatchType } from "../api/kind.ts";
import { unknownFields, withoutComputedKeys } from "../api/request-failures.ts";
import { isSameObject, type Subject, type World } from "../observe/object-reader.ts";

export interface Draft {
  readonly type: PatchType;
  readonly body: Json;
  /** The text of the template that gave the body. Whatever stands in it is no secret. */
  readonly template: string;
}

export function isEmpty(body: Json): boolean {
  return body === null || (typeof body === "object" && Object.keys(body).length === 0);
}

/**
 * Only a server knows who owns which field, so an apply is taken here for a strategic merge. With `strict`, a JSON Patch
 * that has nothing left to do fails, as it would at the server.
 */
export async function predict(object: Subject, draft: Draft, world: World, strict = false): Promise<Subject> {
  const { type, body } = draft;
  if (isEmpty(body)) return object;
  checkForm(draft);
  let result: Json;
  try {
    if (type === "json") result = applyJsonPatch(object, body, refuseAbsent);
    else if (type === "merge") result = applyMergePatch(object, body);
    else result = applyStrategicPatch(object, body, await world.schema(object));
  } catch (error) {
    if (!(error instanceof PatchError)) throw error;
    const isSatisfied = error.kind === "test-failed" || (type === "json" && removesOnlyAbsentPaths(object, body));
    if (isSatisfied && !strict) return object;
    throw new Failure("PatchRejected", withoutComputedKeys(error.message, draft), error.message);
  }
  if (!isJsonObject(result) || !isJsonObject(result.metadata))
    throw new Failure("PatchRejected", "the patch leaves no object with metadata");
  return (isSecret(object) ? withStringDataEncoded(result) : result) as Subject;
}

/** The server would copy a null, and so delete what is at the path. */
function refuseAbsent(copied: Json, label: string): void {
  if (copied === null) throw new PatchError("absent", `${label}: from does not exist`);
}

export function checkForm({ type, body }: Draft): void {
  if (type === "json" ? Array.isArray(body) : isJsonObject(body)) return;
  const hint = Array.isArray(body) ? "; for a list of operations, the type is application/json-patch+json" : "";
  throw new Failure("RenderFailed", `the template's output must be a ${type === "json" ? "list" : "map"}${hint}`);
}

/** For a patch that is not sent to a server, which would refuse such a field. With no schema, nothing can be said. */
export async function checkFieldNames(before: Subject, after: Subject, draft: Draft, world: World): Promise<void> {
  if (before === after) return;
  const schema = await world.schema(before).catch(asResult);
  const names = schema instanceof Failure ? undefined : schema.fieldNames;
  const unknown = names === undefined ? [] : newUnknownFields(before, after, names);
  if (unknown.length > 0) throw unknownFields(unknown, before, draft);
}

export function checkIdentity(before: Subject, after: Subject): void {
  if (!isSameObject(before, after))
    throw new Failure("PatchRejected", "a patch cannot change apiVersion, kind, metadata.name or metadata.namespace");
}

/** What a patch can change: not the server's own bookkeeping, and not the empty collections that it leaves out. */
export function contentOf(object: Subject): JsonObject {
  const { resourceVersion: _, generation: __, managedFields: ___, ...metadata } = object.metadata;
  const holdsData = object.apiVersion === "v1" && (object.kind === "Secret" || object.kind === "ConfigMap");
  return {
    ...(holdsData ? withoutEmpty(object) : object),
    metadata: withoutEmpty(metadata as unknown as JsonObject),
  };
}

function withoutEmpty(object: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => !isEmpty(value ?? null)));
}

export function sameContent(left: Subject, right: Subject): boolean {
  return left === right || sameJson(contentOf(left), contentOf(right));
}
