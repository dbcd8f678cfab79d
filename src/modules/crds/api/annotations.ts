/**
 * Tells a restored object from one that was made afresh under its name, though both have a new UID. The saved UID is kept
 * in `managedFields`, as the name of an annotation that the object does not have. So its labels and annotations are
 * as they were saved, edits leave the record alone, and an object that is made from a copy of its manifest lacks it.
 */
import type { JsonObject } from "../../../formats/json.ts";
import { entriesOf, fieldsOf, leavesOf } from "../../../kube/objects/managed-fields.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";

const prefix = "keelson.dev/was-";

export function originEntryOf({ metadata }: KubeObject, apiVersion: string): JsonObject {
  const fieldsV1 = { "f:metadata": { "f:annotations": { [`f:${prefix}${metadata.uid}`]: {} } } };
  return { manager: "keelson-restored", operation: "Update", apiVersion, fieldsType: "FieldsV1", fieldsV1 };
}

/** Whether `live` is the object that was saved, or was restored from it. */
export function stemsFrom(live: KubeObject, { metadata: { uid } }: KubeObject): boolean {
  const path = `.metadata.annotations.${prefix}${uid}`;
  return live.metadata.uid === uid || entriesOf(live).some((entry) => leavesOf(fieldsOf(entry)).includes(path));
}
