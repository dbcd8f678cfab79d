/** Loads and saves a Patch's revert records, which are Secrets in the operator's namespace. */

import { fitsDepth, maxDepth } from "../../../../formats/json.ts";
import { messageOf } from "../../../../formats/text.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { type KubeObject, keyOf } from "../../../../kube/objects/object.ts";
import { RecordError, type RecordHeader, SecretRecordStore } from "../../../../runtime/target-writes/revert-records.ts";
import { Failure } from "../../api/failure.ts";
import { connectionFailure } from "../../api/request-failures.ts";
import { type ChangedField, ownerAnnotation, recordSchema } from "../../api/revert-record.ts";
import { describeTarget } from "../../api/target.ts";

export interface PatchRecords {
  load(header: RecordHeader): Promise<readonly ChangedField[]>;
  save(header: RecordHeader, fields: readonly ChangedField[]): Promise<void>;
  remove(header: RecordHeader): Promise<void>;
}

/** Each method throws `Failure`. */
export class SecretPatchRecords implements PatchRecords {
  readonly #store: SecretRecordStore;

  constructor(client: Client, namespace: string | undefined, { metadata }: KubeObject) {
    const annotations = { [ownerAnnotation]: keyOf(metadata) };
    this.#store = new SecretRecordStore(client, namespace, { id: metadata.uid, annotations });
  }

  headers(): Promise<RecordHeader[]> {
    return this.#store.headers().catch(blocked);
  }

  async load(header: RecordHeader): Promise<readonly ChangedField[]> {
    return (await this.#store.load(header, recordSchema).catch(blocked))?.fields ?? [];
  }

  async save(header: RecordHeader, fields: readonly ChangedField[]): Promise<void> {
    const unsavable = (why: string): Failure => {
      const what = `the old and new values for ${describeTarget(header.target)}`;
      return new Failure("RevertBlocked", `${what} ${why}; set deletionPolicy: Retain`);
    };
    if (fields.some(isTooDeep)) throw unsavable(`are nested more than ${maxDepth} levels deep`);
    await this.#store.save(header, { fields }).catch((error: unknown) => {
      if (error instanceof RecordError && error.why === "too-large") throw unsavable(error.message);
      blocked(error);
    });
  }

  remove(header: RecordHeader): Promise<void> {
    return this.#store.remove(header).catch(blocked);
  }

  removeAll(): Promise<void> {
    return this.#store.removeAll().catch(blocked);
  }
}

function blocked(error: unknown): never {
  if (!(error instanceof RecordError)) throw connectionFailure(error);
  if (error.why === "refused") throw new Failure("RevertBlocked", error.message, messageOf(error.cause ?? error));
  throw new Failure("RevertBlocked", `${error.message}; deletionPolicy: Retain discards it`);
}

/** Such a field could not be read back. */
function isTooDeep({ path, original, written, earlier }: ChangedField): boolean {
  return path.length > maxDepth || [original, written, earlier].some((held) => !fitsDepth(held?.value, maxDepth));
}
