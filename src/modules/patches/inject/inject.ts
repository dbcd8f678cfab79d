/** Applies the patch that an object carries in its own annotations. */

import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { parseTemplateField } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import { patchAnnotation } from "../api/kind.ts";
import type { Unstructured } from "../api/object.ts";
import { type PatchType, patchTypes } from "../api/patch-types.ts";
import { checkIdentity } from "../decide/apply-in-memory.ts";
import { sameContent } from "../decide/content.ts";
import type { ObjectReader } from "../observe/object-reader.ts";
import { withOutputReservation } from "../plan/output-budget.ts";
import { converges } from "../plan/plan-entry.ts";
import { checkFieldNames, predict } from "../plan/predict.ts";
import { renderPatch } from "../plan/run-template.ts";

const typeAnnotation = "redhat-cop.redhat.io/patch-type";

interface InjectRequest {
  readonly namespace: string | undefined;
  readonly isUpdate: boolean;
}

interface Injection {
  readonly object: Unstructured;
  readonly warnings: readonly string[];
}

/** The object has not been validated yet, so any part of it may be of any type. */
export function annotationOf({ metadata }: JsonObject, key = patchAnnotation): string | undefined {
  const value = isJsonObject(metadata) && isJsonObject(metadata.annotations) ? metadata.annotations[key] : undefined;
  return typeof value === "string" ? value : undefined;
}

/**
 * `object` with its patch applied. Every update is patched again, so on an update the patch must converge, and a JSON
 * Patch with nothing left to do is no error. `namespace` is the request's. Throws `Failure`.
 */
export function inject(object: Unstructured, request: InjectRequest, reader: ObjectReader): Promise<Injection> {
  const { namespace, isUpdate } = request;
  return withOutputReservation("admission", reader.signal, async (reservation) => {
    const text = parseTemplateField(`annotation ${patchAnnotation}`, annotationOf(object) ?? "", true);
    const type = typeOf(annotationOf(object, typeAnnotation));
    const once = async (current: Unstructured): Promise<Unstructured> => {
      const hasNamespace = current.metadata.namespace || namespace === undefined;
      const dot = hasNamespace
        ? current
        : ({ ...current, metadata: { ...current.metadata, namespace } } as Unstructured);
      const input = { text, type, target: current, dot, rootFields: gettersOf(dot) };
      const patch = await renderPatch(input, reader, reservation);
      const predicted = await predict(current, patch, reader, !isUpdate);
      await checkFieldNames(current, predicted, patch, reader);
      return predicted;
    };
    const result = await once(object);
    if (isUpdate && sameContent(object, result)) return { object, warnings: [] };
    if (isUpdate) checkIdentity(object, result);
    if (isUpdate && !(await converges(result, once)))
      return { object, warnings: [`${text.field} was skipped: it would change the object again on every update`] };
    return { object: result, warnings: [] };
  });
}

function typeOf(written: string | undefined): PatchType {
  const offered = Object.entries(patchTypes).filter(([, type]) => type !== "apply");
  const type = written ? offered.find(([name]) => name === written.trim())?.[1] : "strategic";
  if (type !== undefined) return type;
  throw new Failure(
    "InvalidSpec",
    `annotation ${typeAnnotation} must be one of ${offered.map(([name]) => name).join(", ")}`,
  );
}

/** patch-operator passes a wrapper, not the object, so templates that were written for it may use these fields. */
function gettersOf(object: Unstructured): JsonObject {
  const metadata = object.metadata as unknown as JsonObject;
  return {
    Object: object,
    UnstructuredContent: object,
    GetName: metadata.name ?? "",
    GetNamespace: metadata.namespace ?? "",
    GetGenerateName: metadata.generateName ?? "",
    GetKind: object.kind,
    GetAPIVersion: object.apiVersion,
    GetLabels: metadata.labels ?? {},
    GetAnnotations: metadata.annotations ?? {},
  };
}
