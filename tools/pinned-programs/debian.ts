import { mkdir, readdir, readFile, rm } from "node:fs/promises";
import { machine } from "node:os";
import { delimiter, join } from "node:path";
import { hashJson } from "../../src/formats/hash.ts";
import { inCache } from "../common/paths.ts";
import { progress, run, which } from "../common/shell.ts";
import { buildOnce } from "./cache.ts";

/**
 * Unpacks Debian packages, and those of their dependencies that this machine lacks, into the cache. Nothing is installed
 * and apt's own lists are left alone. The versions are those of the machine's release, checked by its signatures.
 */
export async function unpackDebian(names: readonly string[], signal?: AbortSignal): Promise<string> {
  if (which("apt-get") === undefined)
    throw new Error(`${names.join(", ")} must be installed: there is no apt-get to fetch them`);
  const root = inCache("debian", hashJson([names, await readFile("/etc/os-release", "utf8")], 12));
  return buildOnce(root, async () => {
    progress(`Fetching ${names.join(", ")} with apt-get into ${root}`);
    const [lists, archives] = [inCache("debian", "lists"), `${root}.archives`];
    for (const folder of [lists, archives]) await mkdir(join(folder, "partial"), { recursive: true });
    const settings = [`Dir::State::Lists=${lists}`, `Dir::Cache=${archives}`, `Dir::Cache::Archives=${archives}`];
    const options = [...settings, "Debug::NoLocking=1", "APT::Sandbox::User=root"].flatMap((setting) => [
      "-o",
      setting,
    ]);
    const apt = (...args: string[]): Promise<string> =>
      run("apt-get", [...options, ...args], { signal, show: process.stderr.isTTY });
    await apt("update");
    await apt("install", "--yes", "--download-only", "--reinstall", "--no-install-recommends", ...names);
    for (const file of await readdir(archives)) {
      if (file.endsWith(".deb")) await run("dpkg-deb", ["--extract", join(archives, file), root], { signal });
    }
    await rm(archives, { recursive: true });
  });
}

/** What lets the programs under `root` find each other and their libraries. */
export function debianEnvironment(root: string): { PATH: string; LD_LIBRARY_PATH: string } {
  const within = (...folders: string[]): string[] => folders.map((folder) => join(root, folder));
  const triplet = `${machine()}-linux-gnu`;
  return {
    PATH: [...within("usr/sbin", "usr/bin", "sbin", "bin"), process.env.PATH, "/usr/sbin", "/sbin"].join(delimiter),
    LD_LIBRARY_PATH: within(`usr/lib/${triplet}`, `lib/${triplet}`).join(delimiter),
  };
}
