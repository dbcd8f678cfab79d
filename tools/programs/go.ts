import { basename, join } from "node:path";
import { inCache } from "../places.ts";
import { progress, run } from "../shell.ts";
import { fillOnce } from "./cache.ts";

/** Builds a pinned Go program as one static file. Go checks the module against its checksum database. */
export async function goProgram(path: string, version: string, tags: string, signal?: AbortSignal): Promise<string> {
  const folder = inCache("programs", `${basename(path)}-${version}`);
  await fillOnce(folder, async () => {
    progress(`Building ${path}@${version} with go install into ${folder}; this takes minutes`);
    const args = ["install", "-trimpath", "-ldflags=-s -w", `-tags=${tags}`, `${path}@${version}`];
    await run("go", args, { env: { GOBIN: folder, CGO_ENABLED: "0" }, signal });
  });
  return join(folder, basename(path));
}
