import { cp, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { inRepository } from "../../../tools/common/paths.ts";
import { run } from "../../../tools/common/shell.ts";
import { type Scenario, scratchFolder } from "../cluster/cluster.ts";

/** Resolves to the installed `keelson`. A copy with no scripts is packed, as a build would remove `dist` under other tests. */
export async function installTarball(scenario: Scenario): Promise<string> {
  const folder = await scratchFolder(scenario);
  const [source, project] = [join(folder, "source"), join(folder, "project")];
  for (const name of manifest.files) await cp(inRepository(name), join(source, name), { recursive: true });
  await writeFile(join(source, "package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  const tarball = (await run("npm", ["pack", "--silent", "--prefix", source], { cwd: source })).trim();
  await mkdir(project);
  await run("npm", ["install", "--offline", "--no-audit", "--prefix", project, join(source, tarball)]);
  return join(project, "node_modules/.bin/keelson");
}
