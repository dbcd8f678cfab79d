/** How the overlay identifies, selects and compares objects. */
import { valueAt } from "../../formats/field-path.ts";
import { type JsonObject, sameJson } from "../../formats/json.ts";
import { matchesSelector } from "../../formats/selector.ts";
import type { Query } from "../../kube/client/paths.ts";
import { groupKind } from "../../kube/objects/known-kinds.ts";
import { type Kind, type KubeObject, keyOf, type ObjectRef } from "../../kube/objects/object.ts";

export type StoredObject = KubeObject & JsonObject;

/** The same under every version of the kind. */
export function idOf(kind: Kind, ref: ObjectRef): string {
  return `${groupKind(kind)} ${keyOf(ref)}`;
}

export function idOfObject(object: KubeObject): string {
  return idOf(object, object.metadata);
}

/** Without the metadata that changes with every write. */
export function comparable(object: KubeObject): JsonObject {
  const { resourceVersion: _, generation: __, managedFields: ___, ...metadata } = object.metadata;
  return { ...object, metadata: metadata as unknown as JsonObject };
}

export function hasSameContent(left: KubeObject | undefined, right: KubeObject | undefined): boolean {
  return left === right || sameJson(left && comparable(left), right && comparable(right));
}

export function withMetadata(object: JsonObject, metadata: Partial<KubeObject["metadata"]>): StoredObject {
  return { ...object, metadata: { ...(object.metadata as JsonObject), ...metadata } } as unknown as StoredObject;
}

/** Whether a list or a watch of `query` has the object. */
export function isSelected(query: Query, object: KubeObject): boolean {
  const { namespace, name, labels } = object.metadata;
  return (
    (namespace === undefined || (query.namespace ?? namespace) === namespace) &&
    (query.name ?? name) === name &&
    matchesSelector(query.labelSelector ?? {}, labels ?? {}) &&
    (query.fieldSelector?.split(/(?<!\\),/) ?? []).every((term) => matchesField(term, object))
  );
}

function matchesField(term: string, object: KubeObject): boolean {
  const [, path = "", operator, wanted = ""] = /^([^!=]+)(!=|==?)(.*)$/s.exec(term) ?? [];
  const value = String(valueAt(object as unknown as JsonObject, path.split(".")) ?? "");
  return (value === wanted.replace(/\\(.)/g, "$1")) !== (operator === "!=");
}
