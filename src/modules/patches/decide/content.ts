/** Compares objects by the fields that a patch can change. */
import { type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import type { Unstructured } from "../api/object.ts";

/** `object` without the metadata that the server maintains, and without the empty collections that it omits. */
export function contentOf(object: Unstructured): JsonObject {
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

export function sameContent(left: Unstructured, right: Unstructured): boolean {
  return left === right || sameJson(contentOf(left), contentOf(right));
}

export function isEmpty(body: Json): boolean {
  return body === null || (typeof body === "object" && Object.keys(body).length === 0);
}
