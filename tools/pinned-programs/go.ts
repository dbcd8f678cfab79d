import { basename, join } from "node:path";
import { inCache } from "../common/paths.ts";
import { progress, run } from "../common/shell.ts";
import { buildOnce } from "./cache.ts";

export interface GoProgram {
  readonly path: string;
  readonly version: string;
  readonly tags?: string;
}

/** Builds a pinned Go program as one static file. Go checks the module against its checksum database. */
export async function goProgram({ path, version, tags = "" }: GoProgram, signal?: AbortSignal): Promise<string> {
  const folder = inCache("programs", `${basename(path)}-${version}`);
  await buildOnce(folder, async () => {
    progress(`Building ${path}@${version} with go install into ${folder}; this takes minutes`);
    const args = ["-trimpath", "-ldflags=-s -w", `-tags=${tags}`, `${path}@${version}`];
    const env = { GOBIN: folder, CGO_ENABLED: "0" };
    // Go downloads only as many modules at once as it has cores, so a dry run with a high GOMAXPROCS fetches them
    // first.
    await run("go", ["install", "-n", ...args], { env: { ...env, GOMAXPROCS: "16" }, signal });
    // Tests may be running meanwhile.
    await run("nice", ["-n", "19", "go", "install", ...args], { env, signal });
  });
  return join(folder, basename(path));
}
