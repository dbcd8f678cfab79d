/** What the backup engine is given, and what it reports. It knows nothing of Kubernetes. */

import type { NodeClient } from "../../redis/protocol/node-client.ts";
import type { PodRef, SlotRange } from "../../topology/model/types.ts";

/** A bucket, and the credentials for it. The operator's own credentials are never used. */
export interface Bucket {
  /** Absent means Amazon S3. */
  readonly endpoint?: string;
  readonly region?: string;
  readonly bucket: string;
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
  /** The endpoint's authorities as PEM, in place of the system's. */
  readonly ca?: string;
}

/** One backup's folder in a bucket. `path` has no slash at either end. */
export interface Location {
  readonly bucket: Bucket;
  readonly path: string;
}

export interface Shard {
  readonly primary: PodRef;
  /** The replicas that are in sync. */
  readonly replicas: readonly PodRef[];
  /** Absent for a server that is not in a cluster. */
  readonly slots?: readonly SlotRange[];
}

export interface Progress {
  readonly stage: "Copying" | "Verifying";
  readonly keys: number;
  readonly bytes: number;
  /** An estimate while a backup is copied. */
  readonly totalKeys: number;
}

export interface TransferContext {
  /** A client with a connection of its own, which the caller must close. */
  connect(pod: PodRef): Promise<NodeClient>;
  /** Throws once leadership is lost. Called before each write to the bucket. */
  beforeWrite(): void;
  onProgress(progress: Progress): void;
  readonly signal: AbortSignal;
}

export interface Summary {
  /** When the backup began, in RFC 3339. */
  readonly time: string;
  readonly keys: number;
  readonly bytes: number;
  readonly shards: number;
  /** Such as `Valkey 9.1.0`. */
  readonly engine: string;
}
