import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { messageOf } from "../../src/formats/text.ts";
import { progress } from "../common/shell.ts";
import { packages } from "../pinned-programs/catalog.ts";
import { containerRuntime } from "../pinned-programs/container-runtime.ts";
import { debianEnvironment, unpackDebian } from "../pinned-programs/debian.ts";
import { install } from "../pinned-programs/install.ts";
import { folderFiles, programFiles } from "./files.ts";
import type { Base, ImageFile } from "./image.ts";

export function accountFiles(name: string, uid: number): ImageFile[] {
  return [
    { path: "/etc/passwd", text: `root:x:0:0::/root:/sbin/nologin\n${name}:x:${uid}:${uid}::/tmp:/sbin/nologin\n` },
    { path: "/tmp", folderMode: 0o1777 },
  ];
}

/** Node.js and its libraries, with no shell. */
export const nodeBase: Base = {
  dockerImage: "node:24-slim",
  async files(signal?: AbortSignal): Promise<ImageFile[]> {
    const bin = await install(packages.node24, signal);
    return [
      ...(await programFiles([join(bin, "node")], dirname(bin), "/usr/local")),
      ...accountFiles("nonroot", 65532),
    ];
  },
};

export const postgresBase: Base = {
  dockerImage: "postgres:17",
  async files(signal?: AbortSignal): Promise<ImageFile[]> {
    const bin = await install(packages.postgres, signal).catch((error: unknown) => {
      signal?.throwIfAborted();
      progress(`Using Debian's PostgreSQL (${messageOf(error)})`);
    });
    const shell: ImageFile[] = [
      { path: "/bin/busybox", from: (await containerRuntime(signal)).busybox },
      { path: "/bin/sh", linkTo: "busybox" },
    ];
    const server = bin ? await condaPostgres(dirname(bin)) : await debianPostgres(signal);
    return [...server, ...shell, ...accountFiles("postgres", 999)];
  },
};

/** This build has its prefix compiled in, so it keeps the same path in the image. */
async function condaPostgres(prefix: string): Promise<ImageFile[]> {
  const share = join(prefix, "share");
  const isNeeded = ({ path }: ImageFile): boolean =>
    /^([^/]+$|extension\/plpgsql|timezonesets\/|tsearch_data\/|zoneinfo\/UTC$)/.test(relative(share, path));
  return [
    ...(await programFiles(binariesIn(prefix), prefix, prefix)),
    ...(await folderFiles(share, share)).filter(isNeeded),
    ...linksTo(prefix),
  ];
}

function binariesIn(home: string): string[] {
  const plugins = ["plpgsql.so", "dict_snowball.so"].map((name) => join(home, "lib", name));
  return [...packages.postgres.programs.map((name) => join(home, "bin", name)), ...plugins];
}

function linksTo(home: string): ImageFile[] {
  return packages.postgres.programs.map((name) => ({
    path: `/usr/local/bin/${name}`,
    linkTo: join(home, "bin", name),
  }));
}

async function debianPostgres(signal: AbortSignal | undefined): Promise<ImageFile[]> {
  const root = await unpackDebian(["^postgresql(-client)?-[0-9]+$"], signal);
  const [version = ""] = await readdir(join(root, "usr/lib/postgresql"));
  const home = `/usr/lib/postgresql/${version}`;
  const zone = "/usr/share/zoneinfo/UTC";
  return [
    ...(await programFiles(binariesIn(join(root, home)), root, "/", debianEnvironment(root))),
    ...(await folderFiles(join(root, "usr/share/postgresql", version), `/usr/share/postgresql/${version}`)),
    ...linksTo(home),
    { path: zone, from: existsSync(zone) ? zone : join(root, zone) },
  ];
}
