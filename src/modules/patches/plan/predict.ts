/** Computations on an object that need its kind's schema. Each reads the schema, and then calls pure code. */
import type { Path } from "../../../formats/field-path.ts";
import { type Change, changesBetween } from "../../../formats/patch/field-changes.ts";
import { newUnknownFields } from "../../../formats/patch/field-names.ts";
import type { MergeSchema } from "../../../formats/patch/schema.ts";
import { asFailure, Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import type { RenderedPatch } from "../api/patch-types.ts";
import { unknownFieldsFailure } from "../api/request-failures.ts";
import { applyInMemory, needsSchema } from "../decide/apply-in-memory.ts";
import { contentOf } from "../decide/content.ts";
import type { ObjectReader } from "../observe/object-reader.ts";

export async function predict(
  object: Unstructured,
  patch: RenderedPatch,
  reader: ObjectReader,
  strict = false,
): Promise<Unstructured> {
  return applyInMemory(object, patch, needsSchema(patch) ? await reader.schema(object) : undefined, strict);
}

/** Refuses unknown fields as the server would, for a patch that is not sent to one. Without a schema, all pass. */
export async function checkFieldNames(
  before: Unstructured,
  after: Unstructured,
  patch: RenderedPatch,
  reader: ObjectReader,
): Promise<void> {
  if (before === after) return;
  const schema = await reader.schema(before).catch(asFailure);
  const names = schema instanceof Failure ? undefined : schema.fieldNames;
  const unknown = names === undefined ? [] : newUnknownFields(before, after, names);
  if (unknown.length > 0) throw unknownFieldsFailure(unknown, before, patch);
}

export async function changesOf(
  before: Unstructured,
  after: Unstructured,
  reader: ObjectReader,
  isOwnItem?: (path: Path) => boolean,
): Promise<Change[]> {
  return changesBetween(contentOf(before), contentOf(after), await mergeSchemaOf(before, reader), isOwnItem);
}

/** `undefined` if no schema is published. Every list then counts as one field. */
export async function mergeSchemaOf(object: Unstructured, reader: ObjectReader): Promise<MergeSchema | undefined> {
  const schema = await reader.schema(object).catch((error: unknown) => {
    if (error instanceof Failure && error.reason === "KindNotFound") return undefined;
    throw error;
  });
  return schema?.root;
}
