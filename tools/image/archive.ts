import { mkdtemp, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Base, Image, ImageFile } from "./image.ts";
import { blobPath, type Descriptor, describe, layoutMarker, oci } from "./oci.ts";
import { writeTar } from "./tar.ts";

const platform = { os: "linux", architecture: process.arch === "x64" ? "amd64" : process.arch };

/** Writes images as one tar that is both an OCI layout and what `docker load` reads. Equal inputs give equal bytes. */
export async function writeArchive(images: readonly Image[], target: string, signal?: AbortSignal): Promise<void> {
  if (process.platform !== "linux" && images.some(({ base }) => base !== undefined))
    throw new Error("images are assembled from this machine's programs, so it must run Linux; or give --base");
  const work = await mkdtemp(`${target}.`);
  const blobs = new Map<string, ImageFile>();
  const add = (descriptor: Descriptor, content: { from: string } | { text: string }): Descriptor => {
    blobs.set(descriptor.digest, { path: blobPath(descriptor), ...content });
    return descriptor;
  };
  const addJson = (type: string, value: object): Descriptor => {
    const text = JSON.stringify(value);
    return add(describe(`${oci}.${type}.v1+json`, text), { text });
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
    for (const { name, base, files, entrypoint, user, labels } of images) {
      if (base && !bases.has(base)) bases.set(base, await addLayer(await base.files(signal)));
      const layers = [base && bases.get(base), await addLayer(files)].filter((layer) => layer !== undefined);
      const config = addJson("config", {
        ...platform,
        config: { Entrypoint: entrypoint, User: user, Env: ["PATH=/usr/local/bin:/usr/bin:/bin"], Labels: labels },
        rootfs: { type: "layers", diff_ids: layers.map(({ digest }) => digest) },
      });
      const manifest = addJson("manifest", { schemaVersion: 2, mediaType: `${oci}.manifest.v1+json`, config, layers });
      const annotations = { "io.containerd.image.name": name, "org.opencontainers.image.ref.name": name };
      manifests.push({ ...manifest, platform, annotations });
      dockerManifests.push({ Config: blobPath(config), RepoTags: [name], Layers: layers.map(blobPath) });
    }
    const documents = {
      "oci-layout": layoutMarker,
      "index.json": { schemaVersion: 2, manifests },
      "manifest.json": dockerManifests,
    };
    const index = Object.entries(documents).map(([path, value]) => ({ path, text: JSON.stringify(value) }));
    await writeTar([...index, ...blobs.values()], target, signal);
  } finally {
    await rm(work, { recursive: true });
  }
}
