/** Adds and removes the ownership label and annotation in an object's metadata. */

import { isJsonObject, type JsonObject } from "../../../../formats/json.ts";
import type { KubeObject } from "../../../../kube/objects/object.ts";
import { ownerKeyPrefix } from "../../api/ownership-annotation.ts";
import { Edit } from "./edit.ts";
import { isEmpty } from "./split.ts";

const metadataMaps = ["labels", "annotations"];

export function hasOwnership({ metadata: { labels, annotations } }: KubeObject): boolean {
  return [labels, annotations].some((map) => Object.keys(map ?? {}).some((key) => key.startsWith(ownerKeyPrefix)));
}

/** The object as pipelines see it: without any ownership label or annotation. */
export function withoutOwnership(object: JsonObject): JsonObject {
  let edit: Edit | undefined;
  for (const field of metadataMaps) {
    const map = isJsonObject(object.metadata) ? object.metadata[field] : undefined;
    for (const key of isJsonObject(map) ? Object.keys(map) : []) {
      if (!key.startsWith(ownerKeyPrefix)) continue;
      edit ??= new Edit(object);
      edit.remove(["metadata", field, key], 1);
    }
  }
  return edit?.object ?? object;
}

/** Labels and annotations must be maps. Otherwise adding the ownership key would replace all the object's own keys. */
export function metadataProblem(metadata: JsonObject): string | undefined {
  const field = metadataMaps.find(
    (one) => metadata[one] != null && !isJsonObject(metadata[one]) && !isEmpty(metadata[one]),
  );
  return field && `metadata.${field} must be a map`;
}

/** Sets the ownership label and annotation, or removes them if `text` is `undefined`. */
export function withOwnership(object: JsonObject, key: string, text: string | undefined): JsonObject {
  const edit = new Edit(object);
  for (const field of metadataMaps) {
    if (text === undefined) edit.remove(["metadata", field, key], 1);
    else edit.set(["metadata", field, key], field === "labels" ? "true" : text);
  }
  return edit.object;
}
