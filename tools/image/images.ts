import { readdir } from "node:fs/promises";
import manifest from "../../package.json" with { type: "json" };
import { bundle } from "../bundle.ts";
import { inRepository } from "../common/paths.ts";
import { nodeBase, postgresBase } from "./bases.ts";
import { folderFiles } from "./files.ts";
import type { Image } from "./image.ts";
import type { ImageNames } from "./names.ts";

/** A small young generation keeps relists from growing the process. The old one follows the pod's memory limit. */
export const youngGeneration = "--max-semi-space-size=2";
const heapFlags = [youngGeneration, "--max-old-space-size-percentage=75"];

export async function operatorImage({ operator }: ImageNames): Promise<Image> {
  return {
    name: `${operator.repository}:${operator.tag}`,
    base: nodeBase,
    files: [
      // The operator never serves the web page.
      ...(await folderFiles(inRepository("dist"), "/keelson")).filter(({ path }) => !path.startsWith("/keelson/ui/")),
      { path: "/keelson/LICENSE", from: inRepository("LICENSE") },
    ],
    entrypoint: ["node", ...heapFlags, "/keelson/main.js"],
    user: "65532:65532",
    labels: {
      "org.opencontainers.image.title": manifest.name,
      "org.opencontainers.image.description": manifest.description,
      "org.opencontainers.image.version": manifest.version,
      "org.opencontainers.image.licenses": manifest.license,
    },
  };
}

/** Version N of the example app has the first N migrations. 2.1 is a release that changes no schema. */
export async function notesImages({ notes }: Pick<ImageNames, "notes">): Promise<Image[]> {
  const built = inRepository("build/notes");
  await bundle(inRepository("examples/notes/app.ts"), built);
  const app = await folderFiles(built, "/app");
  const names = (await readdir(inRepository("examples/notes/migrations"))).sort();
  const migrations = names.map((name) => ({
    path: `/app/migrations/${name}`,
    from: inRepository(`examples/notes/migrations/${name}`),
  }));
  return ["1", "2", "2.1", "3"].map((tag) => ({
    name: `${notes}:${tag}`,
    base: nodeBase,
    files: [...app, ...migrations.slice(0, Number.parseInt(tag, 10))],
    entrypoint: ["node", "/app/main.js"],
    user: "65532:65532",
  }));
}

/** Takes the same `POSTGRES_PASSWORD` and `PGDATA` as PostgreSQL's official image. */
export function postgresImage({ postgres }: Pick<ImageNames, "postgres">): Image {
  const start = [
    "set -e",
    'if [ ! -f "$PGDATA/PG_VERSION" ]; then',
    '  echo "$POSTGRES_PASSWORD" >/tmp/password',
    "  initdb --no-sync --username postgres --pwfile /tmp/password --auth-local trust --auth-host scram-sha-256",
    '  echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"',
    "fi",
    "exec postgres -h '*' -k /tmp",
  ];
  const files = [{ path: "/start.sh", text: `${start.join("\n")}\n` }];
  return { name: postgres, base: postgresBase, files, entrypoint: ["/bin/sh", "/start.sh"], user: "999:999" };
}

export async function exampleImages(names: ImageNames): Promise<Image[]> {
  return [...(await notesImages(names)), postgresImage(names)];
}

export async function allImages(names: ImageNames): Promise<Image[]> {
  return [await operatorImage(names), ...(await exampleImages(names))];
}
