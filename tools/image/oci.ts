/** Types and helpers for the OCI image layout. */
import { createHash } from "node:crypto";

export interface Platform {
  readonly os: string;
  readonly architecture: string;
  readonly variant?: string;
}

export interface Descriptor {
  readonly mediaType: string;
  readonly digest: string;
  readonly size: number;
  readonly platform?: Platform;
}

export const oci = "application/vnd.oci.image";
export const layoutMarker = { imageLayoutVersion: "1.0.0" };

export function digestOf(content: string | Uint8Array): string {
  return `sha256:${createHash("sha256").update(content).digest("hex")}`;
}

export function blobPath({ digest }: Descriptor): string {
  if (!/^sha256:[0-9a-f]{64}$/.test(digest)) throw new Error(`${JSON.stringify(digest)} is no SHA-256 digest`);
  return `blobs/${digest.replace(":", "/")}`;
}

export function describe(mediaType: string, content: string | Uint8Array): Descriptor {
  return { mediaType, digest: digestOf(content), size: Buffer.byteLength(content) };
}
