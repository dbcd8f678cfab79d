import { readdir, stat } from "node:fs/promises";
import { join, normalize, relative } from "node:path";
import { attempt } from "../common/shell.ts";
import type { ImageFile } from "./image.ts";

/** Every file under `folder`, placed under `path`. */
export async function folderFiles(folder: string, path: string): Promise<ImageFile[]> {
  const files: ImageFile[] = [];
  for (const name of (await readdir(folder, { recursive: true })).sort()) {
    const from = join(folder, name);
    if ((await stat(from).catch(() => undefined))?.isFile()) files.push({ path: join(path, name), from });
  }
  return files;
}

/** Programs and the libraries that `ldd` lists for them. What lies under `root` is placed under `path`. */
export async function programFiles(
  programs: readonly string[],
  root: string,
  path: string,
  env?: NodeJS.ProcessEnv,
): Promise<ImageFile[]> {
  const { stdout } = await attempt("ldd", programs, { env });
  const missing = /(\S+) => not found/.exec(stdout)?.[1];
  if (missing !== undefined) throw new Error(`${programs.join(", ")}: library ${missing} is not on this machine`);
  const libraries = [...stdout.matchAll(/\s(\/.+) \(0x/g)].map(([, library = ""]) => normalize(library));
  return [...new Set([...programs, ...libraries])].map((from) => ({
    from,
    path: from.startsWith(`${root}/`) ? join(path, relative(root, from)) : from,
  }));
}
