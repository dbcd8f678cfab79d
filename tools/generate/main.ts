import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { inRepository } from "../common/paths.ts";
import { script } from "../common/script.ts";
import { generateWithTemporaryCluster } from "./outputs.ts";

await script(async (signal) => {
  for (const [path, text] of Object.entries(await generateWithTemporaryCluster(signal))) {
    await mkdir(dirname(inRepository(path)), { recursive: true });
    await writeFile(inRepository(path), text);
  }
});
