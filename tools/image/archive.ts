import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { mkdtemp, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import tar from "tar-stream";
import type { Base, Image, ImageFile } from "./image.ts";

interface Descriptor {
  readonly mediaType: string;
  readonly digest: string;
  readonly size: number;
}

const oci = "application/vnd.oci.image";
const platform = { os: "linux", architecture: process.arch === "x64" ? "amd64" : process.arch };
const blobPath = ({ digest }: Descriptor): string => `blobs/${digest.replace(":", "/")}`;

/** Writes images as one tar that is both an OCI layout and what `docker load` reads. Equal inputs give equal bytes. */
export async function writeArchive(images: readonly Image[], target: string, signal?: AbortSignal): Promise<void> {
  if (process.platform !== "linux")
    throw new Error("images are assembled from this machine's programs, so it must run Linux");
  const work = await mkdtemp(`${target}.`);
  const blobs = new Map<string, ImageFile>();
  const add = (descriptor: Descriptor, content: { from: string } | { text: string }): Descriptor => {
    blobs.set(descriptor.digest, { path: blobPath(descriptor), ...content });
    return descriptor;
  };
  const addJson = (type: string, value: object): Descriptor => {
    const text = JSON.stringify(value);
    const digest = `sha256:${createHash("sha256").update(text).digest("hex")}`;
    return add({ mediaType: `${oci}.${type}.v1+json`, digest, size: Buffer.byteLength(text) }, { text });
  };
  let layerCount = 0;
  const addLayer = async (files: readonly ImageFile[]): Promise<Descriptor> => {
    const from = join(work, String(layerCount++));
    const digest = await writeTar(files, from, signal);
    return add({ mediaType: `${oci}.layer.v1.tar`, digest, size: (await stat(from)).size }, { from });
  };

  try {
    const bases = new Map<Base, Descriptor>();
    const [manifests, dockerManifests]: [object[], object[]] = [[], []];
    for (const { name, base, files, entrypoint, user } of images) {
      if (base && !bases.has(base)) bases.set(base, await addLayer(await base.files(signal)));
      const layers = [base && bases.get(base), await addLayer(files)].filter((layer) => layer !== undefined);
      const config = addJson("config", {
        ...platform,
        config: { Entrypoint: entrypoint, User: user, Env: ["PATH=/usr/local/bin:/usr/bin:/bin"] },
        rootfs: { type: "layers", diff_ids: layers.map(({ digest }) => digest) },
      });
      const manifest = addJson("manifest", { schemaVersion: 2, mediaType: `${oci}.manifest.v1+json`, config, layers });
      const annotations = { "io.containerd.image.name": name, "org.opencontainers.image.ref.name": name };
      manifests.push({ ...manifest, platform, annotations });
      dockerManifests.push({ Config: blobPath(config), RepoTags: [name], Layers: layers.map(blobPath) });
    }
    const documents = {
      "oci-layout": { imageLayoutVersion: "1.0.0" },
      "index.json": { schemaVersion: 2, manifests },
      "manifest.json": dockerManifests,
    };
    const index = Object.entries(documents).map(([path, value]) => ({ path, text: JSON.stringify(value) }));
    await writeTar([...index, ...blobs.values()], target, signal);
  } finally {
    await rm(work, { recursive: true });
  }
}

/** Resolves to the digest of what it wrote. */
export async function writeTar(files: readonly ImageFile[], target: string, signal?: AbortSignal): Promise<string> {
  const pack = tar.pack();
  const hash = createHash("sha256");
  async function* hashed(): AsyncGenerator<Buffer> {
    for await (const chunk of pack as AsyncIterable<Buffer>) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await Promise.all([pipeline(hashed(), createWriteStream(target), { signal }), fill(pack, files)]);
  return `sha256:${hash.digest("hex")}`;
}

async function fill(pack: ReturnType<typeof tar.pack>, files: readonly ImageFile[]): Promise<void> {
  const header = { mtime: new Date(0), uid: 0, gid: 0 };
  const folders = new Set(["."]);
  const addFolder = (name: string, mode = 0o755): void => {
    if (folders.has(name)) return;
    addFolder(dirname(name));
    folders.add(name);
    pack.entry({ ...header, name: `${name}/`, type: "directory", mode }, "");
  };
  for (const file of files) {
    const name = file.path.replace(/^\//, "");
    addFolder(dirname(name));
    if ("folderMode" in file) addFolder(name, file.folderMode);
    else if ("linkTo" in file) pack.entry({ ...header, name, type: "symlink", linkname: file.linkTo }, "");
    else if ("text" in file) pack.entry({ ...header, name, mode: file.executable ? 0o755 : 0o644 }, file.text);
    else {
      const { size, mode } = await stat(file.from);
      const entry = pack.entry({ ...header, name, size, mode: mode & 0o111 ? 0o755 : 0o644 });
      await pipeline(
        createReadStream(file.from, { highWaterMark: 2 ** 20 }),
        entry as unknown as NodeJS.WritableStream,
      );
    }
  }
  pack.finalize();
}
