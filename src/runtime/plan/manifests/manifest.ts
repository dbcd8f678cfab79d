import { valueAt } from "../../../formats/field-path.ts";
import { isJsonObject, type JsonObject, mapAt } from "../../../formats/json.ts";
import { isDnsLabel, isObjectName } from "../../../formats/names.ts";
import { UnavailableError } from "../../../kube/errors.ts";
import { groupOf, type ObjectRef, type Resource } from "../../../kube/objects/object.ts";
import type { StoredObject } from "../../overlay/objects.ts";
import type { Overlay } from "../../overlay/overlay.ts";

/** An object from the user's files. */
export interface Manifest {
  readonly object: StoredObject;
  /** File and line. */
  readonly origin: string;
}

/** What `kubectl get -o yaml` adds, and a deploy tool leaves out again. */
const serverFields = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];

/** Checks what is needed to tell which object a manifest is of. The server checks the rest. */
export function parseManifest({ object, origin }: { readonly object: JsonObject; readonly origin: string }): Manifest {
  const fail = (problem: string): never => {
    throw new Error(`${origin}: the ${object.kind} ${problem}`);
  };
  if (typeof object.apiVersion !== "string" || !/^([\w.-]+\/)?\w+$/.test(object.apiVersion))
    fail("needs an apiVersion, as VERSION or GROUP/VERSION");
  if (object.sops !== undefined) fail("is encrypted by SOPS; pipe in the output of sops decrypt");
  const { generateName, name = generateName && `${generateName}xxxxx`, namespace } = mapAt(object, "metadata");
  if (typeof name !== "string" || !isObjectName(name)) fail("needs a metadata.name, as text with no / or % in it");
  if (namespace && !(typeof namespace === "string" && isDnsLabel(namespace))) fail("has no valid metadata.namespace");
  for (const field of ["labels", "annotations"])
    if (!isJsonObject(valueAt(object, ["metadata", field]) ?? {})) fail(`needs a map in metadata.${field}`);
  const metadata = Object.entries(mapAt(object, "metadata")).filter(([key]) => !serverFields.includes(key));
  return { origin, object: { ...object, metadata: { ...Object.fromEntries(metadata), name } } as StoredObject };
}

export interface Place {
  readonly resource: Resource;
  readonly ref: ObjectRef;
}

/** Where the object would be. It throws `UnavailableError` if the kind is not served. */
export async function placeOf(overlay: Overlay, object: StoredObject, namespace: string): Promise<Place> {
  const resource = await overlay.client.discovery.resolve({ apiVersion: object.apiVersion, kind: object.kind });
  return placeIn(resource, object, namespace);
}

/** For an old manifest, whose version of the kind may be served no more. Absent if no version is. */
export async function placeOfOld(
  overlay: Overlay,
  object: StoredObject,
  namespace: string,
): Promise<Place | undefined> {
  try {
    return await placeOf(overlay, object, namespace).catch(async (error: unknown) => {
      if (!(error instanceof UnavailableError)) throw error;
      return placeIn(await overlay.client.discovery.search(groupOf(object), undefined, object.kind), object, namespace);
    });
  } catch (error) {
    if (error instanceof UnavailableError) return undefined;
    throw error;
  }
}

function placeIn(resource: Resource, { metadata }: StoredObject, namespace: string): Place {
  const { name } = metadata;
  return { resource, ref: resource.namespaced ? { namespace: metadata.namespace || namespace, name } : { name } };
}
