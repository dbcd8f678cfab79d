/** Finds and validates the Patches among the objects that a command was given. */
import { isJsonObject, type JsonObject, withoutNulls } from "../../../formats/json.ts";
import { specProblem } from "../../../kube/objects/custom-kind.ts";
import { groupOf } from "../../../kube/objects/object.ts";
import { patchKind } from "../api/crd.ts";
import { Patch } from "../api/kind.ts";

export interface Manifest {
  readonly object: JsonObject;
  /** File and line, for messages. */
  readonly origin: string;
}

export function isPatch({ object: { apiVersion, kind } }: Manifest): boolean {
  return kind === Patch.kind && groupOf({ apiVersion: String(apiVersion) }) === groupOf(Patch);
}

/** `namespace` is for those that name none. */
export function patchesIn(manifests: readonly Manifest[], namespace: string): Patch[] {
  return manifests.filter(isPatch).map(({ object: written, origin }) => {
    // The server drops a field that has no value.
    const object = withoutNulls(written) as JsonObject;
    const { metadata } = object;
    if (!isJsonObject(metadata) || typeof metadata.name !== "string")
      throw new Error(`${origin}: the Patch has no name`);
    const problem = specProblem(patchKind, object);
    if (problem !== undefined) throw new Error(`${origin}: Patch ${metadata.name}: ${problem}`);
    return { ...object, metadata: { ...metadata, namespace: metadata.namespace || namespace } } as unknown as Patch;
  });
}

export function requirePatchesIn(manifests: readonly Manifest[], namespace: string): Patch[] {
  const patches = patchesIn(manifests, namespace);
  if (patches.length === 0) throw new Error("the files hold no Patch");
  return patches;
}
