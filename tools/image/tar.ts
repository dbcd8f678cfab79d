import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { stat } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import tar from "tar-stream";
import type { ImageFile } from "./image.ts";

/** Resolves to the digest of what it wrote. */
export async function writeTar(files: readonly ImageFile[], target: string, signal?: AbortSignal): Promise<string> {
  const pack = tar.pack();
  const hash = createHash("sha256");
  async function* hashed(): AsyncGenerator<Buffer> {
    for await (const chunk of pack as AsyncIterable<Buffer>) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await Promise.all([pipeline(hashed(), createWriteStream(target), { signal }), fill(pack, files)]);
  return `sha256:${hash.digest("hex")}`;
}

async function fill(pack: ReturnType<typeof tar.pack>, files: readonly ImageFile[]): Promise<void> {
  const header = { mtime: new Date(0), uid: 0, gid: 0 };
  const folders = new Set(["."]);
  const addFolder = (name: string, mode = 0o755): void => {
    if (folders.has(name)) return;
    addFolder(dirname(name));
    folders.add(name);
    pack.entry({ ...header, name: `${name}/`, type: "directory", mode }, "");
  };
  for (const file of files) {
    const name = file.path.replace(/^\//, "");
    addFolder(dirname(name));
    if ("folderMode" in file) addFolder(name, file.folderMode);
    else if ("linkTo" in file) pack.entry({ ...header, name, type: "symlink", linkname: file.linkTo }, "");
    else if ("text" in file) pack.entry({ ...header, name, mode: file.executable ? 0o755 : 0o644 }, file.text);
    else {
      const { size, mode } = await stat(file.from);
      const entry = pack.entry({ ...header, name, size, mode: mode & 0o111 ? 0o755 : 0o644 });
      await pipeline(
        createReadStream(file.from, { highWaterMark: 2 ** 20 }),
        entry as unknown as NodeJS.WritableStream,
      );
    }
  }
  pack.finalize();
}
