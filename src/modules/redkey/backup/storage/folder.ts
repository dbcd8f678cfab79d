import { createHash } from "node:crypto";
import type { Readable } from "node:stream";
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type S3Client,
} from "@aws-sdk/client-s3";
import { Deadline, orAbort } from "../../../../kube/async/timing.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { chunksOf, codeOf, stallMs } from "../transfer/chunks.ts";
import type { Location, TransferContext } from "../transfer/types.ts";
import { createS3Client } from "./s3-client.ts";
import { storageError } from "./storage-errors.ts";

export type StorageContext = Pick<TransferContext, "beforeWrite" | "signal">;

export interface StoredFile {
  /** From the folder on. */
  readonly name: string;
  readonly bytes: number;
  readonly modifiedAtMs: number;
}

/** A file that is read in several requests. The first notes its ETag, and the later ones must find the same. */
export interface FileVersion {
  readonly name: string;
  etag?: string;
}

type Send<T> = (client: S3Client, options: { readonly abortSignal: AbortSignal }) => Promise<T>;

/** A write may take this many times as long as a read may stall, since it carries a part or joins all of them. */
const writeTimeFactor = 10;
const maxListPages = 20;

/** One backup's folder in a bucket. Every request has a deadline, and stays inside the folder. */
export class Folder {
  /** As `s3://bucket/path`. */
  readonly url: string;
  readonly bucket: string;
  /** Ends in a slash, unless it is empty. */
  readonly prefix: string;
  readonly #client: S3Client;
  readonly #context: StorageContext;
  readonly #timeoutMs: number;
  readonly #close = (): void => this.#client.destroy();

  constructor({ bucket, path }: Location, context: StorageContext, timeoutMs = stallMs) {
    this.bucket = bucket.bucket;
    this.prefix = path === "" ? "" : `${path}/`;
    this.url = `s3://${this.bucket}/${this.prefix}`.slice(0, -1);
    // A store or a proxy may resolve these, and so reach another folder.
    if (/(^|\/)\.{0,2}\//.test(this.prefix) || !/^\w[\w.-]*$/.test(this.bucket)) {
      const fix = `give a plain bucket name, and a path with no ".", ".." or empty part`;
      throw new BlockedError("StorageRefused", `${this.url} is not a usable location; ${fix}`);
    }
    this.#context = context;
    this.#timeoutMs = timeoutMs;
    try {
      this.#client = createS3Client(bucket);
    } catch (error) {
      throw storageError(error, `use ${this.url}`);
    }
    context.signal.addEventListener("abort", this.#close);
  }

  close(): void {
    this.#context.signal.removeEventListener("abort", this.#close);
    this.#close();
  }

  addressOf(name: string): { readonly Bucket: string; readonly Key: string } {
    return { Bucket: this.bucket, Key: this.prefix + name };
  }

  /** The files whose names begin with `start`, subfolders included. It stops after 20 pages. */
  async list(start: string): Promise<StoredFile[]> {
    const files: StoredFile[] = [];
    const Prefix = this.prefix + start;
    let ContinuationToken: string | undefined;
    for (let page = 0; page < maxListPages; page += 1) {
      const command = new ListObjectsV2Command({ Bucket: this.bucket, Prefix, ContinuationToken });
      const reply = await this.request("list", "", (client, options) => client.send(command, options));
      for (const { Key, Size = 0, LastModified } of reply.Contents ?? [])
        if (Key?.startsWith(Prefix))
          files.push({ name: Key.slice(this.prefix.length), bytes: Size, modifiedAtMs: Number(LastModified ?? 0) });
      ContinuationToken = reply.NextContinuationToken;
      if (!reply.IsTruncated || !ContinuationToken) break;
    }
    return files;
  }

  /** A file, or `count` bytes of it. A download that breaks after some progress goes on from where it was. */
  async *read(file: FileVersion, start = 0, count?: number): AsyncGenerator<Buffer, void> {
    const last = count === undefined ? "" : start + count - 1;
    for (let offset = start; ; ) {
      const resumedAt = offset;
      const body = await this.#open(file, offset === 0 && last === "" ? undefined : `bytes=${offset}-${last}`);
      try {
        for await (const chunk of chunksOf(body, this.#timeoutMs)) {
          offset += chunk.length;
          yield chunk;
        }
        return;
      } catch (error) {
        this.#context.signal.throwIfAborted();
        if (offset > resumedAt) continue;
        throw new Error(`cannot read ${this.url}/${file.name}: the download broke off (${codeOf(error) ?? "closed"})`);
      }
    }
  }

  async put(name: string, Body: Buffer): Promise<void> {
    const command = new PutObjectCommand({ ...this.addressOf(name), Body, ContentMD5: md5Of(Body) });
    await this.write("write", name, (client, options) => client.send(command, options));
  }

  async remove(name: string): Promise<void> {
    const command = new DeleteObjectCommand(this.addressOf(name));
    await this.write("delete", name, (client, options) => client.send(command, options));
  }

  async write<T>(verb: string, name: string, send: Send<T>): Promise<T> {
    this.#context.beforeWrite();
    return this.request(verb, name, send, writeTimeFactor * this.#timeoutMs);
  }

  async request<T>(verb: string, name: string, send: Send<T>, timeoutMs = this.#timeoutMs): Promise<T> {
    const action = `${verb} ${this.url}/${name}`;
    this.#context.signal.throwIfAborted();
    const expired = (): Error => new Error(`cannot ${action}: the endpoint did not answer within ${timeoutMs} ms`);
    const deadline = new Deadline(this.#context.signal, timeoutMs, expired);
    try {
      return await orAbort(send(this.#client, { abortSignal: deadline.signal }), deadline.signal);
    } catch (error) {
      throw deadline.aborted ? deadline.aborted.reason : storageError(error, action);
    } finally {
      deadline.end();
    }
  }

  async #open(file: FileVersion, Range: string | undefined): Promise<Readable> {
    const command = new GetObjectCommand({ ...this.addressOf(file.name), Range });
    const reply = await this.request("read", file.name, (client, options) => client.send(command, options));
    const body = reply.Body as Readable;
    file.etag ??= reply.ETag;
    const isSame = reply.ETag === file.etag;
    if (isSame && (Range === undefined || reply.ContentRange !== undefined)) return body;
    body.destroy();
    const problem = isSame ? "the endpoint ignored a request for a part of it" : "it was replaced while it was in use";
    throw new Error(`cannot read ${this.url}/${file.name}: ${problem}`);
  }
}

/** Every store checks this header, and a bucket with Object Lock demands it. */
export function md5Of(body: Buffer): string {
  return createHash("md5").update(body).digest("base64");
}
