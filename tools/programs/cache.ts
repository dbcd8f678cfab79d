import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

/** Calls `fill` unless an earlier call finished. What an interrupted one left behind is thrown away first. */
export async function fillOnce(path: string, fill: () => Promise<void>): Promise<string> {
  if (isFilled(path)) return path;
  await rm(path, { recursive: true, force: true });
  await mkdir(dirname(path), { recursive: true });
  await fill();
  await writeFile(`${path}.complete`, "");
  return path;
}

export function isFilled(path: string): boolean {
  return existsSync(`${path}.complete`) && existsSync(path);
}
