/**
 * The temporary ("staged") form of a CRD during a restore. The API server drops the status of an object created through
 * a version with a status subresource, and validates it by today's rules. So objects go through a version with neither.
 */

import { gunzipSync, gzipSync } from "node:zlib";
import { type JsonObject, parseJson, sameJson, stringifyJson } from "../../../formats/json.ts";
import {
  fieldSetOf,
  leafPathsOf,
  managedFieldsOf,
  mergeEntriesByManager,
} from "../../../kube/objects/managed-fields.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { type Crd, hasWebhook, schemaOf, type Version, versionOf } from "./crd.ts";
import { mapChildSchemas, type Schema } from "./schema.ts";

export const stagingManager = "keelson-restore";
/** Its name sorts last, so no client takes it for the preferred version. */
export const stagingVersion: Version = {
  name: "zz-keelson-restore",
  served: true,
  storage: false,
  schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
};
const recordAnnotation = "keelson.dev/before-restore";
const recordPrefix = "1:";
/** The keywords that a relaxed schema lacks. */
export const constraintKeywords =
  /^((min|max|exclusive).*|required|multipleOf|pattern|format|enum|(all|any|one)Of|not|.*-validations)$/;

/** What is needed to unstage the CRD. It is stored in an annotation, so it survives a run that is killed. */
interface StagingRecord {
  /** A restore created this CRD. */
  readonly isNew: boolean;
  readonly replaced?: Version;
  readonly managedFields: readonly JsonObject[];
}

export interface StagingNeeds {
  readonly writesStatus: boolean;
  readonly writesInvalid: boolean;
  readonly hasObjects: boolean;
}

/** The version to write objects through, if the real one will not do. `crd` may be staged already. */
export function stagingFor(crd: Crd, real: Version, needs: StagingNeeds): Version | undefined {
  const { writesStatus, writesInvalid, hasObjects } = needs;
  const isStaged = versionOf(crd, stagingVersion.name) !== undefined;
  if (!hasWebhook(crd)) return writesStatus || writesInvalid || isStaged ? stagingVersion : undefined;
  // A webhook cannot convert a version that it does not know, so the real one is changed.
  const current = versionOf(crd, real.name) ?? real;
  const version = {
    ...current,
    ...(writesInvalid && { schema: { openAPIV3Schema: relaxedSchema(schemaOf(current)) } }),
    // Objects that are in use would lose their controller's writes without the subresource.
    ...(writesStatus && !hasObjects && { subresources: { ...current.subresources, status: undefined } }),
  };
  return sameJson(version, real) ? undefined : version;
}

/** A schema that prunes, defaults and merges like the given one, but validates little more than types. */
export function relaxedSchema(schema: Schema, mapKeys: readonly string[] = []): Schema {
  const listKeys = schema["x-kubernetes-list-map-keys"];
  // The server demands that the keys of a list be required.
  const required = schema.required?.filter((key) => mapKeys.includes(key));
  return {
    ...Object.fromEntries(Object.entries(schema).filter(([keyword]) => !constraintKeywords.test(keyword))),
    required: required?.length ? required : undefined,
    ...mapChildSchemas(schema, (child) => relaxedSchema(child, child === schema.items ? listKeys : [])),
  };
}

/** The CRD with its staging record, and with `version` added or replacing the version of that name. */
export function staged(crd: Crd, version: Version | undefined, isNew: boolean): Crd {
  const real = unstaged(crd);
  const replaced = version && versionOf(real, version.name);
  const record: StagingRecord = { isNew, replaced, managedFields: managedFieldsOf(real as KubeObject) };
  const versions = real.spec.versions.map((one) => (version && one === replaced ? version : one));
  // A schema can be larger than annotations may be.
  const text = recordPrefix + gzipSync(stringifyJson(record)).toString("base64");
  return {
    ...crd,
    metadata: { ...crd.metadata, annotations: { ...crd.metadata.annotations, [recordAnnotation]: text } },
    spec: { ...crd.spec, versions: version && !replaced ? [...versions, version] : versions },
  };
}

/** The CRD as it was before it was staged. If somebody has written its versions since, theirs stand. */
export function unstaged<T extends Crd>(crd: T): T {
  const record = stagingRecordOf(crd);
  if (record === undefined) return crd;
  const others = managedFieldsOf(crd as KubeObject).filter(({ manager }) => manager !== stagingManager);
  const isSuperseded = others.some((entry) => leafPathsOf(fieldSetOf(entry)).includes(".spec.versions"));
  const { replaced, managedFields = [] } = isSuperseded ? ({} as Partial<StagingRecord>) : record;
  const versions = crd.spec.versions
    .filter(({ name }) => name !== stagingVersion.name)
    .map((one) => (one.name === replaced?.name ? replaced : one));
  const { [recordAnnotation]: _, ...annotations } = crd.metadata.annotations ?? {};
  return {
    ...crd,
    metadata: { ...crd.metadata, annotations, managedFields: mergeEntriesByManager([...managedFields, ...others]) },
    spec: { ...crd.spec, versions },
  };
}

/** Throws for a staged CRD. Its spec is temporary, so nothing may be checked against it or written over it. */
export function refuseStaged({ metadata: { name, annotations } }: Crd): void {
  if (annotations?.[recordAnnotation] === undefined) return;
  throw new Error(
    `${name} has an unfinished restore; wait for it, or run the same keelson crd restore again to finish it`,
  );
}

export function stagingRecordOf({ metadata }: Crd): StagingRecord | undefined {
  const text = metadata.annotations?.[recordAnnotation];
  if (text === undefined) return undefined;
  try {
    if (!text.startsWith(recordPrefix)) throw new Error("its format is unknown");
    const json = gunzipSync(Buffer.from(text.slice(recordPrefix.length), "base64")).toString();
    return parseJson(json) as unknown as StagingRecord;
  } catch (cause) {
    const fix = "finish the restore with the Keelson that began it";
    throw new Error(`the annotation ${recordAnnotation} of ${metadata.name} cannot be read; ${fix}`, { cause });
  }
}
