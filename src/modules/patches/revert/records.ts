/** Revert records: one Secret for each Patch and target, in the operator's namespace. */
import * as z from "zod/mini";
import { hashJson } from "../../../formats/hash.ts";
import { isJsonObject, type Json, type JsonObject, parseJson, stringifyJson } from "../../../formats/json.ts";
import { fitsDepth, maxDepth } from "../../../formats/patch/tree.ts";
import type { Client } from "../../../kube/client.ts";
import { ApiError } from "../../../kube/errors.ts";
import { Secret } from "../../../kube/kinds.ts";
import { type KubeObject, keyOf } from "../../../kube/objects.ts";
import { unreachable } from "../act/refusal.ts";
import { describeTarget, type TargetRef } from "../api/target.ts";
import { Failure } from "../failure.ts";
import type { Field } from "./fields.ts";

export const recordLabel = "keelson.dev/revert-of";
export const patchAnnotation = "keelson.dev/patch";
const versionAnnotation = "keelson.dev/format-version";
const targetAnnotation = "keelson.dev/target";
const dataKey = "record.json";
const maxBytes = 2 ** 20;

/** What is known of a record without opening it. */
export interface RecordHead {
  readonly target: TargetRef;
  readonly uid: string;
  /** A hash of the entries that the fields have last been compared with. */
  readonly basis: string;
}

export interface Records {
  load(head: RecordHead): Promise<readonly Field[]>;
  save(head: RecordHead, fields: readonly Field[]): Promise<void>;
  remove(head: RecordHead): Promise<void>;
}

const json = z.custom<Json>((value) => fitsDepth(value as Json, maxDepth));
const keys = json.check(z.refine((value) => isJsonObject(value) && Object.keys(value).length > 0));
const count = z.int().check(z.nonnegative());
// Strict, since a value under another name would read as none, and its field would be deleted instead of restored.
const held = z.strictObject({ value: z.optional(json) });
const step = z.union([
  z.string(),
  z.strictObject({ keys: keys as z.ZodMiniType<JsonObject> }),
  z.strictObject({ value: json }),
]);
const fieldsSchema = z.object({
  fields: z.array(
    z.object({
      authors: z.array(z.object({ name: z.string(), hash: z.string() })),
      path: z.array(step).check(z.minLength(1), z.maxLength(maxDepth)),
      shown: z.string(),
      original: held,
      written: held,
      earlier: z.optional(held),
      existed: z.optional(count),
      index: z.optional(count),
    }),
  ),
});
const headSchema = z.object({
  target: z.object({ apiVersion: z.string(), kind: z.string(), namespace: z.optional(z.string()), name: z.string() }),
  uid: z.string(),
  basis: z.string(),
});

export function recordName(patchUid: string, { target, uid }: Pick<RecordHead, "target" | "uid">): string {
  return `keelson-revert-${hashJson([patchUid, uid, target.apiVersion], 32)}`;
}

export class SecretRecords implements Records {
  readonly #client: Client;
  readonly #namespace: string | undefined;
  readonly #patch: KubeObject;
  /** Where each record was found, for a reader who does not know the operator's namespace. */
  readonly #foundIn = new Map<string, string | undefined>();

  constructor(client: Client, namespace: string | undefined, patch: KubeObject) {
    this.#client = client;
    this.#namespace = namespace;
    this.#patch = patch;
  }

  /** A record that cannot be understood fails the whole list: it never reads as absent. */
  async heads(): Promise<RecordHead[]> {
    return (await this.#list()).map((secret) => {
      const head = headIn(secret);
      if (this.#namespace === undefined) this.#foundIn.set(head.uid, secret.metadata.namespace);
      return head;
    });
  }

  async load(head: RecordHead): Promise<readonly Field[]> {
    const secret = await this.#client.get(Secret, this.#refOf(head)).catch(this.#blocked("read"));
    return secret === undefined ? [] : fieldsIn(secret);
  }

  async save(head: RecordHead, fields: readonly Field[]): Promise<void> {
    const unsavable = (why: string): Failure => {
      const what = `the old and new values for ${describeTarget(head.target)}`;
      return new Failure("RevertBlocked", `${what} ${why}; set deletionPolicy: Retain`);
    };
    if (fields.some(isTooDeep)) throw unsavable(`are nested more than ${maxDepth} levels deep`);
    const bytes = Buffer.from(stringifyJson({ fields }));
    if (bytes.length > maxBytes) throw unsavable("do not fit in a Secret (1 MiB)");
    const metadata = {
      ...this.#refOf(head),
      labels: { [recordLabel]: this.#patch.metadata.uid, "app.kubernetes.io/managed-by": "keelson" },
      annotations: {
        [versionAnnotation]: "1",
        [patchAnnotation]: keyOf(this.#patch.metadata),
        [targetAnnotation]: stringifyJson(head),
      },
    };
    const secret = { metadata, type: "keelson.dev/revert-record", data: { [dataKey]: bytes.toString("base64") } };
    await this.#client.apply(Secret, secret, { force: true }).catch(this.#blocked("write"));
  }

  async remove(head: RecordHead): Promise<void> {
    await this.#client.delete(Secret, this.#refOf(head)).catch(this.#blocked("delete"));
  }

  /** Whatever their version, since nothing is to be restored from them. */
  async removeAll(): Promise<void> {
    for (const { metadata } of await this.#list())
      await this.#client.delete(Secret, metadata).catch(this.#blocked("delete"));
  }

  #list(): Promise<Secret[]> {
    const labelSelector = { matchLabels: { [recordLabel]: this.#patch.metadata.uid } };
    const query = { namespace: this.#namespace, labelSelector, metadataOnly: true };
    return this.#client.list(Secret, query).catch(this.#blocked("list"));
  }

  #refOf(head: RecordHead): { name: string; namespace: string | undefined } {
    const namespace = this.#namespace ?? this.#foundIn.get(head.uid);
    return { name: recordName(this.#patch.metadata.uid, head), namespace };
  }

  #blocked(verb: string): (error: unknown) => never {
    return (error) => {
      if (!(error instanceof ApiError)) throw unreachable(error);
      const where = this.#namespace === undefined ? "any namespace" : `namespace ${this.#namespace}`;
      const text = `cannot ${verb} revert records, which are Secrets in ${where}: the server answered ${error.code}`;
      throw new Failure("RevertBlocked", text, error.message);
    };
  }
}

/** Such a field could not be read back. */
function isTooDeep({ path, original, written, earlier }: Field): boolean {
  return path.length > maxDepth || [original, written, earlier].some((held) => !fitsDepth(held?.value, maxDepth));
}

export function headIn(secret: KubeObject): RecordHead {
  const { name, labels, annotations } = secret.metadata;
  const head = parsed(secret, headSchema, annotations?.[targetAnnotation]);
  // It is loaded by the name that its head gives, and under any other would read as absent.
  if (recordName(labels?.[recordLabel] ?? "", head) !== name) throw unusable(secret, "is damaged");
  return head;
}

export function fieldsIn(secret: Secret): readonly Field[] {
  return parsed(secret, fieldsSchema, Buffer.from(secret.data?.[dataKey] ?? "", "base64").toString()).fields;
}

function parsed<T>(secret: KubeObject, schema: z.ZodMiniType<T>, text = ""): T {
  const version = secret.metadata.annotations?.[versionAnnotation];
  if (version !== "1") throw unusable(secret, `is in format ${version}, which this Keelson does not know`);
  try {
    return z.parse(schema, parseJson(text));
  } catch {
    throw unusable(secret, "is damaged");
  }
}

function unusable({ metadata }: KubeObject, why: string): Failure {
  const text = `the record in Secret ${keyOf(metadata)} ${why}; deletionPolicy: Retain discards it`;
  return new Failure("RevertBlocked", text);
}
