/** Records of the values that writes have replaced: one Secret for each writer and target, in the operator's namespace. */

import * as z from "zod/mini";
import type { Path } from "../../formats/field-path.ts";
import { hashJson } from "../../formats/hash.ts";
import {
  fitsDepth,
  isJsonObject,
  type Json,
  type JsonObject,
  maxDepth,
  parseJson,
  stringifyJson,
} from "../../formats/json.ts";
import type { Client } from "../../kube/client/client.ts";
import { ApiError } from "../../kube/errors.ts";
import { Secret } from "../../kube/objects/kinds.ts";
import { type Kind, type KubeObject, keyOf, type ObjectRef } from "../../kube/objects/object.ts";
import { secretText } from "../../kube/objects/secret-data.ts";
import type { RbacRule } from "../../kube/rbac/access-review.ts";
import { denialReason } from "../status/write-errors.ts";

export const recordLabel = "keelson.dev/revert-of";
const versionAnnotation = "keelson.dev/format-version";
const targetAnnotation = "keelson.dev/target";
const dataKey = "record.json";
const maxBytes = 2 ** 20;

/** The RBAC rules needed in the operator's namespace. */
export const recordRules: readonly RbacRule[] = [
  { group: "", resource: "secrets", verbs: ["get", "list", "create", "patch", "delete"] },
];

/** The part of a record that is stored in an annotation, so that it can be listed without the Secret's data. */
export interface RecordHeader {
  readonly target: Kind & ObjectRef;
  readonly uid: string;
  /** A hash of the spec that the record has last been compared with. */
  readonly basis: string;
}

export interface RecordOwner {
  /** The value of the label by which its records are found. */
  readonly id: string;
  /** Put on each record, to name the owner for a person. */
  readonly annotations: Readonly<Record<string, string>>;
}

/** Its message holds no value from a record. */
export class RecordError extends Error {
  readonly why: "too-large" | "unusable" | "refused";

  constructor(why: RecordError["why"], message: string, options?: ErrorOptions) {
    super(message, options);
    this.why = why;
  }
}

const json = z.custom<Json>((value) => fitsDepth(value as Json, maxDepth));
const keys = json.check(z.refine((value) => isJsonObject(value) && Object.keys(value).length > 0));

/** Strict, since a value under another name would read as none, and its field would be deleted instead of restored. */
export const optionalValueSchema = z.strictObject({ value: z.optional(json) });
const item = z.union([z.strictObject({ keys: keys as z.ZodMiniType<JsonObject> }), z.strictObject({ value: json })]);
export const pathSchema: z.ZodMiniType<Path> = z
  .array(z.union([z.string(), z.int().check(z.nonnegative()), item, z.strictObject({ order: z.array(item) })]))
  .check(z.minLength(1), z.maxLength(maxDepth));

const headerSchema = z.object({
  target: z.object({ apiVersion: z.string(), kind: z.string(), namespace: z.optional(z.string()), name: z.string() }),
  uid: z.string(),
  basis: z.string(),
});

export function recordName(ownerId: string, { target, uid }: Pick<RecordHeader, "target" | "uid">): string {
  return `keelson-revert-${hashJson([ownerId, uid, target.apiVersion], 32)}`;
}

/** Where one writer keeps its records. Each method throws `RecordError`. */
export interface RecordStore {
  /** A record that cannot be understood fails the whole list: it never reads as absent. */
  headers(): Promise<RecordHeader[]>;
  load<T>(header: RecordHeader, schema: z.ZodMiniType<T>): Promise<T | undefined>;
  save(header: RecordHeader, content: object): Promise<void>;
  remove(header: RecordHeader): Promise<void>;
}

export class SecretRecordStore implements RecordStore {
  readonly #client: Client;
  readonly #namespace: string | undefined;
  readonly #owner: RecordOwner;
  /** Where each record was found, for a reader who does not know the operator's namespace. */
  readonly #foundIn = new Map<string, string | undefined>();
  /** The server stored the last record as it was sent, so the next needs no dry run. */
  #storesUnchanged = false;

  constructor(client: Client, namespace: string | undefined, owner: RecordOwner) {
    this.#client = client;
    this.#namespace = namespace;
    this.#owner = owner;
  }

  async headers(): Promise<RecordHeader[]> {
    return (await this.#list()).map((secret) => {
      const header = parseRecordHeader(secret);
      if (this.#namespace === undefined) this.#foundIn.set(header.uid, secret.metadata.namespace);
      return header;
    });
  }

  async load<T>(header: RecordHeader, schema: z.ZodMiniType<T>): Promise<T | undefined> {
    if (this.#namespace === undefined && this.#foundIn.size === 0) await this.headers();
    if (this.#refOf(header).namespace === undefined) return undefined;
    const secret = await this.#client.get(Secret, this.#refOf(header)).catch(this.#refused("read"));
    return secret && parseRecordContent(secret, schema);
  }

  async save(header: RecordHeader, content: object): Promise<void> {
    const bytes = Buffer.from(stringifyJson(content));
    if (bytes.length > maxBytes) throw new RecordError("too-large", "do not fit in a Secret (1 MiB)");
    const metadata = {
      ...this.#refOf(header),
      labels: { [recordLabel]: this.#owner.id, "app.kubernetes.io/managed-by": "keelson" },
      annotations: { [versionAnnotation]: "1", ...this.#owner.annotations, [targetAnnotation]: stringifyJson(header) },
    };
    const secret = { metadata, type: "keelson.dev/revert-record", data: { [dataKey]: bytes.toString("base64") } };
    // Dry-run first: a record that a webhook has changed would block its target even after the webhook was fixed.
    for (const dryRun of this.#storesUnchanged ? [false] : [true, false]) {
      const stored = await this.#client.apply(Secret, secret, { force: true, dryRun }).catch(this.#refused("write"));
      const { labels, annotations } = stored.metadata;
      this.#storesUnchanged =
        stored.data?.[dataKey] === secret.data[dataKey] &&
        labels?.[recordLabel] === this.#owner.id &&
        Object.entries(metadata.annotations).every(([key, value]) => annotations?.[key] === value);
      if (this.#storesUnchanged) continue;
      const why = "a mutating webhook changes their data, or their keelson.dev labels or annotations";
      throw this.#refusal("write", why);
    }
  }

  async remove(header: RecordHeader): Promise<void> {
    if (this.#refOf(header).namespace === undefined) return;
    await this.#client.delete(Secret, this.#refOf(header)).catch(this.#refused("delete"));
  }

  /** Deletes records of unknown format versions too, since nothing is to be restored from them. */
  async removeAll(): Promise<void> {
    for (const { metadata } of await this.#list())
      await this.#client.delete(Secret, metadata).catch(this.#refused("delete"));
  }

  #list(): Promise<Secret[]> {
    const labelSelector = { matchLabels: { [recordLabel]: this.#owner.id } };
    const query = { namespace: this.#namespace, labelSelector, metadataOnly: true };
    return this.#client.list(Secret, query).catch(this.#refused("list"));
  }

  #refOf(header: RecordHeader): { name: string; namespace: string | undefined } {
    return { name: recordName(this.#owner.id, header), namespace: this.#namespace ?? this.#foundIn.get(header.uid) };
  }

  #refused(verb: string): (error: unknown) => never {
    return (cause) => {
      if (!(cause instanceof ApiError)) throw cause;
      const why = denialReason(cause);
      throw this.#refusal(verb, `the server answered ${cause.code}${why && `: ${why}`}`, cause);
    };
  }

  #refusal(verb: string, why: string, cause?: ApiError): RecordError {
    const where = this.#namespace === undefined ? "any namespace" : `namespace ${this.#namespace}`;
    return new RecordError("refused", `cannot ${verb} revert records, which are Secrets in ${where}: ${why}`, {
      cause,
    });
  }
}

export function parseRecordHeader(secret: KubeObject): RecordHeader {
  const { name, labels, annotations } = secret.metadata;
  const header = parsed(secret, headerSchema, annotations?.[targetAnnotation]);
  // A record is loaded by the name derived from its header. Under another name it would look absent.
  if (recordName(labels?.[recordLabel] ?? "", header) !== name) throw unusable(secret, "is damaged");
  return header;
}

export function parseRecordContent<T>(secret: Secret, schema: z.ZodMiniType<T>): T {
  return parsed(secret, schema, secretText(secret, dataKey));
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

function unusable({ metadata }: KubeObject, why: string): RecordError {
  return new RecordError("unusable", `the record in Secret ${keyOf(metadata)} ${why}`);
}
