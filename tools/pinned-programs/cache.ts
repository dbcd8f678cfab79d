import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

/** Calls `build` unless an earlier call finished. What an interrupted call left at `path` is removed first. */
export async function buildOnce(path: string, build: () => Promise<void>): Promise<string> {
  if (isBuilt(path)) return path;
  await rm(path, { recursive: true, force: true });
  await mkdir(dirname(path), { recursive: true });
  await build();
  await writeFile(`${path}.complete`, "");
  return path;
}

export function isBuilt(path: string): boolean {
  return existsSync(`${path}.complete`) && existsSync(path);
}
