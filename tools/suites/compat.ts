/** Applies a folder of the replaced tools' own manifests to a real API server. It holds one subfolder for each tool. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { inRepository } from "../common/paths.ts";
import { script } from "../common/script.ts";
import { attempt } from "../common/shell.ts";

await script(async (signal) => {
  const [folder, ...filters] = process.argv.slice(2);
  if (folder === undefined) throw new Error("usage: npm run test:compat -- FOLDER [FILE]");
  const path = resolve(process.env.INIT_CWD ?? ".", folder);
  if (!existsSync(path)) throw new Error(`there is no folder ${path}`);
  const args = ["run", "--config", "vitest.compat.config.ts", ...filters];
  const { code } = await attempt(inRepository("node_modules/.bin/vitest"), args, {
    env: { KEELSON_UPSTREAM: path },
    signal,
    show: true,
  });
  if (code !== 0) process.exitCode = 1;
});
