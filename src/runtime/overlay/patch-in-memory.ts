import { valueAt } from "../../formats/field-path.ts";
import { isList, type Json, type JsonObject } from "../../formats/json.ts";
import { builtInSchema } from "../../formats/patch/built-in.ts";
import { PatchError } from "../../formats/patch/errors.ts";
import { applyJsonPatch } from "../../formats/patch/json-patch.ts";
import { applyMergePatch } from "../../formats/patch/merge-patch.ts";
import { type KindSchema, schemaFromCrd, schemalessCustomKind } from "../../formats/patch/schema.ts";
import { applyStrategicPatch } from "../../formats/patch/strategic/apply.ts";
import { ApiError } from "../../kube/errors.ts";
import { CustomResourceDefinition } from "../../kube/objects/kinds.ts";
import { groupOf, type Kind } from "../../kube/objects/object.ts";
import type { ApiRequest } from "../../kube/transport/api.ts";
import { applied } from "./merge.ts";
import type { StoredObject } from "./objects.ts";
import type { View } from "./view.ts";

/** How a kind's lists merge, by its planned CRD if it has one. */
export async function schemaIn({ layer, shared }: View, kind: Kind): Promise<KindSchema | undefined> {
  const isOfKind = ({ spec }: StoredObject): boolean =>
    valueAt(spec, ["group"]) === groupOf(kind) && valueAt(spec, ["names", "kind"]) === kind.kind;
  const crd = layer.entriesOf(CustomResourceDefinition).find(({ object }) => object && isOfKind(object))?.object;
  return crd
    ? schemaFromCrd(crd, kind.apiVersion.replace(/.*\//, ""))
    : (builtInSchema(kind) ?? shared.publishedSchema(kind));
}

/** The object after an update or a patch, before the server's defaults and admission. */
export async function patchedInMemory(view: View, current: StoredObject, request: ApiRequest): Promise<JsonObject> {
  const { method, contentType = "", action, query } = request;
  const body = request.body as JsonObject;
  const expected = isList(body)
    ? valueAt(
        body.findLast((one: Json) => valueAt(one, ["path"]) === "/metadata/resourceVersion"),
        ["value"],
      )
    : valueAt(body, ["metadata", "resourceVersion"]);
  if (expected && expected !== current.metadata.resourceVersion)
    throw new ApiError(action, 409, { reason: "Conflict", message: "it has changed since it was read" });
  if (method === "PUT") return body;
  try {
    if (contentType.includes("/json-patch")) return applyJsonPatch(current, body) as JsonObject;
    if (contentType.includes("/merge-patch")) return applyMergePatch(current, body) as JsonObject;
    const schema = await schemaIn(view, current);
    if (contentType.includes("/apply-patch")) return applied(current, body, String(query?.fieldManager), schema);
    return applyStrategicPatch(current, body, schema ?? schemalessCustomKind());
  } catch (error) {
    throw error instanceof PatchError
      ? new ApiError(action, 422, { reason: "Invalid", message: error.message })
      : error;
  }
}
