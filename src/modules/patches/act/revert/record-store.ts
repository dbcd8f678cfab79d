/** A Patch's revert records: the fields that it has changed, for each target. */

import * as z from "zod/mini";
import { fitsDepth, maxDepth } from "../../../../formats/json.ts";
import { messageOf } from "../../../../formats/text.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { type KubeObject, keyOf } from "../../../../kube/objects/object.ts";
import {
  optionalValueSchema,
  pathSchema,
  RecordError,
  type RecordHeader,
  SecretRecordStore,
} from "../../../../runtime/targets/revert-records.ts";
import { Failure } from "../../api/failure.ts";
import { unreachable } from "../../api/request-failures.ts";
import { describeTarget } from "../../api/target.ts";
import type { Field } from "../../decide/revert/changed-fields.ts";

export const patchAnnotation = "keelson.dev/patch";

export interface Records {
  load(head: RecordHeader): Promise<readonly Field[]>;
  save(head: RecordHeader, fields: readonly Field[]): Promise<void>;
  remove(head: RecordHeader): Promise<void>;
}

const count = z.int().check(z.nonnegative());

export const recordSchema = z.object({
  fields: z.array(
    z.object({
      authors: z.array(z.object({ name: z.string(), hash: z.string() })),
      path: pathSchema,
      shown: z.string(),
      original: optionalValueSchema,
      written: optionalValueSchema,
      earlier: z.optional(optionalValueSchema),
      existed: z.optional(count),
      index: z.optional(count),
    }),
  ),
});

/** Each method throws `Failure`. */
export class SecretRecords implements Records {
  readonly #store: SecretRecordStore;

  constructor(client: Client, namespace: string | undefined, { metadata }: KubeObject) {
    const annotations = { [patchAnnotation]: keyOf(metadata) };
    this.#store = new SecretRecordStore(client, namespace, { id: metadata.uid, annotations });
  }

  heads(): Promise<RecordHeader[]> {
    return this.#store.headers().catch(blocked);
  }

  async load(head: RecordHeader): Promise<readonly Field[]> {
    return (await this.#store.load(head, recordSchema).catch(blocked))?.fields ?? [];
  }

  async save(head: RecordHeader, fields: readonly Field[]): Promise<void> {
    const unsavable = (why: string): Failure => {
      const what = `the old and new values for ${describeTarget(head.target)}`;
      return new Failure("RevertBlocked", `${what} ${why}; set deletionPolicy: Retain`);
    };
    if (fields.some(isTooDeep)) throw unsavable(`are nested more than ${maxDepth} levels deep`);
    await this.#store.save(head, { fields }).catch((error: unknown) => {
      if (error instanceof RecordError && error.why === "too-large") throw unsavable(error.message);
      blocked(error);
    });
  }

  remove(head: RecordHeader): Promise<void> {
    return this.#store.remove(head).catch(blocked);
  }

  removeAll(): Promise<void> {
    return this.#store.removeAll().catch(blocked);
  }
}

function blocked(error: unknown): never {
  if (!(error instanceof RecordError)) throw unreachable(error);
  if (error.why === "refused") throw new Failure("RevertBlocked", error.message, messageOf(error.cause ?? error));
  throw new Failure("RevertBlocked", `${error.message}; deletionPolicy: Retain discards it`);
}

/** Such a field could not be read back. */
function isTooDeep({ path, original, written, earlier }: Field): boolean {
  return path.length > maxDepth || [original, written, earlier].some((held) => !fitsDepth(held?.value, maxDepth));
}
