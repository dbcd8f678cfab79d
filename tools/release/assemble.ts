/** All files of a release, for images that exist already. */
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { parseDocument, stringify } from "yaml";
import manifest from "../../package.json" with { type: "json" };
import { inRepository } from "../common/paths.ts";
import { run } from "../common/shell.ts";
import { writeArchive } from "../image/archive.ts";
import { digestOf } from "../image/oci.ts";
import { packages } from "../pinned-programs/catalog.ts";
import { program } from "../pinned-programs/install.ts";
import { type Images, imageValues } from "./image-reference.ts";
import { bundleLabels, olmFiles } from "./olm.ts";
import { installFiles } from "./render.ts";

export const charts = ["keelson-crds", "keelson", "openfga", "redkey"] as const;
export const chartFile = (chart: string): string => `${chart}-chart-${manifest.version}.tgz`;
export const bundleFile = "olm-bundle.tar";
const checksums = "SHA256SUMS";
const ourFiles =
  /^((install|crds|operator)\.yaml|(images|published)\.txt|olm(\.tar\.gz|-bundle\.tar)?|SHA256SUMS.*|keelson\.cdx\.json|(keelson|.+-chart)-\d.*\.tgz)$/;

export function bundleImageFor({ operator }: Images): string {
  return `${operator.repository}-bundle:${manifest.version}`;
}

/** Replaces an earlier release in `folder`, and nothing else. */
export async function assemble(
  images: Images,
  folder: string,
  signal?: AbortSignal,
  bundleImage = bundleImageFor(images),
): Promise<void> {
  const foreign = (existsSync(folder) ? await readdir(folder) : []).find((name) => !ourFiles.test(name));
  if (foreign !== undefined)
    throw new Error(`${folder} holds ${foreign}, which is of no release; choose another --output`);
  await rm(folder, { recursive: true, force: true });
  const olm = await olmFiles(images, bundleImage, signal);
  const texts = {
    ...(await installFiles(images, signal)),
    ...Object.fromEntries(Object.entries(olm).map(([path, text]) => [`olm/${path}`, text])),
    "images.txt": `${images.operator.text}\n${images.redis.text}\n`,
  };
  for (const [path, text] of Object.entries(texts)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), text);
  }
  const files = Object.entries(olm).flatMap(([path, text]) =>
    path.startsWith("bundle/") ? [{ path: path.slice(6), text }] : [],
  );
  await writeArchive(
    [{ name: bundleImageFor(images), files, entrypoint: [], labels: bundleLabels }],
    join(folder, bundleFile),
  );
  await run("tar", ["-czf", "olm.tar.gz", "olm"], { cwd: folder, signal });
  await packageCharts(images, folder, signal);
  await run("npm", ["pack", "--ignore-scripts", "--pack-destination", folder], { cwd: inRepository("."), signal });
  await writeChecksums(folder);
}

/** The image is written into the operator's chart, so that the two always have the same version. */
async function packageCharts(images: Images, folder: string, signal: AbortSignal | undefined): Promise<void> {
  const helm = await program(packages.helm, signal);
  const copies = await mkdtemp(join(tmpdir(), "keelson-charts-"));
  const edit = async (file: string, changes: Readonly<Record<string, Record<string, string>>>): Promise<void> => {
    const path = join(copies, "keelson", file);
    const document = parseDocument(await readFile(path, "utf8"));
    for (const [section, values] of Object.entries(changes))
      for (const [key, value] of Object.entries(values)) document.setIn([section, key], value);
    await writeFile(path, document.toString({ lineWidth: 0 }));
  };
  try {
    await cp(inRepository("charts"), copies, { recursive: true });
    await edit("values.yaml", { image: imageValues(images.operator), redkey: { defaultImage: images.redis.text } });
    const listed = Object.entries(images).map(([name, { text }]) => ({ name, image: text }));
    await edit("Chart.yaml", { annotations: { "artifacthub.io/images": stringify(listed) } });
    for (const chart of charts) {
      await run(helm, ["package", "--dependency-update", chart], { cwd: copies, signal });
      await cp(join(copies, `${chart}-${manifest.version}.tgz`), join(folder, chartFile(chart)));
    }
  } finally {
    await rm(copies, { recursive: true });
  }
}

export async function writeChecksums(folder: string): Promise<void> {
  const entries = await readdir(folder, { withFileTypes: true });
  const names = entries.filter((entry) => entry.isFile() && entry.name !== checksums).map(({ name }) => name);
  const lines = names.sort().map(async (name) => `${digestOf(await readFile(join(folder, name))).slice(7)}  ${name}\n`);
  await writeFile(join(folder, checksums), (await Promise.all(lines)).join(""));
}
