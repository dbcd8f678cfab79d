import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inCache } from "../common/paths.ts";
import { progress, run } from "../common/shell.ts";
import { buildOnce } from "./cache.ts";
import { packages } from "./catalog.ts";
import { program } from "./install.ts";
import { chosenVersions } from "./versions.ts";

const server = "go.etcd.io/etcd/server/v3";

/** The path of the chosen etcd. Any but the packaged one is built with Go, which checks it against its checksum database. */
export async function etcdProgram(signal?: AbortSignal): Promise<string> {
  const version = chosenVersions.etcd;
  if (version === packages.etcd.version) return program(packages.etcd, signal);
  const folder = inCache("programs", `etcd-v${version}`);
  await buildOnce(folder, async () => {
    progress(`Building ${server}@v${version} with Go into ${folder}; this takes minutes`);
    // `go install` refuses a module with replace directives, so it is built as a dependency of an empty one.
    const cwd = await mkdtemp(join(tmpdir(), "keelson-etcd-"));
    try {
      await writeFile(join(cwd, "go.mod"), "module build\n");
      await run("go", ["get", `${server}@v${version}`], { cwd, env: { GOMAXPROCS: "16" }, signal });
      const args = ["build", "-trimpath", "-ldflags=-s -w", "-o", join(folder, "etcd"), server];
      await run("go", args, { cwd, env: { CGO_ENABLED: "0" }, signal });
    } finally {
      await rm(cwd, { recursive: true });
    }
  });
  return join(folder, "etcd");
}
