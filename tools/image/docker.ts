import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../common/shell.ts";
import type { Image } from "./image.ts";
import { writeTar } from "./tar.ts";

/** Builds on public base images, for a kind cluster: its machine may have no Linux programs to assemble one from. */
export async function buildWithDocker(image: Image, scratch: string, signal?: AbortSignal): Promise<void> {
  const context = await mkdtemp(join(scratch, "context-"));
  const lines = [
    `FROM ${image.base?.dockerImage ?? "scratch"}`,
    "ADD files.tar /",
    `USER ${image.user ?? "0"}`,
    `ENTRYPOINT ${JSON.stringify(image.entrypoint)}`,
  ];
  await writeTar(image.files, join(context, "files.tar"), signal);
  await writeFile(join(context, "Dockerfile"), `${lines.join("\n")}\n`);
  await run("docker", ["build", "--tag", image.name, context], { signal });
  await rm(context, { recursive: true });
}
