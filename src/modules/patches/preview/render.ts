/** Patches and inject annotations applied to objects from files, with no cluster. */
import { isJsonObject, type JsonObject, withoutNulls } from "../../../formats/json.ts";
import { schemalessCustomKind } from "../../../formats/patch/schema.ts";
import { guessResource, KnownKinds } from "../../../kube/objects/known-kinds.ts";
import { type Kind, keyOf, type Resource } from "../../../kube/objects/object.ts";
import type { Writer } from "../act/target-writer.ts";
import { entriesOf } from "../api/entry.ts";
import { asResult, Failure } from "../api/failure.ts";
import type { Patch } from "../api/kind.ts";
import { covers, describeTarget, selects, targetRefOf } from "../api/target.ts";
import { checkFieldNames, type Draft, predict } from "../decide/apply-in-memory.ts";
import { annotationOf, inject } from "../inject/inject.ts";
import type { Subject, World } from "../observe/object-reader.ts";
import { hasStatusSubresource, offlineSchema } from "./offline-kinds.ts";
import { tryOn } from "./preview-target.ts";

export interface Rendering {
  /** Every target and annotated object, changed or not. */
  readonly objects: readonly Subject[];
  readonly notes: readonly string[];
  readonly failures: readonly string[];
}

export async function renderOffline(
  patches: readonly Patch[],
  files: readonly JsonObject[],
  namespace: string,
): Promise<Rendering> {
  const [notes, failures, touched] = [new Set<string>(), [] as string[], new Set<number>()];
  const objects: Subject[] = [];
  const kinds = new KnownKinds(files);
  const world = fileWorld(files, kinds, objects, (note) => notes.add(note));
  const writer = offlineWriter(kinds, world);
  for (const file of files) objects.push(await asStored(file, namespace, world));

  for (const [index, object] of objects.entries()) {
    if (annotationOf(object) === undefined) continue;
    const result = await inject(object, { namespace: undefined, isUpdate: false }, world).catch(asResult);
    if (result instanceof Failure) {
      failures.push(result.within(describeTarget(targetRefOf(object))).detail);
      continue;
    }
    objects[index] = result.object;
    touched.add(index);
    for (const warning of result.warnings) notes.add(`${describeTarget(targetRefOf(object))}: ${warning}`);
  }
  for (const patch of patches) {
    const title = `Patch ${keyOf(patch.metadata)}`;
    const { usable, invalid } = entriesOf(patch);
    for (const [name, failure] of invalid) failures.push(`${title}: ${failure.within(`entry ${name}`).detail}`);
    if (usable.length + invalid.size === 0) failures.push(`${title}: InvalidSpec: spec.patches has no entry`);
    if (patch.spec?.suspend) notes.add(`${title}: it is suspended; this is what it would write once resumed`);
    const idle = new Set(usable);
    for (const [index, object] of objects.entries()) {
      const entries = usable.filter(({ targets }) => covers(targets, targetRefOf(object)));
      const selecting = entries.filter(({ targets }) => selects(targets, object));
      if (selecting.length === 0) continue;
      for (const entry of selecting) idle.delete(entry);
      const trial = await tryOn(object, entries, world, writer);
      for (const failure of trial.failures) failures.push(`${title}: ${failure.detail}`);
      objects[index] = trial.result;
      if (trial.failures.length === 0) touched.add(index);
    }
    for (const { name } of idle) notes.add(`${title}: entry ${name} selects no object in the files`);
  }
  return { objects: objects.filter((_, index) => touched.has(index)), notes: [...notes], failures };
}

/** Stands in for the API server: it refuses a field that the kind does not have, and ignores a patch to `status`. */
function offlineWriter(kinds: KnownKinds, world: World): Writer {
  const store = async (target: Subject, predicted: Subject, draft: Draft): Promise<Subject> => {
    await checkFieldNames(target, predicted, draft, world);
    return hasStatusSubresource(target, kinds)
      ? ({ ...predicted, status: target.status } as unknown as Subject)
      : predicted;
  };
  return {
    patch: (target, _, { draft, predicted }) => store(target, predicted, draft),
    rewrite: async (_, wanted) => wanted,
    apply: async (target, _, draft) => store(target, await predict(target, draft, world), draft),
    handBack: async (target) => target,
  };
}

/** As a server would hold it: in a namespace if its kind has one, without empty fields, and with a Secret's `stringData` encoded. */
async function asStored(file: JsonObject, fallback: string, world: World): Promise<Subject> {
  const metadata = isJsonObject(file.metadata) ? file.metadata : {};
  const { namespaced } = await world.resolve({ apiVersion: String(file.apiVersion), kind: String(file.kind) });
  const namespace = namespaced ? metadata.namespace || fallback : undefined;
  const placed = withoutNulls({ ...file, metadata: { ...metadata, namespace } }) as unknown as Subject;
  return predict(placed, { type: "merge", body: { kind: placed.kind }, template: "" }, world);
}

function fileWorld(
  files: readonly JsonObject[],
  kinds: KnownKinds,
  objects: readonly Subject[],
  note: (text: string) => void,
): World {
  const isOf = (object: JsonObject, { apiVersion, kind }: Kind): boolean =>
    object.apiVersion === apiVersion && object.kind === kind;
  const guess = (kind: Kind): Resource =>
    guessResource(
      kind,
      files.some((file) => isOf(file, kind) && isJsonObject(file.metadata) && Boolean(file.metadata.namespace)),
    );
  return {
    resolve: async (kind) => kinds.find(kind) ?? guess(kind),
    read: async ({ resource, namespace, name }) =>
      objects.filter(
        (object) =>
          isOf(object, resource) &&
          (namespace === undefined || object.metadata.namespace === namespace) &&
          (name === undefined || object.metadata.name === name),
      ),
    schema: async (kind) => {
      const schema = offlineSchema(kind, kinds);
      if (schema === undefined)
        note(
          `The files have no CRD for ${kind.kind}, so its field names are not checked, and its lists are replaced and not merged`,
        );
      return schema ?? schemalessCustomKind();
    },
  };
}
