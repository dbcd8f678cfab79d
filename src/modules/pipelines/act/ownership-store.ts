/** Keeps the claims of one target: in each object's annotation, with its original values in a revert record. */

import * as z from "zod/mini";
import { hashJson } from "../../../formats/hash.ts";
import { sameJson } from "../../../formats/json.ts";
import { groupOf, type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import {
  optionalValueSchema,
  pathSchema,
  type RecordHeader,
  type RecordStore,
} from "../../../runtime/targets/revert-records.ts";
import type { Claim, ClaimedLeaf } from "../api/ownership.ts";
import {
  type Fields,
  fieldsOf,
  fieldsSchema,
  type Mark,
  markOn,
  markText,
  maxMarkBytes,
} from "../api/ownership-annotation.ts";
import { idOf } from "../decide/fields/split.ts";
import type { StoredClaim } from "../decide/object.ts";

const recordSchema = z.object({
  originals: z.array(z.object({ path: pathSchema, original: optionalValueSchema })),
  spilled: z.optional(z.record(z.string(), fieldsSchema)),
});

type Content = z.infer<typeof recordSchema>;

interface Known {
  readonly head: RecordHeader;
  readonly content?: Content;
  /** A digest of the annotation that went with `content` at the end of the last reconcile. */
  readonly settledMark?: string;
}

interface Landed {
  readonly uid: string;
  readonly generation: number;
  readonly landed: string;
  readonly sent: Set<string>;
}

export class MarkNotStored extends Error {}

export class Claims {
  readonly markKey: string;
  /** The server has dropped or changed a mark, so it may do so again. */
  hasLostMark = false;
  readonly #store: RecordStore;
  /** By the key of their object: the records that may exist, with their content once it has been read or written. */
  readonly #records = new Map<string, Known>();

  /** By the key of their Deployment: the annotation that was last seen to land, and digests of all that were sent since. */
  readonly #marks = new Map<string, Landed>();

  constructor(markKey: string, store: RecordStore) {
    this.markKey = markKey;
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

  async read(object: KubeObject): Promise<StoredClaim | undefined> {
    const mark = this.#markOn(object);
    if (mark === undefined) return undefined;
    const { kind: _, namespace: __, name: ___, uid: ____, spilled, replaced: _____, ...standing } = mark;
    const content = usesRecord(mark) ? await this.#load(object) : undefined;
    const fields: Fields = spilled === undefined ? mark : (content?.spilled?.[spilled] ?? { leaves: [] });
    const originals = new Map(content?.originals.map(({ path, original }) => [idOf(path), original.value]));
    const replaced = new Set(fields.replaced);
    const leafOf = ([path, digest, stored]: Fields["leaves"][number]): ClaimedLeaf => ({ path, digest, stored });
    const leaves = fields.leaves.map(leafOf).flatMap((leaf, index) => {
      if (!replaced.has(index)) return [leaf];
      const original = originals.get(idOf(leaf.path));
      // With its record gone it cannot be restored, and removing it would lose more. It is the object's own from now on.
      return original === undefined ? [] : [{ ...leaf, original }];
    });
    return {
      ...standing,
      leaves,
      empties: fields.empties,
      agreed: fields.agreed,
      defaults: fields.defaults?.map(leafOf),
    };
  }

  /** The annotation for `claim`. The record is written first, and still serves the annotation that the object has now. */
  async prepare(object: KubeObject, claim: Claim): Promise<string> {
    const text = await this.#record(object, claim);
    this.#marks.get(keyOf(object.metadata))?.sent.add(hashJson(text, 16));
    return text;
  }

  /** Call it with the object as a reconcile has left it. */
  async settle(key: string, object: KubeObject | undefined): Promise<void> {
    const landed = object?.kind === "Deployment" ? object.metadata.annotations?.[this.markKey] : undefined;
    if (object === undefined || landed === undefined) void this.#marks.delete(key);
    else this.#marks.set(key, { uid: object.metadata.uid, generation: generationOf(object), landed, sent: new Set() });
    await this.#tidy(key, object);
    const known = this.#records.get(key);
    if (object && known?.content) this.#records.set(key, { ...known, settledMark: this.#markDigest(object) });
  }

  /** Call it with the object as a reconcile finds it. If a restore of etcd has put it back, its record has gone back too. */
  resume(object: KubeObject): void {
    const key = keyOf(object.metadata);
    const known = this.#records.get(key);
    if (known?.settledMark !== undefined && known.settledMark !== this.#markDigest(object))
      this.#records.set(key, { head: known.head });
  }

  /** Throws unless `stored`, the server's answer to a write of the annotation `text`, has that and the label. */
  assertMarked({ metadata }: KubeObject, text: string): void {
    if (metadata.annotations?.[this.markKey] === text && metadata.labels?.[this.markKey] !== undefined) return;
    this.hasLostMark = true;
    throw new MarkNotStored(
      `a mutating webhook removes or changes its label or annotation ${this.markKey}; exempt those`,
    );
  }

  #markDigest({ metadata }: KubeObject): string {
    return hashJson(metadata.annotations?.[this.markKey] ?? "", 16);
  }

  /** `kubectl rollout undo` gives a Deployment the annotations of an old ReplicaSet, and leaves its labels. */
  #markOn(object: KubeObject): Mark | undefined {
    const { metadata } = object;
    const known = this.#marks.get(keyOf(metadata));
    const isRewound =
      known?.uid === metadata.uid &&
      // A restore of etcd rewinds the generation and the fields as well, and their annotation is then the right one.
      generationOf(object) >= known.generation &&
      metadata.labels?.[this.markKey] !== undefined &&
      (known.sent.size === 0 || !known.sent.has(this.#markDigest(object)));
    const restored = isRewound ? { ...metadata, annotations: { [this.markKey]: known.landed } } : metadata;
    return markOn({ ...object, metadata: restored }, this.markKey);
  }

  async #record(object: KubeObject, claim: Claim): Promise<string> {
    const fields = fieldsOf(claim);
    const whole = markText(object, claim, fields);
    const spilled = Buffer.byteLength(whole) > maxMarkBytes ? hashJson(fields, 16) : undefined;
    if (spilled === undefined && fields.replaced === undefined) return whole;
    // A record is found by the object's UID. Until a new object has one, all that its row has is ours anyway.
    if (object.metadata.uid === undefined) return markText(object, claim, { leaves: [] });
    const current = this.#markOn(object);
    const before = current && usesRecord(current) ? await this.#load(object) : undefined;
    const known = new Map(before?.originals.map((one) => [idOf(one.path), one]));
    const news = claim.leaves.flatMap(({ path, original: value }) =>
      value === undefined || sameJson(known.get(idOf(path))?.original, { value })
        ? []
        : [{ path, original: { value } }],
    );
    if (news.length > 0 || (spilled !== undefined && before?.spilled?.[spilled] === undefined)) {
      const inUse = new Set(
        [...((await this.read(object))?.leaves ?? []), ...claim.leaves].map(({ path }) => idOf(path)),
      );
      for (const one of news) known.set(idOf(one.path), one);
      const earlier = Object.entries(before?.spilled ?? {}).filter(([key]) => key === current?.spilled);
      await this.#save(object, {
        originals: [...known].flatMap(([id, one]) => (inUse.has(id) ? [one] : [])),
        spilled: Object.fromEntries(spilled === undefined ? earlier : [...earlier, [spilled, fields]]),
      });
    }
    return spilled === undefined ? whole : markText(object, claim, { leaves: [], spilled });
  }

  /** Removes the record under `key` unless `object`, as it is now, has an annotation that needs it. */
  async #tidy(key: string, object: KubeObject | undefined): Promise<void> {
    const { head } = this.#records.get(key) ?? {};
    if (head === undefined) return;
    const mark = object?.metadata.uid === head.uid ? this.#markOn(object) : undefined;
    if (mark !== undefined && usesRecord(mark)) return;
    await this.#store.remove(head);
    this.#records.delete(key);
  }

  async #load(object: KubeObject): Promise<Content | undefined> {
    const [key, head] = [keyOf(object.metadata), headOf(object)];
    const known = this.#records.get(key);
    if (known?.head.uid === head.uid && known.content !== undefined) return known.content;
    await this.#tidy(key, object);
    const content = (await this.#store.load(head, recordSchema)) ?? { originals: [] };
    this.#records.set(key, { head, content });
    return content;
  }

  async #save(object: KubeObject, content: Content): Promise<void> {
    const [key, head] = [keyOf(object.metadata), headOf(object)];
    if (this.#records.get(key)?.head.uid !== head.uid) await this.#tidy(key, object);
    // If the write fails, nobody knows which content the record has.
    this.#records.set(key, { head });
    await this.#store.save(head, content);
    this.#records.set(key, { head, content });
  }
}

function generationOf({ metadata }: KubeObject): number {
  return metadata.generation ?? 0;
}

function usesRecord({ replaced, spilled }: Mark): boolean {
  return replaced !== undefined || spilled !== undefined;
}

/** By group and not by version, so that a record is still found when the kind's preferred version changes. */
function headOf(object: KubeObject): RecordHeader {
  const { namespace, name, uid } = object.metadata;
  return { target: { apiVersion: groupOf(object), kind: object.kind, namespace, name }, uid, basis: "" };
}
