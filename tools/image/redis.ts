/** Valkey and Redis as images that start as the official ones do, and the clients and storage that the tests use. */

import { dirname, join } from "node:path";
import { bundle } from "../bundle.ts";
import { inRepository } from "../common/paths.ts";
import { packages } from "../pinned-programs/catalog.ts";
import { containerRuntime } from "../pinned-programs/container-runtime.ts";
import { install } from "../pinned-programs/install.ts";
import { accountFiles, nodeBase } from "./bases.ts";
import { folderFiles, programFiles } from "./files.ts";
import type { Image } from "./image.ts";
import { pythonFiles } from "./python.ts";

export const serverImages = {
  valkey: "localhost/keelson-valkey:9",
  redis8: "localhost/keelson-redis:8",
  redis7: "localhost/keelson-redis:7",
} as const;
export const writerImageName = "localhost/keelson-redkey-writer:1";

export const redisPyImageName = "localhost/keelson-redis-py:7";
export const minioImageName = "localhost/keelson-minio:1";

export async function serverImage(engine: keyof typeof serverImages, signal?: AbortSignal): Promise<Image> {
  const prefix = dirname(await install(packages[engine], signal));
  const [server = "", cli = ""] = packages[engine].programs.map((name) => join(prefix, "bin", name));
  const launcher = (name: string, command: string): Image["files"][number] => ({
    path: `/usr/local/bin/${name}`,
    text: `#!/bin/busybox sh\nexec ${command}\n`,
    executable: true,
  });
  const files = [
    ...(await programFiles([server, cli], prefix, prefix)),
    ...accountFiles("redis", 999),
    { path: "/bin/busybox", from: (await containerRuntime(signal)).busybox },
    // The official images are built with protected mode off.
    launcher("redis-server", `${server} "$@" --protected-mode no`),
    launcher("redis-cli", `${cli} "$@"`),
    ...["sh", "grep", "sleep"].map((name) => launcher(name, `/bin/busybox ${name} "$@"`)),
  ];
  return { name: serverImages[engine], files, entrypoint: ["redis-server"], user: "999:999" };
}

export async function redkeyImages(signal?: AbortSignal): Promise<Image[]> {
  const writer = inRepository("build/redkey-writer");
  await bundle(inRepository("test/support/redkey/writer.ts"), writer);
  const files = await folderFiles(writer, "/app");
  return [
    { name: writerImageName, base: nodeBase, files, entrypoint: ["node", "/app/main.js"], user: "65532:65532" },
    await serverImage("valkey", signal),
    await serverImage("redis8", signal),
    await serverImage("redis7", signal),
  ];
}

async function minioImage(signal?: AbortSignal): Promise<Image> {
  const prefix = dirname(await install(packages.minio, signal));
  const files = [
    ...(await programFiles([join(prefix, "bin/minio")], prefix, "/usr/local")),
    { path: "/bin/busybox", from: (await containerRuntime(signal)).busybox },
    ...accountFiles("nonroot", 65532),
  ];
  return { name: minioImageName, files, entrypoint: ["minio"], user: "65532:65532" };
}

async function redisPyImage(signal?: AbortSignal): Promise<Image> {
  const prefix = dirname(await install(packages.redisPy, signal));
  const launcher = `#!/bin/busybox sh\nexec ${prefix}/bin/python3.13 "$@"\n`;
  const files = [
    ...(await pythonFiles(prefix)),
    { path: "/bin/busybox", from: (await containerRuntime(signal)).busybox },
    { path: "/usr/local/bin/python", text: launcher, executable: true },
  ];
  // As root, so that it can write its bytecode once and start faster afterwards.
  return { name: redisPyImageName, files, entrypoint: ["python"], user: "0:0" };
}

export async function redkeyImagesWithStorage(signal?: AbortSignal): Promise<Image[]> {
  return [...(await redkeyImages(signal)), await minioImage(signal)];
}

/** With a second client. */
export async function productionImages(signal?: AbortSignal): Promise<Image[]> {
  return [...(await redkeyImagesWithStorage(signal)), await redisPyImage(signal)];
}

/** Our build of Redis 8 also stands in for the image that Redkey Operator's samples name. */
export async function matrixImages(signal?: AbortSignal): Promise<Image[]> {
  const standIn = { ...(await serverImage("redis8", signal)), name: "docker.io/library/redis:8.10" };
  return [...(await redkeyImagesWithStorage(signal)), standIn];
}
