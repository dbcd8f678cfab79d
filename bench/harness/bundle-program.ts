import { join } from "node:path";
import { bundle } from "../../tools/bundle.ts";
import { inRepository } from "../../tools/common/paths.ts";

/** Bundles one of `processes/` as the operator is bundled, and resolves to its path. */
export async function bundleProgram(name: string): Promise<string> {
  const folder = inRepository(`build/bench/${name}`);
  await bundle(inRepository(`bench/processes/${name}.ts`), folder);
  return join(folder, "main.js");
}
