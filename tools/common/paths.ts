import { homedir } from "node:os";
import { join, resolve } from "node:path";

export function inRepository(path: string): string {
  return resolve(import.meta.dirname, "../..", path);
}

/** Downloaded programs and image layers. Safe to delete. */
export function inCache(...parts: string[]): string {
  const { KEELSON_CACHE, XDG_CACHE_HOME } = process.env;
  return resolve(KEELSON_CACHE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "keelson"), ...parts);
}
