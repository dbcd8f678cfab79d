/** An entry of an object's `managedFields` that names a version which is gone makes every server-side apply of it fail. */
import { isJsonObject, isList, type Json, type JsonObject } from "../../formats/json.ts";
import type { Client } from "../../kube/client.ts";
import { retryingConflicts } from "../../kube/conflicts.ts";
import { ignoring } from "../../kube/errors.ts";
import { asPatch, entriesOf, fieldsOf, mergedByWriter } from "../../kube/managed-fields.ts";
import type { KubeObject, ObjectRef } from "../../kube/objects.ts";
import { type Crd, hasWebhook, resourceOf, servedOf, storageOf } from "./crd.ts";
import { own } from "./path.ts";

/** The objects with an entry that names one of `versions`. */
export async function objectsManagedIn(client: Client, crd: Crd, versions: readonly string[]): Promise<ObjectRef[]> {
  const [served] = servedOf(crd);
  if (served === undefined || versions.length === 0) return [];
  let refs: ObjectRef[] = [];
  for await (const { items, first } of client.pages(resourceOf(crd, served.name), { metadataOnly: true })) {
    const stale = items.filter((object) => entriesOf(object).some((entry) => versions.includes(versionIn(entry))));
    refs = (first ? [] : refs).concat(stale.map(({ metadata: { namespace, name } }) => ({ namespace, name })));
  }
  return refs;
}

/** Gives the stale entries of one object to the storage version. `read` fetches it, in the first served version. */
export function relabel(
  client: Client,
  crd: Crd,
  read: () => Promise<KubeObject | undefined>,
  isStale: (version: string) => boolean,
): Promise<void> {
  const resource = resourceOf(crd, (servedOf(crd)[0] ?? storageOf(crd)).name);
  return retryingConflicts(10, async () => {
    const object = await read();
    const entries = object && relabelled(object, crd, isStale);
    if (object === undefined || entries === undefined) return;
    const metadata = { resourceVersion: object.metadata.resourceVersion, managedFields: asPatch(entries) };
    await client.patch(resource, object.metadata, "merge", { metadata });
  }).catch(ignoring(404));
}

/** With no webhook an entry's paths hold in any version. With one, it keeps those that the object has. */
export function relabelled(
  object: KubeObject,
  crd: Crd,
  isStale: (version: string) => boolean,
): JsonObject[] | undefined {
  const entries = entriesOf(object);
  if (!entries.some((entry) => isStale(versionIn(entry)))) return undefined;
  const { apiVersion } = resourceOf(crd, storageOf(crd).name);
  const all = entries.flatMap((entry) => {
    if (!isStale(versionIn(entry))) return [entry];
    const fieldsV1 = hasWebhook(crd) ? presentIn(object as unknown as Json, fieldsOf(entry)) : fieldsOf(entry);
    return Object.keys(fieldsV1).length > 0 ? [{ ...entry, apiVersion, fieldsV1 }] : [];
  });
  return mergedByWriter(all);
}

function presentIn(value: Json | undefined, fields: JsonObject): JsonObject {
  const kept = Object.entries(fields).flatMap(([key, below]): [string, Json | undefined][] => {
    if (!key.startsWith("f:")) return key === "." || isList(value) ? [[key, below]] : [];
    const child = isJsonObject(value) ? own(value, key.slice(2)) : undefined;
    if (child === undefined || !isJsonObject(below)) return [];
    const rest = presentIn(child, below);
    return Object.keys(rest).length > 0 || Object.keys(below).length === 0 ? [[key, rest]] : [];
  });
  return Object.fromEntries(kept);
}

function versionIn({ apiVersion }: JsonObject): string {
  return String(apiVersion).replace(/^.*\//, "");
}
