import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { mkdtemp, readdir, readFile, rm, utimes, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import tar from "tar-stream";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { writeArchive } from "./archive.ts";
import type { Image } from "./image.ts";
import { writeTar } from "./tar.ts";

let folder: string;
const at = (name: string) => join(folder, name);
const digestOf = (bytes: Buffer) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;

beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), "keelson-archive-"));
  await writeFile(at("program"), "program", { mode: 0o700 });
});
afterEach(async () => {
  vi.useRealTimers();
  await rm(folder, { recursive: true });
});

async function entriesOf(path: string) {
  const entries = [];
  for await (const entry of createReadStream(path).pipe(tar.extract()))
    entries.push({ ...entry.header, bytes: await buffer(entry) });
  return entries;
}

function images(): Image[] {
  const base = { dockerImage: "base", files: async () => [{ path: "/bin/program", from: at("program") }] };
  return ["a", "b"].map((text) => ({
    name: `localhost/${text}:1`,
    base,
    files: [{ path: "/text", text }],
    entrypoint: ["program"],
    user: "1000",
  }));
}

test("a layer implies its folders, belongs to root and has the digest that is returned", async () => {
  const files = [
    { path: "/usr/bin/program", from: at("program") },
    { path: "/usr/link", linkTo: "bin" },
    { path: "/usr/text", text: "é" },
    { path: "/tmp", folderMode: 0o1777 },
  ];
  expect(await writeTar(files, at("layer"))).toBe(digestOf(await readFile(at("layer"))));
  expect((await entriesOf(at("layer"))).map(({ name, mode, uid }) => `${name} ${mode?.toString(8)} ${uid}`)).toEqual([
    "usr/ 755 0",
    "usr/bin/ 755 0",
    "usr/bin/program 755 0",
    expect.stringMatching(/^usr\/link \d+ 0$/),
    "usr/text 644 0",
    "tmp/ 1777 0",
  ]);
});

describe.runIf(process.platform === "linux")("an archive", () => {
  test("has equal bytes for equal inputs, whenever it is made, and leaves no work files", async () => {
    await writeArchive(images(), at("one"));
    await utimes(at("program"), 1000, 1000);
    vi.setSystemTime(Date.UTC(2040, 0, 1));
    await writeArchive(images(), at("two"));

    expect(digestOf(await readFile(at("two")))).toBe(digestOf(await readFile(at("one"))));
    expect((await readdir(folder)).sort()).toEqual(["one", "program", "two"]);
  });

  test("holds every blob once, under the digest and size that its manifests give", async () => {
    await writeArchive(images(), at("out"));
    const entries = (await entriesOf(at("out"))).filter(({ type }) => type === "file");
    const read = (path: string) => entries.find(({ name }) => name === path)?.bytes ?? Buffer.alloc(0);
    const pathOf = ({ digest }: { digest: string }) => `blobs/${digest.replace(":", "/")}`;
    const json = (path: string) => JSON.parse(read(path).toString());

    for (const [index, { name }] of images().entries()) {
      const manifest = json("index.json").manifests[index];
      const { config, layers } = json(pathOf(manifest));
      for (const blob of [manifest, config, ...layers]) {
        expect(blob).toMatchObject({ digest: digestOf(read(pathOf(blob))), size: read(pathOf(blob)).length });
      }
      expect(json(pathOf(config))).toMatchObject({
        config: { Entrypoint: ["program"], User: "1000" },
        rootfs: { diff_ids: layers.map(({ digest }: { digest: string }) => digest) },
      });
      expect(json("manifest.json")[index]).toEqual({
        Config: pathOf(config),
        RepoTags: [name],
        Layers: layers.map(pathOf),
      });
    }
    // One shared base, and a layer, a configuration and a manifest for each image.
    expect(entries.filter(({ name }) => name.startsWith("blobs/"))).toHaveLength(7);
  });
});
