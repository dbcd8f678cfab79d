/** The release that the upgrade suite starts from, built from this repository's history. */
import { mkdir, readFile, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { inCache, inRepository } from "../common/paths.ts";
import { attempt, progress, run } from "../common/shell.ts";
import { folderFiles } from "../image/files.ts";
import type { Image } from "../image/image.ts";
import { operatorImage } from "../image/images.ts";
import { defaultImageNames, type ImageNames } from "../image/names.ts";
import { buildOnce } from "../pinned-programs/cache.ts";

/** Keelson 0.1.0. */
export const commit = "01454b7a374572d0b68fcbfc414a727cdb78cd76";

/** The names of the images, with a tag of its own for the previous release's operator. */
export function previousImageNames(names: ImageNames): ImageNames {
  return { ...names, operator: { ...names.operator, tag: commit.slice(0, 7) } };
}

/** The folder with the previous release's files and its `dist`. It is built on first use. */
export function previousRelease(signal?: AbortSignal): Promise<string> {
  const folder = inCache("releases", commit);
  return buildOnce(folder, async () => {
    await unpack(folder, signal);
    progress(`Building the previous release in ${folder}`);
    const modules = join(folder, "node_modules");
    if (await hasOurDependencies(folder)) await symlink(inRepository("node_modules"), modules);
    else await run("npm", ["ci", "--include=dev", "--ignore-scripts"], { cwd: folder, signal });
    await run(process.execPath, ["--import", "tsx", "tools/build.ts"], { cwd: folder, signal });
    await rm(modules, { recursive: true });
  });
}

/** The previous release's operator, on the same Node.js as ours. */
export async function previousImages(signal?: AbortSignal): Promise<Image[]> {
  const { name, base, entrypoint, user } = await operatorImage(previousImageNames(defaultImageNames));
  const files = await folderFiles(join(await previousRelease(signal), "dist"), "/keelson");
  return [{ name, base, entrypoint, user, files }];
}

async function unpack(folder: string, signal: AbortSignal | undefined): Promise<void> {
  const options = { cwd: inRepository("."), signal };
  const { code, stderr } = await attempt("git", ["cat-file", "-e", `${commit}^{commit}`], options);
  if (code !== 0) {
    throw new Error(
      `the upgrade suite builds commit ${commit}, which git cannot find in this clone (${stderr.trim()}). If the clone is shallow, run: git fetch --unshallow`,
    );
  }
  const archive = join(folder, "source.tar");
  await mkdir(folder);
  await run("git", ["archive", `--output=${archive}`, commit], options);
  await run("tar", ["-xf", archive], { cwd: folder, signal });
  await rm(archive);
}

/** Whether every package that the release's lockfile names is in ours, at the same version. */
async function hasOurDependencies(folder: string): Promise<boolean> {
  const locked = async (root: string): Promise<Record<string, unknown>> =>
    JSON.parse(await readFile(join(root, "package-lock.json"), "utf8")).packages;
  const [theirs, ours] = await Promise.all([locked(folder), locked(inRepository("."))]);
  // The entry with an empty path is Keelson itself.
  return Object.entries(theirs).every(([path, entry]) => path === "" || isDeepStrictEqual(entry, ours[path]));
}
