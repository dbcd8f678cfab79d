/** The label and the annotation by which a controller knows its native targets, and what it wrote to each. */

import { createHash, createHmac } from "node:crypto";
import * as z from "zod/mini";
import { hashJson } from "../../../formats/hash.ts";
import { canonicalJson, isJsonObject, type Json, parseJson } from "../../../formats/json.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { pathSchema } from "../../../runtime/targets/revert-records.ts";
import { UnreadableAnnotationError } from "./errors.ts";
import type { Digest, OwnedField, Ownership } from "./ownership.ts";

export const ownerKeyPrefix = "pipeline.keelson.dev/";
export const maxAnnotationBytes = 32 * 1024;

/** The key of both the label and the annotation. */
export function ownerKey(operator: string, controller: string): string {
  return `${ownerKeyPrefix}${hashJson([operator, controller], 20)}`;
}

/** With a key, for Secrets: an annotation is shown by tools that hide the data, and a short value can be guessed. */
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

/** The parts of a mark that grow with the row. Past `maxAnnotationBytes` they are in the revert record instead. */
export const fieldListsSchema = z.object({
  leaves,
  empties: z.optional(z.array(pathSchema)),
  defaults: z.optional(leaves),
  agreed: z.optional(z.array(pathSchema)),
  /** The positions, in `leaves`, of those whose original values are in the revert record. */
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
  /** The key under which the revert record has its fields. */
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

/** One reconcile asks for the same mark several times, and then for the one that it has written. */
let lastRead: Parsed | undefined;
let lastMade: Parsed | undefined;

/** `undefined` if there is no mark, or it was copied from another object. Throws if it cannot be understood. */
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
    parsed = undefined;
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

/** The marks on an object that can be read. */
export function readAnnotations(object: KubeObject): { key: string; annotation: OwnershipAnnotation }[] {
  return Object.keys(object.metadata.annotations ?? {}).flatMap((key) => {
    const annotation = key.startsWith(ownerKeyPrefix) ? tryReadAnnotation(object, key) : undefined;
    return annotation === undefined ? [] : [{ key, annotation }];
  });
}

export function isCreatedBy(object: KubeObject, key: string): boolean {
  // Most sources are not, and their marks need not be parsed.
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
