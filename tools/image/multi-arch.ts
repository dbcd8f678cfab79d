/** The bundle has no native code, so one layer serves on every architecture that a base image has. */
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import type { Image } from "./image.ts";
import { blobPath, type Descriptor, describe, digestOf, layoutMarker, oci, type Platform } from "./oci.ts";
import { writeTar } from "./tar.ts";

export const architectures: readonly string[] = ["amd64", "arm64", "ppc64le", "s390x"];

export interface Built {
  /** Of the index of all its architectures. */
  readonly digest: string;
  readonly baseDigest: string;
  readonly architectures: readonly string[];
}

interface Config extends Platform {
  readonly config?: { readonly Entrypoint?: readonly string[] | null; readonly Labels?: object | null };
  readonly rootfs: { readonly diff_ids: readonly string[] };
  readonly history?: readonly object[];
}

interface BaseImage {
  readonly config: Config;
  readonly layers: readonly Descriptor[];
}

/**
 * Puts `image` on the Node.js base in the OCI layout `baseFolder`, and writes a layout to the new folder `target`. Equal
 * inputs give equal digests. Without `wanted`, it takes those of our architectures that the base has.
 */
export async function writeOnBase(
  image: Image,
  baseFolder: string,
  target: string,
  wanted?: readonly string[],
): Promise<Built> {
  const { manifests: roots = [] } = await readFile(join(baseFolder, "index.json"), "utf8").then(JSON.parse, (cause) => {
    throw new Error(`${baseFolder} is no OCI layout: it has no index.json`, { cause });
  });
  const found = (await imagesUnder(baseFolder, roots)).filter(({ config }) => config.os === "linux");
  const has = found.map(({ config }) => config.architecture);
  const chosen = wanted ?? architectures.filter((one) => has.includes(one));
  const missing = chosen.length === 0 ? architectures : chosen.filter((one) => !has.includes(one));
  if (missing.length > 0)
    throw new Error(`the base has no linux/${missing.join(", linux/")}; it has ${has.join(", ") || "no Linux image"}`);

  await mkdir(join(target, "blobs/sha256"), { recursive: true });
  const put = async (mediaType: string, content: string | Uint8Array): Promise<Descriptor> => {
    const descriptor = describe(mediaType, content);
    await writeFile(join(target, blobPath(descriptor)), content);
    return descriptor;
  };
  const putJson = (type: string, value: object): Promise<Descriptor> => {
    const mediaType = `${oci}.${type}.v1+json`;
    return put(mediaType, JSON.stringify(type === "config" ? value : { schemaVersion: 2, mediaType, ...value }));
  };
  const scratch = join(target, "layer.tar");
  const diffId = await writeTar(image.files, scratch);
  const ours = await put(`${oci}.layer.v1.tar+gzip`, gzipSync(await readFile(scratch)));
  await rm(scratch);

  const baseDigest = roots.length === 1 ? roots[0].digest : digestOf(await readFile(join(baseFolder, "index.json")));
  const annotations = { ...image.labels, "org.opencontainers.image.base.digest": baseDigest };
  const manifests: Descriptor[] = [];
  for (const { config, layers } of chosen.flatMap((one) => found[has.indexOf(one)] ?? [])) {
    const below: Descriptor[] = [];
    for (const layer of layers) below.push(await put(ociLayerType(layer), await blobIn(baseFolder, layer)));
    const ownConfig = await putJson("config", configFor(image, config, diffId));
    const manifest = await putJson("manifest", { config: ownConfig, layers: [...below, ours], annotations });
    manifests.push({
      ...manifest,
      platform: { os: "linux", architecture: config.architecture, variant: config.variant },
    });
  }
  const index = await putJson("index", { manifests, annotations });
  const named = { ...index, annotations: { "org.opencontainers.image.ref.name": image.name } };
  await writeFile(join(target, "index.json"), JSON.stringify({ schemaVersion: 2, manifests: [named] }));
  await writeFile(join(target, "oci-layout"), JSON.stringify(layoutMarker));
  return { digest: index.digest, baseDigest, architectures: chosen };
}

async function imagesUnder(folder: string, descriptors: readonly Descriptor[]): Promise<BaseImage[]> {
  const read = async <T>(descriptor: Descriptor): Promise<T> => JSON.parse(String(await blobIn(folder, descriptor)));
  const all = descriptors.map(async (descriptor) => {
    const found = await read<{ manifests: Descriptor[] } | { config: Descriptor; layers: Descriptor[] }>(descriptor);
    if ("manifests" in found) return imagesUnder(folder, found.manifests);
    return [{ config: await read<Config>(found.config), layers: found.layers }];
  });
  return (await Promise.all(all)).flat();
}

async function blobIn(folder: string, descriptor: Descriptor): Promise<Buffer> {
  const path = join(folder, blobPath(descriptor));
  const content = await readFile(path);
  if (digestOf(content) !== descriptor.digest) throw new Error(`${path} does not have its digest`);
  return content;
}

function ociLayerType({ mediaType }: Descriptor): string {
  return mediaType === "application/vnd.docker.image.rootfs.diff.tar.gzip" ? `${oci}.layer.v1.tar+gzip` : mediaType;
}

function configFor({ entrypoint: [node, ...args], user, labels }: Image, base: Config, diffId: string): object {
  // A distroless base has Node.js off the PATH, as its entry point.
  const program = base.config?.Entrypoint?.find((path) => basename(path) === node) ?? node;
  const Labels = { ...base.config?.Labels, ...labels };
  return {
    ...base,
    config: { ...base.config, Entrypoint: [program, ...args], Cmd: undefined, User: user, Labels },
    rootfs: { type: "layers", diff_ids: [...base.rootfs.diff_ids, diffId] },
    history: base.history && [...base.history, { created_by: "keelson" }],
  };
}
