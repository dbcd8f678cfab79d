/** The CustomResourceDefinition type, its validation on input, and accessors for its versions. */
import { isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";
import { isDnsSubdomain } from "../../../formats/names.ts";
import { CustomResourceDefinition } from "../../../kube/objects/kinds.ts";
import { lastAppliedAnnotation } from "../../../kube/objects/managed-fields.ts";
import type { KubeObject, Manifest, Resource } from "../../../kube/objects/object.ts";
import { preservingAll, type Schema, schemaProblem } from "./schema.ts";

export interface Version {
  readonly name: string;
  readonly served: boolean;
  readonly storage: boolean;
  readonly deprecated?: boolean;
  readonly deprecationWarning?: string;
  readonly schema?: { readonly openAPIV3Schema?: Schema };
  readonly subresources?: { readonly status?: JsonObject; readonly scale?: JsonObject };
  readonly selectableFields?: readonly { readonly jsonPath: string }[];
  readonly additionalPrinterColumns?: readonly JsonObject[];
}

export interface Webhook {
  readonly conversionReviewVersions?: readonly string[];
  readonly clientConfig?: {
    readonly url?: string;
    readonly service?: {
      readonly namespace: string;
      readonly name: string;
      readonly path?: string;
      readonly port?: number;
    };
    readonly caBundle?: string;
  };
}

export interface LiveCrd extends KubeObject {
  readonly spec: {
    readonly group: string;
    readonly scope: string;
    readonly names: {
      readonly kind: string;
      readonly plural: string;
      readonly singular?: string;
      readonly listKind?: string;
      readonly shortNames?: readonly string[];
      readonly categories?: readonly string[];
    };
    readonly versions: readonly Version[];
    readonly conversion?: { readonly strategy?: string; readonly webhook?: JsonObject };
    readonly preserveUnknownFields?: boolean;
  };
  readonly status?: {
    readonly storedVersions?: readonly string[];
    readonly conditions?: readonly { readonly type: string; readonly status: string; readonly message?: string }[];
  };
}

/** A CRD from a file or from the cluster. */
export type Crd = Manifest<LiveCrd>;
export const Crd = CustomResourceDefinition as Resource<LiveCrd>;

/** Throws if the CRD is too malformed to be compared. The API server validates the rest. */
export function crdIn(object: JsonObject, origin: string): Crd {
  const problem = crdProblem(object);
  if (problem !== undefined) throw new Error(`${origin}: not a usable CustomResourceDefinition: ${problem}`);
  return object as unknown as Crd;
}

function crdProblem({ apiVersion, metadata, spec, status }: JsonObject): string | undefined {
  if (apiVersion !== Crd.apiVersion) return `its apiVersion must be ${Crd.apiVersion}`;
  const { group, names, scope, versions } = isJsonObject(spec) ? spec : ({} as JsonObject);
  const { kind, plural, shortNames, categories } = isJsonObject(names) ? names : ({} as JsonObject);
  if (![group, scope, kind, plural].every((field) => typeof field === "string"))
    return "spec needs group, scope, names.kind and names.plural";
  const name = isJsonObject(metadata) ? metadata.name : undefined;
  if (name !== `${plural}.${group}` || !isDnsSubdomain(name))
    return "metadata.name must be PLURAL.GROUP, in lower case";
  if (!Array.isArray(versions) || !versions.every((one) => isJsonObject(one) && typeof one.name === "string"))
    return "spec.versions must be a list of named versions";
  const all = versions as readonly JsonObject[];
  if (all.filter(({ storage }) => storage === true).length !== 1) return "exactly one version must have storage: true";
  if (new Set(all.map((one) => one.name)).size < all.length) return "two versions have one name";
  const isList = (value: Json | undefined): boolean => Array.isArray(value ?? []);
  const lists = [shortNames, categories, isJsonObject(status) ? status.storedVersions : undefined];
  if (![...lists, ...all.flatMap((one) => [one.selectableFields, one.additionalPrinterColumns])].every(isList))
    return "shortNames, categories, storedVersions, selectableFields and additionalPrinterColumns must be lists";
  for (const { name: version, schema } of all) {
    const problem = schemaProblem((isJsonObject(schema) ? schema.openAPIV3Schema : undefined) ?? {}, []);
    if (problem !== undefined) return `in version ${version}, ${problem}`;
  }
  return undefined;
}

/** The fields that belong in a manifest. `kubectl get -o yaml` adds others, which must not be sent back. */
export function manifestOf({ metadata: { name, labels, annotations }, spec }: Crd): Crd {
  const { [lastAppliedAnnotation]: _, ...kept } = annotations ?? {};
  const metadata = { name, labels: labels ?? undefined, annotations: Object.keys(kept).length > 0 ? kept : undefined };
  return { apiVersion: Crd.apiVersion, kind: Crd.kind, metadata, spec };
}

export function versionOf({ spec }: Crd, name: string): Version | undefined {
  return spec.versions.find((version) => version.name === name);
}

export function storageVersionOf({ spec }: Crd): Version {
  return spec.versions.find(({ storage }) => storage) as Version;
}

/** The storage version comes first, if it is served. */
export function servedVersionsOf({ spec }: Crd): Version[] {
  return spec.versions.filter(({ served }) => served).sort((a, b) => Number(!a.storage) - Number(!b.storage));
}

/** The versions that objects may be stored in. A file has no `status.storedVersions`, only its storage version. */
export function storedVersionsOf(crd: Crd): readonly string[] {
  return crd.status?.storedVersions?.length ? crd.status.storedVersions : [storageVersionOf(crd).name];
}

export function schemaOf({ schema }: Version): Schema {
  return schema?.openAPIV3Schema ?? preservingAll;
}

/** Without a webhook, the API server converts between versions by changing only `apiVersion`. */
export function hasWebhook({ spec }: Crd): boolean {
  return spec.conversion?.strategy === "Webhook";
}

export function webhookOf(crd: Crd): Webhook | undefined {
  return hasWebhook(crd) ? ((crd.spec.conversion?.webhook ?? {}) as Webhook) : undefined;
}

/** The webhook's URL or Service. `undefined` if there is none. */
export function webhookAddressOf(crd: Crd): Json | undefined {
  const { url, service } = webhookOf(crd)?.clientConfig ?? {};
  return url ?? (service && { port: 443, ...service });
}

/** The resource to use when any served version will do. */
export function servedResourceOf(crd: Crd): Resource {
  return resourceOf(crd, (servedVersionsOf(crd)[0] ?? storageVersionOf(crd)).name);
}

export function resourceOf({ spec }: Crd, version: string): Resource {
  const { group, names, scope } = spec;
  return {
    apiVersion: `${group}/${version}`,
    kind: names.kind,
    plural: names.plural,
    namespaced: scope === "Namespaced",
  };
}

export function asJson(object: object): JsonObject {
  return object as JsonObject;
}

export function groupOfCrdName(crdName: string): string {
  return crdName.slice(crdName.indexOf(".") + 1);
}
