/** The patch that an object carries in its own annotations. */
import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { parseText } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import { type PatchType, patchTypes } from "../api/kind.ts";
import { checkFieldNames, checkIdentity, predict, sameContent } from "../decide/apply-in-memory.ts";
import type { Subject, World } from "../observe/object-reader.ts";
import { type OutputShare, withOutputShare } from "../plan/output-budget.ts";
import { settles } from "../plan/plan-entry.ts";
import { renderDraft } from "../plan/render-patch.ts";

export const patchAnnotation = "redhat-cop.redhat.io/patch";
const typeAnnotation = "redhat-cop.redhat.io/patch-type";

interface Request {
  readonly namespace: string | undefined;
  readonly isUpdate: boolean;
}

export interface Injection {
  readonly object: Subject;
  readonly warnings: readonly string[];
}

/** The object has not been validated yet, so any part of it may be of any type. */
export function annotationOf({ metadata }: JsonObject, key = patchAnnotation): string | undefined {
  const value = isJsonObject(metadata) && isJsonObject(metadata.annotations) ? metadata.annotations[key] : undefined;
  return typeof value === "string" ? value : undefined;
}

/**
 * `object` with its patch applied. An update comes again and again, so there a patch must settle, and a JSON Patch that
 * has done its work is no error. `namespace` is the request's. Throws `Failure`.
 */
export function inject(object: Subject, request: Request, world: World): Promise<Injection> {
  return withOutputShare("admission", world.signal, (share) => patched(object, request, world, share));
}

async function patched(
  object: Subject,
  { namespace, isUpdate }: Request,
  world: World,
  share: OutputShare,
): Promise<Injection> {
  const text = parseText(`annotation ${patchAnnotation}`, annotationOf(object) ?? "", true);
  const type = typeOf(annotationOf(object, typeAnnotation));
  const once = async (current: Subject): Promise<Subject> => {
    const isPlaced = current.metadata.namespace || namespace === undefined;
    const dot = isPlaced ? current : ({ ...current, metadata: { ...current.metadata, namespace } } as Subject);
    const draft = await renderDraft({ text, type, target: current, dot, rootFields: gettersOf(dot) }, world, share);
    const predicted = await predict(current, draft, world, !isUpdate);
    await checkFieldNames(current, predicted, draft, world);
    return predicted;
  };
  const result = await once(object);
  if (isUpdate && sameContent(object, result)) return { object, warnings: [] };
  if (isUpdate) checkIdentity(object, result);
  if (isUpdate && !(await settles(result, once)))
    return { object, warnings: [`${text.field} was skipped: it would change the object again on every update`] };
  return { object: result, warnings: [] };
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

/** patch-operator passes a wrapper, not the object, so templates written by trial against it use these. */
function gettersOf(object: Subject): JsonObject {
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
