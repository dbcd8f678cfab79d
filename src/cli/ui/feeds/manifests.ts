/** The manifests whose plan the page shows. */
import { stat } from "node:fs/promises";
import type { InputFlags } from "../../plan/flags.ts";
import { type Change, readChange } from "../../plan/input.ts";

export interface Manifests {
  /** Whether `read` gives them as they are now. Otherwise it gives them as they were at the start. */
  readonly areReread: boolean;
  read(): Promise<Change>;
}

/** Resolves to nothing if the flags name no manifests, and rejects if they are bad. */
export async function openManifests(flags: InputFlags): Promise<Manifests | undefined> {
  const inputs = [flags.filename, flags.kustomize, flags.base].flatMap((paths) => paths ?? []);
  if (inputs.length === 0 && flags.release === undefined) return undefined;
  const first = await readChange(flags);
  const areReread = (await Promise.all(inputs.map(canBeReread))).every(Boolean);
  return { areReread, read: async () => (areReread ? readChange(flags) : first) };
}

/** A pipe gives its text only once, and a URL is not fetched again for each plan. */
async function canBeReread(input: string): Promise<boolean> {
  if (input.startsWith("git:")) return true;
  if (input === "-" || input.startsWith("/dev/")) return false;
  const found = await stat(input).catch(() => undefined);
  return found !== undefined && (found.isFile() || found.isDirectory());
}
