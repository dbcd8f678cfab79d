/** The stored format of `Ownership`: a JSON annotation on each native object that a controller has written. */

import { createHash, createHmac } from "node:crypto";
import * as z from "zod/mini";
import { hashJson } from "../../../formats/hash.ts";
import { canonicalJson, isJsonObject, type Json, parseJson } from "../../../formats/json.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { pathSchema } from "../../../runtime/target-writes/revert-records.ts";
import { UnreadableAnnotationError } from "./errors.ts";
import type { Digest, OwnedField, Ownership } from "./ownership.ts";

export const ownerKeyPrefix = "pipeline.keelson.dev/";
export const maxAnnotationBytes = 32 * 1024;

/** Identifies a controller. It is the key of both the ownership label and the ownership annotation. */
export function ownerKey(operator: string, controller: string): string {
  return `${ownerKeyPrefix}${hashJson([operator, controller], 20)}`;
}

/**
 * Pass `key` for Secrets. Tools that hide a Secret's data still show its annotations, and a short value could be
 * guessed from a plain hash.
 */
export function createDigest(key?: string): Digest {
  return (value: Json | undefined): string => {
    const hash = key === undefined ? createHash("sha256") : createHmac("sha256", key);
    return hash
      .update(value === undefined ? "" : canonicalJson(value))
      .digest("base64url")
      .slice(0, 11);
  };
}

const leaves = z.array(z.tuple([pathSchema, z.string(), z.optional(z.string())]));

/**
 * The parts of the annotation that grow with the row. Past `maxAnnotationBytes` they move to the revert record.
 * `leaves` is the stored name of `Ownership.fields`.
 */
export const fieldListsSchema = z.object({
  leaves,
  empties: z.optional(z.array(pathSchema)),
  defaults: z.optional(leaves),
  agreed: z.optional(z.array(pathSchema)),
  /** Indexes into `leaves` of the fields whose original values are in the revert record. */
  replaced: z.optional(z.array(z.int())),
});

const annotationSchema = z.extend(fieldListsSchema, {
  version: z.literal([1, 2]),
  kind: z.string(),
  namespace: z.optional(z.string()),
  name: z.string(),
  uid: z.optional(z.string()),
  type: z.enum(["Updater", "Patcher"]),
  created: z.boolean(),
  row: z.string(),
  letsGo: z.optional(z.boolean()),
  revision: z.optional(z.string()),
  retain: z.optional(z.boolean()),
  orphaned: z.optional(z.boolean()),
  ancestors: z.optional(z.array(z.string())),
  /** Set if the field lists are in the revert record: their key there. */
  spilled: z.optional(z.string()),
});

export type FieldLists = z.infer<typeof fieldListsSchema>;
export type OwnershipAnnotation = z.infer<typeof annotationSchema>;

export function fieldListsOf({ fields, empties, defaults, agreed }: Ownership): FieldLists {
  const listed = ({ path, digest, stored }: OwnedField): unknown =>
    stored === undefined ? [path, digest] : [path, digest, stored];
  const replaced = fields.flatMap(({ original }, index) => (original === undefined ? [] : [index]));
  return {
    leaves: fields.map(listed),
    empties: empties?.length ? empties : undefined,
    defaults: defaults?.length ? defaults.map(listed) : undefined,
    agreed,
    replaced: replaced.length > 0 ? replaced : undefined,
  } as FieldLists;
}

/** A new object has no UID yet; it is added by the next write. */
export function formatAnnotation(
  { kind, metadata: { namespace, name, uid } }: KubeObject,
  { type, created, row, letsGo, revision, retain, orphaned, ancestors }: Ownership,
  fieldLists: FieldLists & Pick<OwnershipAnnotation, "spilled">,
): string {
  const summary = { type, created, row, letsGo, revision, retain, orphaned, ancestors };
  const annotation = { version: 2, kind, namespace, name, uid, ...summary, ...fieldLists } as OwnershipAnnotation;
  lastMade = { text: JSON.stringify(annotation), annotation };
  return lastMade.text;
}

interface Parsed {
  readonly text: string;
  readonly annotation: OwnershipAnnotation;
}

/** A cache of one each, since a reconcile reads the same annotation several times and then the one that it wrote. */
let lastRead: Parsed | undefined;
let lastMade: Parsed | undefined;

/** Returns `undefined` if the annotation is absent or was copied from another object. Throws if it is unreadable. */
export function readAnnotation(object: KubeObject, key: string): OwnershipAnnotation | undefined {
  const text = object.metadata.annotations?.[key];
  if (text === undefined) return undefined;
  if (text !== lastRead?.text)
    lastRead = text === lastMade?.text ? lastMade : { text, annotation: parseAnnotation(text, key) };
  const { annotation } = lastRead;
  const { namespace, name, uid } = object.metadata;
  const isOwn = annotation.kind === object.kind && annotation.namespace === namespace && annotation.name === name;
  return isOwn && (annotation.uid ?? uid) === uid ? annotation : undefined;
}

function parseAnnotation(text: string, key: string): OwnershipAnnotation {
  let parsed: Json | undefined;
  try {
    parsed = parseJson(text);
  } catch {
    // Reported below, as a damaged annotation.
  }
  const annotation = z.safeParse(annotationSchema, parsed).data;
  if (annotation === undefined) {
    const version = isJsonObject(parsed) ? parsed.version : undefined;
    const isUnknown = typeof version === "number" && version !== 1 && version !== 2;
    const why = isUnknown ? `is in format ${version}, which this Keelson does not know` : "is damaged";
    throw new UnreadableAnnotationError(
      `its annotation ${key} ${why}; remove it to have the object count as someone else's`,
    );
  }
  return annotation;
}

/** The ownership annotations of all controllers, without those that are unreadable. */
export function readAnnotations(object: KubeObject): { key: string; annotation: OwnershipAnnotation }[] {
  return Object.keys(object.metadata.annotations ?? {}).flatMap((key) => {
    const annotation = key.startsWith(ownerKeyPrefix) ? tryReadAnnotation(object, key) : undefined;
    return annotation === undefined ? [] : [{ key, annotation }];
  });
}

/** How many controllers keep the object though it has no row. */
export function orphanedCount(object: KubeObject | undefined): number {
  return object === undefined ? 0 : readAnnotations(object).filter(({ annotation }) => annotation.orphaned).length;
}

export function isCreatedBy(object: KubeObject, key: string): boolean {
  // A substring test first, so that the annotations of most source objects are never parsed.
  const annotation = object.metadata.annotations?.[key]?.includes('"created":true')
    ? tryReadAnnotation(object, key)
    : undefined;
  return annotation?.created === true && annotation.type === "Updater";
}

function tryReadAnnotation(object: KubeObject, key: string): OwnershipAnnotation | undefined {
  try {
    return readAnnotation(object, key);
  } catch (error) {
    if (error instanceof UnreadableAnnotationError) return undefined;
    throw error;
  }
}
