import { renderPatches } from "../../modules/patches/commands.ts";
import { type Format, printObjects, printProgress } from "../common/print.ts";
import { readManifests } from "../input/files.ts";

interface Flags {
  readonly filename: readonly string[];
  readonly namespace?: string;
  readonly output: Format;
}

export async function render({ filename, namespace = "default", output }: Flags): Promise<void> {
  const { objects, notes, failures } = await renderPatches(await readManifests(filename), namespace);
  printObjects(objects, output);
  for (const line of [...notes, ...failures.map((failure) => `keelson: ${failure}`)]) printProgress(line);
  if (failures.length > 0) process.exitCode = 2;
  else if (objects.length === 0)
    throw new Error("no object in the files is the target of a Patch, or carries a patch annotation");
}
