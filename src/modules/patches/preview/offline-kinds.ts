/** What a server would know of a kind, from the built-in tables and from the CRDs among the files. */
import { isJsonObject, isList, type Json, mapAt } from "../../../formats/json.ts";
import { builtInSchema } from "../../../formats/patch/built-in.ts";
import { fieldNamesOf } from "../../../formats/patch/field-names.ts";
import { type KindSchema, schemaFromCrd } from "../../../formats/patch/schema.ts";
import type { KnownKinds } from "../../../kube/objects/known-kinds.ts";
import type { Kind } from "../../../kube/objects/object.ts";
import { builtInFieldTypes, typesOfKinds } from "./field-names.generated.ts";

export function offlineSchema(kind: Kind, kinds: KnownKinds): KindSchema | undefined {
  const crd = kinds.crdOf(kind);
  const schema = crd ? schemaFromCrd(crd, versionOf(kind)) : builtInSchema(kind);
  const { root, types } = crd
    ? fieldNamesOf(mapAt(servedVersion(kind, kinds), "schema").openAPIV3Schema, kind.kind)
    : { root: builtInType(kind) ?? "", types: {} };
  return schema && { ...schema, fieldNames: { root, types: { ...builtInFieldTypes, ...types } } };
}

/** Whether a write to the object itself leaves its status as it is. */
export function hasStatusSubresource(kind: Kind, kinds: KnownKinds): boolean {
  return builtInType(kind) !== undefined || mapAt(servedVersion(kind, kinds), "subresources").status !== undefined;
}

function builtInType({ apiVersion, kind }: Kind): string | undefined {
  return typesOfKinds[`${apiVersion} ${kind}`];
}

function servedVersion(kind: Kind, kinds: KnownKinds): Json | undefined {
  const { versions } = mapAt(kinds.crdOf(kind), "spec");
  return isList(versions) ? versions.find((item) => isJsonObject(item) && item.name === versionOf(kind)) : undefined;
}

function versionOf({ apiVersion }: Kind): string {
  return apiVersion.split("/").at(-1) ?? "";
}
