/** The annotations that this module reads and writes. */
import type { JsonObject } from "../../../formats/json.ts";
import { fieldSetOf, leafPathsOf, managedFieldsOf } from "../../../kube/objects/managed-fields.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";

/** Lets a change past the guard. Its value is the loss token for an update, and the CRD's UID for a deletion. */
export const lossAnnotation = "keelson.dev/allow-data-loss";

/** On an object whose restore is unfinished. Its value is the UID that the object has in the backup. */
export const restoringAnnotation = "keelson.dev/restoring";

/** On a restored object that is not linked to all of its owners yet. Its value is the same UID. */
export const awaitingAnnotation = "keelson.dev/awaiting-owners";

const originPrefix = "keelson.dev/was-";

/**
 * A `managedFields` entry that tells a restored object from one that was recreated under its name; both have a new UID.
 * It holds the saved UID as the name of an annotation that the object does not have. So the object's annotations stay
 * as they were saved, edits leave the entry alone, and an object created from a copy of the manifest lacks it.
 */
export function originEntryOf({ metadata }: KubeObject, apiVersion: string): JsonObject {
  const fieldsV1 = { "f:metadata": { "f:annotations": { [`f:${originPrefix}${metadata.uid}`]: {} } } };
  return { manager: "keelson-restored", operation: "Update", apiVersion, fieldsType: "FieldsV1", fieldsV1 };
}

/** Whether `live` is the object that was saved, or was restored from it. */
export function isSameOrRestored(live: KubeObject, { metadata: { uid } }: KubeObject): boolean {
  const path = `.metadata.annotations.${originPrefix}${uid}`;
  return (
    live.metadata.uid === uid || managedFieldsOf(live).some((entry) => leafPathsOf(fieldSetOf(entry)).includes(path))
  );
}
