/** What the CRDs in an overlay add to the kinds that the server knows. */
import { isJsonObject, type Json, type JsonObject, sameJson } from "../../formats/json.ts";
import { CustomResourceDefinition } from "../../kube/objects/kinds.ts";
import { groupOf, type Resource } from "../../kube/objects/object.ts";
import type { Entry, Layer } from "./layer.ts";
import type { StoredObject } from "./objects.ts";

interface CrdSpec {
  readonly group: string;
  readonly scope: string;
  readonly names: { readonly kind: string; readonly plural: string };
  readonly versions: readonly { readonly name: string; readonly served: boolean; readonly subresources?: JsonObject }[];
}

const verbs = ["get", "list", "watch", "create", "update", "patch", "delete"];

export function crdNameOf(resource: Resource): string {
  return `${resource.plural}.${groupOf(resource)}`;
}

export function crdEntryOf(layer: Layer, resource: Resource): Entry | undefined {
  return layer.find(CustomResourceDefinition, { name: crdNameOf(resource) });
}

/** A CRD's resource in each version that it serves. */
export function resourcesOf(crd: StoredObject | undefined): Resource[] {
  if (crd === undefined) return [];
  const { group, scope, names, versions } = specOf(crd);
  const { kind, plural } = names;
  return versions.flatMap(({ name, served }) =>
    served ? { apiVersion: `${group}/${name}`, kind, plural, namespaced: scope !== "Cluster" } : [],
  );
}

/** The resource under which the server has these objects today. Absent for a kind that is new. */
export function liveResourceOf(layer: Layer, resource: Resource): Resource | undefined {
  const entry = crdEntryOf(layer, resource);
  const served = entry && resourcesOf(entry.live);
  return served ? (served.find(({ apiVersion }) => apiVersion === resource.apiVersion) ?? served[0]) : resource;
}

/** The planned CRD, if the server would judge objects of this version by another schema than it does today. */
export function changedCrdOf(layer: Layer, resource: Resource): StoredObject | undefined {
  const { live, object } = crdEntryOf(layer, resource) ?? {};
  const schemaIn = (crd: StoredObject | undefined): unknown => {
    const version = crd && specOf(crd).versions.find(({ name }) => resource.apiVersion.endsWith(`/${name}`));
    return version && { ...version, storage: null, deprecated: null, additionalPrinterColumns: null };
  };
  return sameJson(schemaIn(live), schemaIn(object)) ? undefined : object;
}

/** The answer to `GET /apis/GROUP` or `GET /apis/GROUP/VERSION`, given the server's own if it has one. */
export function withPlannedKinds(
  layer: Layer,
  group: string,
  version: string | undefined,
  live?: Json,
): Json | undefined {
  const crds = layer
    .entriesOf(CustomResourceDefinition)
    .flatMap(({ object }) => (object && specOf(object).group === group ? object : []));
  if (crds.length === 0) return live;
  const answer = isJsonObject(live) ? live : {};
  if (version === undefined) {
    const added = crds.flatMap(resourcesOf).map(({ apiVersion }) => ({ groupVersion: apiVersion }));
    return { ...answer, versions: [...((answer.versions ?? []) as Json[]), ...added] };
  }
  const replaced = crds.map((crd) => specOf(crd).names.plural);
  const kept = ((answer.resources ?? []) as { name: string }[]).filter(
    ({ name }) => !replaced.includes(name.replace(/\/.*/, "")),
  );
  const added = crds.map(specOf).flatMap(({ names: { kind, plural }, scope, versions }) => {
    const served = versions.find((one) => one.served && one.name === version);
    const names = served ? [plural, ...(served.subresources?.status ? [`${plural}/status`] : [])] : [];
    return names.map((name) => ({ name, kind, namespaced: scope !== "Cluster", verbs }));
  });
  return { ...answer, resources: [...kept, ...added] };
}

function specOf(crd: StoredObject): CrdSpec {
  return crd.spec as unknown as CrdSpec;
}
