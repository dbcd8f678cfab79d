import { rm } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { messageOf } from "../../src/formats/text.ts";
import { inCache } from "../common/paths.ts";
import { attempt, progress, run, which } from "../common/shell.ts";
import { buildOnce } from "./cache.ts";
import type { Package } from "./catalog.ts";
import { download } from "./download.ts";

/** The folder that holds a package's programs: the user's own if the version fits, else ours, fetched if need be. */
export async function install(wanted: Package, signal?: AbortSignal): Promise<string> {
  const own = await findInstalled(wanted);
  if (own !== undefined) return own;
  const prefix = inCache("programs", `${wanted.name}-${wanted.version}`);
  return join(await buildOnce(prefix, () => fetchInto(prefix, wanted, signal)), "bin");
}

/** The path of a package's first program. */
export async function program(wanted: Package, signal?: AbortSignal): Promise<string> {
  return join(await install(wanted, signal), wanted.programs[0] ?? wanted.name);
}

async function findInstalled({ programs, versionCheck }: Package): Promise<string | undefined> {
  if (versionCheck === undefined) return undefined;
  const { KUBEBUILDER_ASSETS = "", PATH = "" } = process.env;
  for (const folder of [KUBEBUILDER_ASSETS, ...PATH.split(delimiter)]) {
    if (folder === "" || !programs.every((name) => which(name, folder))) continue;
    const { stdout } = await attempt(join(folder, programs[0] ?? ""), versionCheck.args);
    if (versionCheck.output.test(stdout)) return folder;
  }
  return undefined;
}

export function findConda(): string | undefined {
  return ["micromamba", "mamba", "conda"].map((tool) => which(tool)).find(Boolean);
}

async function fetchInto(prefix: string, wanted: Package, signal: AbortSignal | undefined): Promise<void> {
  const { name, version, releases } = wanted;
  const conda = findConda();
  let problem = "micromamba, mamba and conda are not on the PATH";
  if (conda !== undefined) {
    progress(`Fetching ${name} ${version} from conda-forge into ${prefix}`);
    const args = ["create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
    try {
      await run(conda, [...args, `${wanted.conda}=${version}`, ...(wanted.condaExtras ?? [])], {
        signal,
        show: process.stderr.isTTY,
      });
      return;
    } catch (error) {
      signal?.throwIfAborted();
      problem = messageOf(error);
      await rm(prefix, { recursive: true, force: true });
    }
  }
  if (releases === undefined) throw new Error(`cannot fetch ${name} ${version}: ${problem}`);
  for (const release of releases) {
    progress(`Fetching ${release.url}`);
    await download(release, prefix, signal).catch((cause: unknown) => {
      throw new Error(`cannot fetch ${name} ${version}: ${problem}; and ${messageOf(cause)}`, { cause });
    });
  }
}
