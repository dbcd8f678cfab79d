import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  CreateBucketCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  ListMultipartUploadsCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type S3Client,
} from "@aws-sdk/client-s3";
import { createS3Client } from "../../../src/modules/redkey/backup/storage/s3-client.ts";
import type { Bucket } from "../../../src/modules/redkey/backup/transfer/types.ts";
import { freePorts } from "../../../tools/cluster/local.ts";
import { until } from "../../../tools/common/wait.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { installAlone } from "./redis-servers.ts";

/** With these, MinIO opens no console and contacts nothing. */
export const quietMinio = { MINIO_UPDATE: "off", MINIO_BROWSER: "off", MINIO_CALLHOME_ENABLE: "off" } as const;

export interface MinioOptions {
  /** As PEM. The certificate must be for 127.0.0.1. */
  readonly tls?: { readonly cert: string; readonly key: string; readonly ca: string };
}

/** A real MinIO on loopback, with one empty bucket. */
export class Minio {
  readonly bucket: Bucket;
  readonly client: S3Client;
  readonly #folder: string;
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;

  private constructor(bucket: Bucket, folder: string, child: ChildProcess) {
    this.bucket = bucket;
    this.client = createS3Client(bucket);
    this.#folder = folder;
    this.#child = child;
    this.#exited = once(child, "close");
  }

  static async start({ tls }: MinioOptions = {}): Promise<Minio> {
    const program = join(await installAlone(packages.minio), "minio");
    const folder = await mkdtemp(join(tmpdir(), "keelson-minio-"));
    const certificates = join(folder, "certificates");
    await mkdir(certificates);
    if (tls !== undefined) {
      await writeFile(join(certificates, "public.crt"), tls.cert);
      await writeFile(join(certificates, "private.key"), tls.key);
    }
    const address = `127.0.0.1:${(await freePorts(1))[0]}`;
    const endpoint = `${tls === undefined ? "http" : "https"}://${address}`;
    const bucket = { endpoint, bucket: "backups", accessKeyId: "keelson", secretAccessKey: randomUUID(), ca: tls?.ca };
    const credentials = { MINIO_ROOT_USER: bucket.accessKeyId, MINIO_ROOT_PASSWORD: bucket.secretAccessKey };
    const args = ["server", "--quiet", "--address", address, "--certs-dir", certificates, join(folder, "data")];
    const env = { HOME: folder, PATH: process.env.PATH, ...quietMinio, ...credentials };
    const minio = new Minio(bucket, folder, spawn(program, args, { env, stdio: "ignore" }));
    try {
      const create = (): Promise<unknown> => minio.client.send(new CreateBucketCommand({ Bucket: bucket.bucket }));
      await until("MinIO to start", create, { everyMs: 20, timeoutMs: 60_000 });
      return minio;
    } catch (error) {
      await minio.remove();
      throw error;
    }
  }

  async list(Prefix: string): Promise<string[]> {
    const { Contents = [] } = await this.client.send(new ListObjectsV2Command({ Bucket: this.bucket.bucket, Prefix }));
    return Contents.map(({ Key = "" }) => Key);
  }

  async read(Key: string): Promise<Buffer> {
    const { Body } = await this.client.send(new GetObjectCommand({ Bucket: this.bucket.bucket, Key }));
    return Buffer.from((await Body?.transformToByteArray()) ?? []);
  }

  async write(Key: string, Body: Buffer | string): Promise<void> {
    await this.client.send(new PutObjectCommand({ Bucket: this.bucket.bucket, Key, Body }));
  }

  async delete(Key: string): Promise<void> {
    await this.client.send(new DeleteObjectCommand({ Bucket: this.bucket.bucket, Key }));
  }

  /** How many unfinished uploads this one file has. */
  async uploadsOf(key: string): Promise<number> {
    const command = new ListMultipartUploadsCommand({ Bucket: this.bucket.bucket, Prefix: key });
    return (await this.client.send(command)).Uploads?.length ?? 0;
  }

  async remove(): Promise<void> {
    this.client.destroy();
    this.#child.kill("SIGKILL");
    await this.#exited;
    await rm(this.#folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
