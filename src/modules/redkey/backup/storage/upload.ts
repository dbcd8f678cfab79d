import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  ListMultipartUploadsCommand,
  UploadPartCommand,
} from "@aws-sdk/client-s3";
import { type Folder, md5Of } from "./folder.ts";
import { NotInBucket } from "./storage-errors.ts";

const mebibyte = 2 ** 20;
const maxParts = 10_000;

/** Some stores need all parts to be of one size. It is chosen so that twice the expected bytes still fit. */
export function partBytesFor(expectedBytes: number): number {
  return mebibyte * Math.max(5, Math.ceil((2 * expectedBytes) / maxParts / mebibyte));
}

/** Writes a file of unknown size, which appears only when it is whole. One part fills while another is sent. */
export class Upload {
  readonly #folder: Folder;
  readonly #name: string;
  readonly #parts: CompletedPart[] = [];
  #filling: Buffer;
  #spare: Buffer | undefined;
  #filled = 0;
  #id: string | undefined;
  #sending: Promise<void> | undefined;

  constructor(folder: Folder, name: string, expectedBytes: number) {
    this.#folder = folder;
    this.#name = name;
    this.#filling = Buffer.allocUnsafe(partBytesFor(expectedBytes));
  }

  async write(chunk: Buffer): Promise<void> {
    for (let offset = 0; offset < chunk.length; ) {
      if (this.#filled === this.#filling.length) await this.#startPart();
      const count = chunk.copy(this.#filling, this.#filled, offset);
      this.#filled += count;
      offset += count;
    }
  }

  async finish(): Promise<void> {
    if (this.#sending === undefined) return this.#folder.put(this.#name, this.#filling.subarray(0, this.#filled));
    await this.#startPart();
    await this.#sending;
    const command = new CompleteMultipartUploadCommand({
      ...this.#folder.addressOf(this.#name),
      UploadId: this.#id,
      MultipartUpload: { Parts: this.#parts },
    });
    await this.#folder.write("write", this.#name, (client, options) => client.send(command, options));
  }

  async #startPart(): Promise<void> {
    await this.#sending;
    const full = this.#filling;
    this.#sending = this.#send(full.subarray(0, this.#filled));
    // The next part, or `finish`, reports a failure.
    this.#sending.catch(() => undefined);
    this.#filling = this.#spare ?? Buffer.allocUnsafe(full.length);
    this.#spare = full;
    this.#filled = 0;
  }

  async #send(Body: Buffer): Promise<void> {
    const [folder, name] = [this.#folder, this.#name];
    const address = folder.addressOf(name);
    const PartNumber = this.#parts.length + 1;
    if (PartNumber > maxParts) throw new Error(`cannot write ${folder.url}/${name}: it outgrew ${maxParts} parts`);
    if (this.#id === undefined) {
      const create = new CreateMultipartUploadCommand(address);
      this.#id = (await folder.write("write", name, (client, options) => client.send(create, options))).UploadId;
    }
    const part = new UploadPartCommand({ ...address, UploadId: this.#id, PartNumber, Body, ContentMD5: md5Of(Body) });
    const { ETag } = await folder.write("write", name, (client, options) => client.send(part, options));
    this.#parts.push({ PartNumber, ETag });
  }
}

/** Aborts the unfinished uploads of the files whose names begin with `start` and match `names`. */
export async function abortUploads(folder: Folder, start: string, names: RegExp): Promise<void> {
  const list = new ListMultipartUploadsCommand({ Bucket: folder.bucket, Prefix: folder.prefix + start });
  const reply = await folder.request("list the uploads in", "", (client, options) => client.send(list, options));
  for (const { Key, UploadId } of reply.Uploads ?? []) {
    const name = Key?.startsWith(folder.prefix) ? Key.slice(folder.prefix.length) : "";
    if (!names.test(name) || !UploadId) continue;
    const abort = new AbortMultipartUploadCommand({ ...folder.addressOf(name), UploadId });
    try {
      await folder.write("abort an upload of", name, (client, options) => client.send(abort, options));
    } catch (error) {
      if (!(error instanceof NotInBucket)) throw error;
    }
  }
}
