/** Images of third-party programs for the end-to-end tests, under the names that users would pull. */

import { dirname, join } from "node:path";
import { bundle } from "../bundle.ts";
import { inRepository } from "../common/paths.ts";
import { packages } from "../pinned-programs/catalog.ts";
import { containerRuntime } from "../pinned-programs/container-runtime.ts";
import { type GoProgram, goProgram } from "../pinned-programs/go.ts";
import { install } from "../pinned-programs/install.ts";
import { accountFiles, nodeBase } from "./bases.ts";
import { folderFiles, programFiles } from "./files.ts";
import type { Image } from "./image.ts";
import { notesImages, postgresImage } from "./images.ts";
import { pythonFiles } from "./python.ts";
import { redkeyImagesWithStorage, serverImage } from "./redis.ts";

export const openfgaVersions = { old: "v1.9.5", current: "v1.23.0" } as const;
export const mysqlImageName = "localhost/keelson-mysql:8.4";
export const loadImageName = "localhost/keelson-openfga-load:1";
const user = "65532:65532";

const migrate: GoProgram = {
  path: "github.com/golang-migrate/migrate/v4/cmd/migrate",
  version: "v4.20.1",
  tags: "postgres",
};
const openfga = Object.values(openfgaVersions).map((version) => ({
  path: "github.com/openfga/openfga/cmd/openfga",
  version,
}));

/** Builds the Go programs that the images need, ahead of their use. */
export async function goPrograms(signal?: AbortSignal): Promise<void> {
  for (const wanted of [...openfga, migrate]) await goProgram(wanted, signal);
}

async function goImage(name: string, wanted: GoProgram, signal?: AbortSignal): Promise<Image> {
  const files = [{ path: "/program", from: await goProgram(wanted, signal) }, ...accountFiles("nonroot", 65532)];
  return { name: `${name}:${wanted.version}`, files, entrypoint: ["/program"], user };
}

async function mysqlImage(signal?: AbortSignal): Promise<Image> {
  const prefix = dirname(await install(packages.mysql, signal));
  const share = join(prefix, "share/mysql");
  const server = `${prefix}/bin/mysqld --no-defaults --datadir=/data/mysql --secure-file-priv=NULL --innodb-redo-log-capacity=8M`;
  const start = [
    "set -e",
    `${server} --initialize-insecure`,
    `echo "CREATE DATABASE app; CREATE USER app IDENTIFIED BY 'example-only'; GRANT ALL ON app.* TO app;" >/tmp/init.sql`,
    `exec ${server} --init-file=/tmp/init.sql --socket=/tmp/mysql.sock --mysqlx=OFF --performance-schema=OFF`,
  ];
  const files = [
    ...(await programFiles([join(prefix, "bin/mysqld")], prefix, prefix)),
    ...(await folderFiles(share, share)).filter(({ path }) => /\/(english|charsets)\//.test(path)),
    ...accountFiles("nonroot", 65532),
    { path: "/bin/busybox", from: (await containerRuntime(signal)).busybox },
    { path: "/start.sh", text: `${start.join("\n")}\n` },
  ];
  return { name: mysqlImageName, files, entrypoint: ["/bin/busybox", "sh", "/start.sh"], user };
}

/** The app of the Alembic recipe: Python, Alembic and the recipe's own files. */
async function alembicImage(signal?: AbortSignal): Promise<Image> {
  const prefix = dirname(await install(packages.alembic, signal));
  const files = [
    ...(await pythonFiles(prefix)),
    {
      path: "/usr/local/bin/alembic",
      text: `#!${prefix}/bin/python3.13\nfrom alembic.config import main\nmain()\n`,
      executable: true,
    },
    ...(await folderFiles(inRepository("examples/alembic"), "/app")),
    ...accountFiles("nonroot", 65532),
  ];
  return { name: "registry.example.com/alembic-app:1.0.0", files, entrypoint: ["alembic"], user };
}

async function recipeImages(signal?: AbortSignal): Promise<Image[]> {
  const dumped = "registry.example.com/pg-dump-app";
  return [
    await goImage("docker.io/migrate/migrate", migrate, signal),
    await alembicImage(signal),
    postgresImage({ postgres: "docker.io/library/postgres:17" }),
    // The example app's second version, so that there is a first one's schema to dump.
    ...(await notesImages({ notes: dumped })).flatMap((image) =>
      image.name === `${dumped}:2` ? [{ ...image, name: `${dumped}:1.0.0` }] : [],
    ),
  ];
}

/** All that the examples name and that can be made here. Our build of Valkey stands in for the official image. */
export async function exampleWorkloadImages(signal?: AbortSignal): Promise<Image[]> {
  const recipes = await recipeImages(signal);
  const valkey = await serverImage("valkey", signal);
  return [...recipes, valkey, { ...valkey, name: "docker.io/valkey/valkey:9" }];
}

export async function workloadImages(signal?: AbortSignal): Promise<Image[]> {
  const images: Image[] = [];
  for (const wanted of openfga) images.push(await goImage("docker.io/openfga/openfga", wanted, signal));
  const load = inRepository("build/openfga-load");
  await bundle(inRepository("test/support/migrations/openfga-load.ts"), load);
  images.push({
    name: loadImageName,
    base: nodeBase,
    files: await folderFiles(load, "/app"),
    entrypoint: ["node", "/app/main.js"],
    user,
  });
  return [
    ...images,
    await mysqlImage(signal),
    ...(await recipeImages(signal)),
    ...(await redkeyImagesWithStorage(signal)),
  ];
}
