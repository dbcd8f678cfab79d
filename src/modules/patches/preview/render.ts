/** `keelson patch render`: applies Patches and inject annotations to objects from files, with no cluster. */
import { isJsonObject, type JsonObject, withoutNulls } from "../../../formats/json.ts";
import { schemalessCustomKind } from "../../../formats/patch/schema.ts";
import { guessResource, KnownKinds } from "../../../kube/objects/known-kinds.ts";
import { type Kind, keyOf, type Resource } from "../../../kube/objects/object.ts";
import type { TargetWriter } from "../act/target-writer.ts";
import { parseEntries } from "../api/entry.ts";
import { asFailure, Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import type { RenderedPatch } from "../api/patch-types.ts";
import { describeTarget, matchesRef, selects, targetRefOf } from "../api/target.ts";
import { isPatch, type Manifest, patchesIn } from "../commands/manifests.ts";
import { annotationOf, inject } from "../inject/inject.ts";
import type { ObjectReader } from "../observe/object-reader.ts";
import { checkFieldNames, predict } from "../plan/predict.ts";
import { hasStatusSubresource, offlineSchema } from "./offline-kinds.ts";
import { previewTarget } from "./preview-target.ts";

export interface RenderResult {
  /** Every target and annotated object, changed or not. */
  readonly objects: readonly Unstructured[];
  readonly notes: readonly string[];
  readonly failures: readonly string[];
}

export async function renderPatches(manifests: readonly Manifest[], namespace: string): Promise<RenderResult> {
  const patches = patchesIn(manifests, namespace);
  const files = manifests.filter((manifest) => !isPatch(manifest)).map(({ object }) => object);
  const [notes, failures, touched] = [new Set<string>(), [] as string[], new Set<number>()];
  const objects: Unstructured[] = [];
  const kinds = new KnownKinds(files);
  const reader = fileReader(files, kinds, objects, (note) => notes.add(note));
  const writer = offlineWriter(kinds, reader);
  for (const file of files) objects.push(await asStored(file, namespace, reader));

  for (const [index, object] of objects.entries()) {
    if (annotationOf(object) === undefined) continue;
    const result = await inject(object, { namespace: undefined, isUpdate: false }, reader).catch(asFailure);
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
    const { valid, invalid } = parseEntries(patch);
    for (const [name, failure] of invalid) failures.push(`${title}: ${failure.within(`entry ${name}`).detail}`);
    if (valid.length + invalid.size === 0) failures.push(`${title}: InvalidSpec: spec.patches has no entry`);
    if (patch.spec?.suspend) notes.add(`${title}: it is suspended; this is what it would write once resumed`);
    const unused = new Set(valid);
    for (const [index, object] of objects.entries()) {
      const entries = valid.filter(({ targets }) => matchesRef(targets, targetRefOf(object)));
      const selecting = entries.filter(({ targets }) => selects(targets, object));
      if (selecting.length === 0) continue;
      for (const entry of selecting) unused.delete(entry);
      const preview = await previewTarget(object, { entries, reader, writer, recorder: undefined });
      for (const failure of preview.failures) failures.push(`${title}: ${failure.detail}`);
      objects[index] = preview.result;
      if (preview.failures.length === 0) touched.add(index);
    }
    for (const { name } of unused) notes.add(`${title}: entry ${name} selects no object in the files`);
  }
  return { objects: objects.filter((_, index) => touched.has(index)), notes: [...notes], failures };
}

/** Stands in for the API server: it refuses a field that the kind does not have, and ignores a patch to `status`. */
function offlineWriter(kinds: KnownKinds, reader: ObjectReader): TargetWriter {
  const store = async (target: Unstructured, predicted: Unstructured, patch: RenderedPatch): Promise<Unstructured> => {
    await checkFieldNames(target, predicted, patch, reader);
    return hasStatusSubresource(target, kinds)
      ? ({ ...predicted, status: target.status } as unknown as Unstructured)
      : predicted;
  };
  return {
    patch: (target, _, { patch, predicted }) => store(target, predicted, patch),
    rewrite: async (_, wanted) => wanted,
    apply: async (target, _, patch) => store(target, await predict(target, patch, reader), patch),
    handBack: async (target) => target,
  };
}

/** As a server would hold it: in a namespace if its kind has one, without empty fields, and with a Secret's `stringData` encoded. */
async function asStored(file: JsonObject, fallback: string, reader: ObjectReader): Promise<Unstructured> {
  const metadata = isJsonObject(file.metadata) ? file.metadata : {};
  const { namespaced } = await reader.resolve({ apiVersion: String(file.apiVersion), kind: String(file.kind) });
  const namespace = namespaced ? metadata.namespace || fallback : undefined;
  const placed = withoutNulls({ ...file, metadata: { ...metadata, namespace } }) as unknown as Unstructured;
  return predict(placed, { type: "merge", body: { kind: placed.kind }, template: "" }, reader);
}

function fileReader(
  files: readonly JsonObject[],
  kinds: KnownKinds,
  objects: readonly Unstructured[],
  note: (text: string) => void,
): ObjectReader {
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
