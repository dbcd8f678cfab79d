/** The bodies of a restore's requests. The preflight check sends them as dry runs, and the restore for real. */

import type { JsonObject } from "../../../../formats/json.ts";
import {
  managedFieldsForPatch,
  managedFieldsOf,
  mergeEntriesByManager,
} from "../../../../kube/objects/managed-fields.ts";
import { groupOf, type Manifest, type OwnerReference } from "../../../../kube/objects/object.ts";
import { awaitingAnnotation, originEntryOf, restoringAnnotation } from "../../api/annotations.ts";
import {
  asJson,
  type Crd,
  hasWebhook,
  type LiveCrd,
  manifestOf,
  schemaOf,
  servedVersionsOf,
  type Version,
} from "../../api/crd.ts";
import { empty } from "../../api/schema.ts";
import { constraintKeywords, staged, stagingManager } from "../../api/staging.ts";
import type { CustomObject, RestoreCrd, RestoreItem } from "../../observe/restore.ts";
import { type AddedFields, addMissingFields } from "../../schema/missing-fields.ts";
import { violationsIn } from "../../schema/validate.ts";
import { staleOwnersOf } from "./plan.ts";

/** The objects that this run has created or changed, as it last wrote them. */
export type Written = ReadonlyMap<RestoreItem, CustomObject>;

export type MetadataPatch = { readonly metadata: object };

/** The field manager of the fields that `--fields` adds to an existing object. */
export const addedFieldsManager = "keelson";

/** The CRD with its staging version. `now` is the live CRD, and absent if the restore creates it. */
export function stagedCrd({ crd, isNew }: RestoreCrd, version: Version | undefined, now: LiveCrd | undefined): Crd {
  return now ? staged(now, version, isNew) : manifestOf(staged(crd, version, true));
}

/** The references to those of its owners that exist by now. */
export function ownerReferencesOf({ owners }: RestoreItem, written: Written): OwnerReference[] {
  return owners.flatMap(({ saved, item, live }) => {
    const owner = live ?? (item?.action === "create" ? written.get(item) : undefined);
    if (owner === undefined) return [];
    const isServed =
      item?.target && servedVersionsOf(item.target.crd).some(({ name }) => saved.apiVersion.endsWith(`/${name}`));
    const apiVersion = isServed ? saved.apiVersion : (item?.resource ?? owner).apiVersion;
    return { ...saved, apiVersion, uid: owner.metadata.uid };
  });
}

/** The object to create. It has the annotation of an unfinished restore until `finishPatch` removes that. */
export function createBody(item: RestoreItem, written: Written): Manifest<CustomObject> {
  const { name, namespace, labels, annotations, finalizers, uid } = item.saved.metadata;
  const metadata = {
    ...{ name, namespace, labels, finalizers },
    // A reference to a UID that does not exist would have the garbage collector delete the object at once.
    ownerReferences: ownerReferencesOf(item, written),
    annotations: { ...annotations, [restoringAnnotation]: uid },
  };
  return { ...item.saved, metadata };
}

/** `now` with the saved fields that it lacks. Its `added` is empty if there are none. */
export function withSavedFields(now: CustomObject, { saved, target }: RestoreItem): AddedFields {
  return addMissingFields(asJson(now), asJson(saved), target ? schemaOf(target.version) : empty);
}

/** Removes a live child's references to its owners' old UIDs, before the garbage collector can act on them. */
export function detachPatch(now: CustomObject, item: RestoreItem): MetadataPatch {
  const stale = staleOwnersOf(item);
  return conditionalPatch(now, {
    ownerReferences: now.metadata.ownerReferences?.filter(({ uid }) => !stale.includes(uid)),
    annotations: { [awaitingAnnotation]: item.saved.metadata.uid },
  });
}

/** Adds the references to those of its owners that exist by now. */
export function linkPatch(now: CustomObject, item: RestoreItem, written: Written): MetadataPatch | undefined {
  const { ownerReferences: present = [] } = now.metadata;
  const lacking = ownerReferencesOf(item, written).filter(
    ({ uid, controller }) => !present.some((one) => one.uid === uid || (controller && one.controller)),
  );
  return lacking.length > 0 ? conditionalPatch(now, { ownerReferences: [...present, ...lacking] }) : undefined;
}

/** Marks the object as restored, and returns its fields to their saved managers: its creator has them all. */
export function finishPatch(now: CustomObject, item: RestoreItem, written: Written): MetadataPatch | undefined {
  const { uid } = item.saved.metadata;
  const isLinked = ownerReferencesOf(item, written).length === item.owners.length;
  const { [restoringAnnotation]: restoring, [awaitingAnnotation]: awaiting } = now.metadata.annotations ?? {};
  if (restoring !== uid && (awaiting === uid) !== isLinked) return undefined;
  const others = managedFieldsOf(now).filter(({ manager }) => manager !== stagingManager);
  return conditionalPatch(now, {
    annotations: { [restoringAnnotation]: null, [awaitingAnnotation]: isLinked ? null : uid },
    managedFields: managedFieldsForPatch(
      mergeEntriesByManager([...(restoring === uid ? savedManagersOf(item) : []), ...others]),
    ),
  });
}

function conditionalPatch(now: CustomObject, metadata: object): MetadataPatch {
  return { metadata: { ...metadata, resourceVersion: now.metadata.resourceVersion } };
}

/** The saved entries whose version the API server can still read the object in, and the entry of its origin. */
function savedManagersOf({ saved, target, resource }: RestoreItem): JsonObject[] {
  if (target && !isWellFormed(asJson(saved), target.version)) return [];
  const versions = target && !hasWebhook(target.crd) ? target.crd.spec.versions : [];
  const known = [resource.apiVersion, ...versions.map(({ name }) => `${groupOf(resource)}/${name}`)];
  const usable = managedFieldsOf(saved).filter(({ apiVersion }) => known.includes(String(apiVersion)));
  return [...usable, originEntryOf(saved, resource.apiVersion)];
}

/** Whether the object would pass the relaxed schema. The API server keeps `managedFields` only for such an object. */
export function isWellFormed(object: JsonObject, version: Version): boolean {
  const violations = violationsIn(object, schemaOf(version), []);
  return violations.every(({ keyword, verdict }) => verdict === undefined || constraintKeywords.test(keyword));
}
