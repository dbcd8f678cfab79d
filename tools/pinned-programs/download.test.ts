import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readdir, readFile, rm, stat } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import tar from "tar-stream";
import { expect, onTestFinished, test } from "vitest";
import { download } from "./download.ts";

const sha256 = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");
const pack = tar.pack();
pack.entry({ name: "tool-1.0/tool", mode: 0o755 }, "program");
pack.finalize();
const tarball = gzipSync(await buffer(pack));
const archive = { into: "bin", strip: 1 };

async function serve(files: Record<string, string | Buffer | undefined>) {
  const prefix = await mkdtemp(join(tmpdir(), "keelson-download-"));
  const server = createServer(({ url = "" }, response) => {
    const body = files[url.slice(1)];
    response.writeHead(body === undefined ? 404 : 200, { connection: "close" }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await rm(prefix, { recursive: true });
  });
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const installed = async () => (await readdir(prefix, { recursive: true })).filter((name) => name !== "bin");
  return { prefix, installed, release: { url: `${origin}/tool`, checksums: `${origin}/sums` } };
}

test.each([
  ["a binary with a lone digest", "program", `${sha256("program")}\n`, undefined],
  ["a binary in a list", "program", `${sha256("x")}  tool.sig\r\n${sha256("program")} *dist/tool\r\n`, undefined],
  ["a tar.gz", tarball, `${sha256(tarball)}  tool\n`, archive],
])("%s is installed as an executable and nothing else", async (_, tool, sums, archive) => {
  const { prefix, release, installed } = await serve({ tool, sums });
  await download({ ...release, archive }, prefix);

  expect(await installed()).toEqual(["bin/tool"]);
  expect(await readFile(join(prefix, "bin/tool"), "utf8")).toBe("program");
  expect((await stat(join(prefix, "bin/tool"))).mode & 0o100).toBe(0o100);
});

test.each([
  ["a binary's wrong digest", { tool: "program", sums: sha256("other") }, undefined, "was published"],
  ["an archive's wrong digest", { tool: tarball, sums: sha256("other") }, archive, "was published"],
  ["a missing entry", { tool: "program", sums: `${sha256("program")}  other-tool` }, undefined, "no SHA-256 for tool"],
  ["a missing file", { sums: sha256("program") }, undefined, "/tool: HTTP 404"],
  ["a missing list", { tool: "program" }, undefined, "/sums: HTTP 404"],
])("%s is an error that leaves no file", async (_, files, archive, problem) => {
  const { prefix, release, installed } = await serve(files);
  await expect(download({ ...release, archive }, prefix)).rejects.toThrow(problem);
  expect(await installed()).toEqual([]);
});
