import type { Json } from "../../../formats/json.ts";
import { isDnsLabel, isObjectName } from "../../../formats/names.ts";
import { isTemplated, type SourceRef, type TemplateField } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import type { ObjectReader } from "../observe/object-reader.ts";
import { runTemplate } from "./run-template.ts";

/** Reads one of an entry's `sourceObjectRefs` for this target, and returns what goes into the template's dot. */
export async function readSource(source: SourceRef, target: Unstructured, reader: ObjectReader): Promise<Json> {
  const { field, fieldPath } = source;
  const within = (error: unknown): never => {
    throw error instanceof Failure ? error.within(field) : error;
  };
  const resource = await reader.resolve(source).catch(within);
  if (resource.namespaced && source.namespace.source === "")
    throw new Failure("InvalidSpec", `${field}.namespace is missing, and ${source.kind} is namespaced`);
  const namespace = resource.namespaced ? await renderName(source.namespace, target, reader) : undefined;
  const name = await renderName(source.name, target, reader);

  const computed = {
    namespace: resource.namespaced && isTemplated(source.namespace),
    name: isTemplated(source.name),
  };
  const canExist = isObjectName(name) && (namespace === undefined || isDnsLabel(namespace));
  const [object] = canExist ? await reader.read({ resource, namespace, name, computed }).catch(within) : [];
  const match = object && (fieldPath === undefined ? object : firstMatch(fieldPath, object));
  if (match !== undefined) return match;

  const problem = object === undefined ? "does not exist" : `has nothing at ${fieldPath?.source}`;
  const sentence = (...parts: (string | undefined)[]): string =>
    `${field}: ${source.kind} ${parts.filter((part) => part !== undefined).join("/")} ${problem}`;
  const shownNamespace = namespace === undefined ? undefined : await displayName(source.namespace, namespace, target);
  const text = sentence(shownNamespace, await displayName(source.name, name, target));
  throw new Failure("SourceNotFound", text, sentence(namespace, name));
}

async function renderName(text: TemplateField, target: Unstructured, reader: ObjectReader): Promise<string> {
  return isTemplated(text) ? (await runTemplate(text, target, reader)).text : text.source;
}

function firstMatch({ path }: NonNullable<SourceRef["fieldPath"]>, object: Unstructured): Json | undefined {
  try {
    return path.matches(object)[0];
  } catch {
    // Indexing a map or comparing unlike types: for this object, the path leads nowhere.
    return undefined;
  }
}

/** The name for a message. Unless it follows from the target's own name, it may hold data, so its template is shown. */
async function displayName(
  text: TemplateField,
  value: string,
  { apiVersion, kind, metadata }: Unstructured,
): Promise<string> {
  const identity = { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace } };
  const fromIdentity = await text.template.render(identity, { limits: { steps: 1000 } }).catch(() => undefined);
  return fromIdentity?.text === value ? value : text.source;
}
