/** The operator's image, with its SBOM. */
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { inRepository } from "../common/paths.ts";
import { progress, run } from "../common/shell.ts";
import { packages } from "../pinned-programs/catalog.ts";
import { program } from "../pinned-programs/install.ts";
import { bundleSbomName, type Component, keelsonComponent, sbomText, sha256Of } from "../sbom.ts";
import { writeArchive } from "./archive.ts";
import type { Image } from "./image.ts";
import { type Built, writeOnBase } from "./multi-arch.ts";
import { digestOf } from "./oci.ts";

export function sbomPathFor(output: string): string {
  return `${output.replace(/\.tar$/, "")}.cdx.json`;
}

/** The base image is read from the Dockerfile, so that it is pinned in one place. */
export async function defaultBase(): Promise<string> {
  return [...(await readFile(inRepository("Dockerfile"), "utf8")).matchAll(/^FROM (\S+)$/gm)].at(-1)?.[1] ?? "";
}

/** For this machine's architecture, from its own programs. The SBOM is of the first image. */
export async function buildArchive(
  images: readonly [Image, ...Image[]],
  output: string,
  signal: AbortSignal,
): Promise<void> {
  await mkdir(dirname(output), { recursive: true });
  await writeArchive(images, output, signal);
  const [{ name, base }] = images;
  const { version } = packages.node24;
  const below: Component[] = [{ type: "application", name: "node", version, purl: `pkg:generic/node@${version}` }];
  for (const file of (await base?.files(signal)) ?? [])
    if ("from" in file)
      below.push({ type: "file", name: file.path, hashes: sha256Of(digestOf(await readFile(file.from))) });
  await writeSbom({ type: "container", name }, below, output);
}

/** `base` is an image to pull, or the folder of an OCI layout. */
export async function buildOnBase(
  image: Image,
  { base, output, architectures }: { base: string; output: string; architectures?: readonly string[] },
  signal: AbortSignal,
): Promise<Built> {
  if (existsSync(output) && !existsSync(join(output, "oci-layout")))
    throw new Error(`${output} is in the way, and is no OCI layout to replace; choose another --output`);
  const scratch = await mkdtemp(join(tmpdir(), "keelson-base-"));
  try {
    const isLocal = existsSync(base);
    if (!isLocal) {
      progress(`Pulling ${base}`);
      await run(await program(packages.crane, signal), ["pull", "--format=oci", base, scratch], { signal });
    }
    await rm(output, { recursive: true, force: true });
    const built = await writeOnBase(image, isLocal ? base : scratch, output, architectures).catch(async (error) => {
      await rm(output, { recursive: true, force: true });
      throw error;
    });
    const below = { type: "container", name: isLocal ? "base" : base, hashes: sha256Of(built.baseDigest) } as const;
    await writeSbom({ type: "container", name: image.name, hashes: sha256Of(built.digest) }, [below], output);
    return built;
  } finally {
    await rm(scratch, { recursive: true });
  }
}

async function writeSbom(subject: Component, below: readonly Component[], output: string): Promise<void> {
  const { components } = JSON.parse(await readFile(inRepository(`dist/${bundleSbomName}`), "utf8"));
  await writeFile(sbomPathFor(output), sbomText(subject, [keelsonComponent, ...components, ...below]));
}
