import type { Json } from "../../../formats/json.ts";
import { isDnsLabel, isObjectName } from "../../../formats/names.ts";
import { isTemplated, type SourceRef, type Text } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import type { Subject, World } from "../observe/object-reader.ts";
import { evaluate } from "./run-template.ts";

/** What takes the source's place in the template's dot, for this target. */
export async function readSource(source: SourceRef, target: Subject, world: World): Promise<Json> {
  const { field, fieldPath } = source;
  const within = (error: unknown): never => {
    throw error instanceof Failure ? error.within(field) : error;
  };
  const resource = await world.resolve(source).catch(within);
  if (resource.namespaced && source.namespace.source === "")
    throw new Failure("InvalidSpec", `${field}.namespace is missing, and ${source.kind} is namespaced`);
  const namespace = resource.namespaced ? await fill(source.namespace, target, world) : undefined;
  const name = await fill(source.name, target, world);

  const computed = {
    namespace: resource.namespaced && isTemplated(source.namespace),
    name: isTemplated(source.name),
  };
  const canExist = isObjectName(name) && (namespace === undefined || isDnsLabel(namespace));
  const [object] = canExist ? await world.read({ resource, namespace, name, computed }).catch(within) : [];
  const match = object && (fieldPath === undefined ? object : firstMatch(fieldPath, object));
  if (match !== undefined) return match;

  const problem = object === undefined ? "does not exist" : `has nothing at ${fieldPath?.source}`;
  const sentence = (...parts: (string | undefined)[]): string =>
    `${field}: ${source.kind} ${parts.filter((part) => part !== undefined).join("/")} ${problem}`;
  const shownNamespace = namespace === undefined ? undefined : await shown(source.namespace, namespace, target);
  const text = sentence(shownNamespace, await shown(source.name, name, target));
  throw new Failure("SourceNotFound", text, sentence(namespace, name));
}

async function fill(text: Text, target: Subject, world: World): Promise<string> {
  return isTemplated(text) ? (await evaluate(text, target, world)).text : text.source;
}

function firstMatch({ path }: NonNullable<SourceRef["fieldPath"]>, object: Subject): Json | undefined {
  try {
    return path.matches(object)[0];
  } catch {
    // Indexing a map or comparing unlike types: for this object, the path leads nowhere.
    return undefined;
  }
}

/** A name that follows from the target's own name is shown. Any other may hold data, so its template stands for it. */
async function shown(text: Text, value: string, { apiVersion, kind, metadata }: Subject): Promise<string> {
  const identity = { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace } };
  const blind = await text.template.render(identity, { limits: { steps: 1000 } }).catch(() => undefined);
  return blind?.text === value ? value : text.source;
}
