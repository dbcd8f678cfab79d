/** Stores what a controller owns: fields in each object's annotation, and original values in a revert record. */

import * as z from "zod/mini";
import { hashJson } from "../../../formats/hash.ts";
import { sameJson } from "../../../formats/json.ts";
import { groupOf, type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import {
  optionalValueSchema,
  pathSchema,
  type RecordHeader,
  type RecordStore,
} from "../../../runtime/target-writes/revert-records.ts";
import { AnnotationNotStoredError } from "../api/errors.ts";
import type { OwnedField, Ownership } from "../api/ownership.ts";
import {
  type FieldLists,
  fieldListsOf,
  fieldListsSchema,
  formatAnnotation,
  maxAnnotationBytes,
  type OwnershipAnnotation,
  readAnnotation,
} from "../api/ownership-annotation.ts";
import { pathId } from "../decide/fields/split.ts";
import type { StoredOwnership } from "../decide/object.ts";

const recordSchema = z.object({
  originals: z.array(z.object({ path: pathSchema, original: optionalValueSchema })),
  spilled: z.optional(z.record(z.string(), fieldListsSchema)),
});

type RecordContent = z.infer<typeof recordSchema>;

interface CachedRecord {
  readonly head: RecordHeader;
  readonly content?: RecordContent;
  /** A digest of the annotation that went with `content` at the end of the last reconcile. */
  readonly annotationDigest?: string;
}

interface DeploymentAnnotation {
  readonly uid: string;
  readonly generation: number;
  readonly stored: string;
  readonly sent: Set<string>;
}

export class OwnershipStore {
  readonly ownerKey: string;
  /** A webhook has dropped or changed an annotation before, so each create is first tried as a dry run. */
  hasLostAnnotation = false;
  readonly #store: RecordStore;
  /** The revert records that may exist, by object key. `content` is set once it has been read or written. */
  readonly #records = new Map<string, CachedRecord>();

  /** By Deployment key: the annotation last seen on the server, and digests of those sent since. */
  readonly #deploymentAnnotations = new Map<string, DeploymentAnnotation>();

  constructor(ownerKey: string, store: RecordStore) {
    this.ownerKey = ownerKey;
    this.#store = store;
  }

  /** Resolves to the keys of the objects that have a record. Some may have been deleted meanwhile. */
  async findRecords(kind: string): Promise<string[]> {
    const heads = (await this.#store.headers()).filter(({ target }) => target.kind === kind);
    for (const head of heads) if (!this.hasRecord(keyOf(head.target))) this.#records.set(keyOf(head.target), { head });
    return heads.map(({ target }) => keyOf(target));
  }

  hasRecord(key: string): boolean {
    return this.#records.has(key);
  }

  async read(object: KubeObject): Promise<StoredOwnership | undefined> {
    const annotation = this.#readAnnotation(object);
    if (annotation === undefined) return undefined;
    const { version, type, created, row, letsGo, revision, retain, orphaned, ancestors, spilled } = annotation;
    const summary = { version, type, created, row, letsGo, revision, retain, orphaned, ancestors };
    const content = usesRecord(annotation) ? await this.#load(object) : undefined;
    const fieldLists: FieldLists = spilled === undefined ? annotation : (content?.spilled?.[spilled] ?? { leaves: [] });
    const originals = new Map(content?.originals.map(({ path, original }) => [pathId(path), original.value]));
    const replaced = new Set(fieldLists.replaced);
    const fields = fieldLists.leaves.map(toOwnedField).flatMap((field, index) => {
      if (!replaced.has(index)) return [field];
      const original = originals.get(pathId(field.path));
      // The original value is lost, and removing the field would lose more. So give up ownership of the field.
      return original === undefined ? [] : [{ ...field, original }];
    });
    const { empties, agreed, defaults } = fieldLists;
    return { ...summary, fields, empties, agreed, defaults: defaults?.map(toOwnedField) };
  }

  /**
   * Returns the annotation for `ownership`, after saving the revert record that it needs. The record stays valid for
   * the object's current annotation too, in case the write fails.
   */
  async prepare(object: KubeObject, ownership: Ownership): Promise<string> {
    const text = await this.#saveRecord(object, ownership);
    this.#deploymentAnnotations.get(keyOf(object.metadata))?.sent.add(hashJson(text, 16));
    return text;
  }

  /** Call with the object as the reconcile left it. */
  async endReconcile(key: string, object: KubeObject | undefined): Promise<void> {
    const stored = object?.kind === "Deployment" ? object.metadata.annotations?.[this.ownerKey] : undefined;
    if (object === undefined || stored === undefined) void this.#deploymentAnnotations.delete(key);
    else {
      const { uid } = object.metadata;
      this.#deploymentAnnotations.set(key, { uid, generation: generationOf(object), stored, sent: new Set() });
    }
    await this.#removeUnusedRecord(key, object);
    const known = this.#records.get(key);
    if (object && known?.content)
      this.#records.set(key, { ...known, annotationDigest: this.#annotationDigest(object) });
  }

  /**
   * Call with the object as the reconcile found it. If the annotation has changed, as after a restore of etcd, the
   * cached record is dropped.
   */
  beginReconcile(object: KubeObject): void {
    const key = keyOf(object.metadata);
    const known = this.#records.get(key);
    if (known?.annotationDigest !== undefined && known.annotationDigest !== this.#annotationDigest(object))
      this.#records.set(key, { head: known.head });
  }

  /** Throws unless the server's reply has the ownership label, and the annotation `text`. */
  assertAnnotated({ metadata }: KubeObject, text: string): void {
    if (metadata.annotations?.[this.ownerKey] === text && metadata.labels?.[this.ownerKey] !== undefined) return;
    this.hasLostAnnotation = true;
    throw new AnnotationNotStoredError(
      `a mutating webhook removes or changes its label or annotation ${this.ownerKey}; exempt those`,
    );
  }

  #annotationDigest({ metadata }: KubeObject): string {
    return hashJson(metadata.annotations?.[this.ownerKey] ?? "", 16);
  }

  /**
   * `kubectl rollout undo` copies an old ReplicaSet's annotations to a Deployment, but leaves its labels. In that case
   * this returns the annotation from before the rollback.
   */
  #readAnnotation(object: KubeObject): OwnershipAnnotation | undefined {
    const { metadata } = object;
    const known = this.#deploymentAnnotations.get(keyOf(metadata));
    const isRewound =
      known?.uid === metadata.uid &&
      // A restore of etcd lowers the generation and rewinds the fields too, so the older annotation is correct.
      generationOf(object) >= known.generation &&
      metadata.labels?.[this.ownerKey] !== undefined &&
      (known.sent.size === 0 || !known.sent.has(this.#annotationDigest(object)));
    const restored = isRewound ? { ...metadata, annotations: { [this.ownerKey]: known.stored } } : metadata;
    return readAnnotation({ ...object, metadata: restored }, this.ownerKey);
  }

  async #saveRecord(object: KubeObject, ownership: Ownership): Promise<string> {
    const fieldLists = fieldListsOf(ownership);
    const whole = formatAnnotation(object, ownership, fieldLists);
    const spilled = Buffer.byteLength(whole) > maxAnnotationBytes ? hashJson(fieldLists, 16) : undefined;
    if (spilled === undefined && fieldLists.replaced === undefined) return whole;
    // Records are keyed by UID, which a new object lacks. Its fields are listed by the write after the create.
    if (object.metadata.uid === undefined) return formatAnnotation(object, ownership, { leaves: [] });
    const current = this.#readAnnotation(object);
    const before = current && usesRecord(current) ? await this.#load(object) : undefined;
    const known = new Map(before?.originals.map((one) => [pathId(one.path), one]));
    const newOriginals = ownership.fields.flatMap(({ path, original: value }) =>
      value === undefined || sameJson(known.get(pathId(path))?.original, { value })
        ? []
        : [{ path, original: { value } }],
    );
    if (newOriginals.length > 0 || (spilled !== undefined && before?.spilled?.[spilled] === undefined)) {
      const inUse = new Set(
        [...((await this.read(object))?.fields ?? []), ...ownership.fields].map(({ path }) => pathId(path)),
      );
      for (const one of newOriginals) known.set(pathId(one.path), one);
      const earlier = Object.entries(before?.spilled ?? {}).filter(([key]) => key === current?.spilled);
      await this.#save(object, {
        originals: [...known].flatMap(([id, one]) => (inUse.has(id) ? [one] : [])),
        spilled: Object.fromEntries(spilled === undefined ? earlier : [...earlier, [spilled, fieldLists]]),
      });
    }
    return spilled === undefined ? whole : formatAnnotation(object, ownership, { leaves: [], spilled });
  }

  /** Removes the record under `key` unless `object`, as it is now, has an annotation that needs it. */
  async #removeUnusedRecord(key: string, object: KubeObject | undefined): Promise<void> {
    const { head } = this.#records.get(key) ?? {};
    if (head === undefined) return;
    const annotation = object?.metadata.uid === head.uid ? this.#readAnnotation(object) : undefined;
    if (annotation !== undefined && usesRecord(annotation)) return;
    await this.#store.remove(head);
    this.#records.delete(key);
  }

  async #load(object: KubeObject): Promise<RecordContent | undefined> {
    const [key, head] = [keyOf(object.metadata), headOf(object)];
    const known = this.#records.get(key);
    if (known?.head.uid === head.uid && known.content !== undefined) return known.content;
    await this.#removeUnusedRecord(key, object);
    const content = (await this.#store.load(head, recordSchema)) ?? { originals: [] };
    this.#records.set(key, { head, content });
    return content;
  }

  async #save(object: KubeObject, content: RecordContent): Promise<void> {
    const [key, head] = [keyOf(object.metadata), headOf(object)];
    if (this.#records.get(key)?.head.uid !== head.uid) await this.#removeUnusedRecord(key, object);
    // Drop the cached content first: if the write fails, the record's content is unknown.
    this.#records.set(key, { head });
    await this.#store.save(head, content);
    this.#records.set(key, { head, content });
  }
}

function toOwnedField([path, digest, stored]: FieldLists["leaves"][number]): OwnedField {
  return { path, digest, stored };
}

function generationOf({ metadata }: KubeObject): number {
  return metadata.generation ?? 0;
}

function usesRecord({ replaced, spilled }: OwnershipAnnotation): boolean {
  return replaced !== undefined || spilled !== undefined;
}

/** Uses the group without the version, so that the record survives a change of the kind's preferred version. */
function headOf(object: KubeObject): RecordHeader {
  const { namespace, name, uid } = object.metadata;
  return { target: { apiVersion: groupOf(object), kind: object.kind, namespace, name }, uid, basis: "" };
}
