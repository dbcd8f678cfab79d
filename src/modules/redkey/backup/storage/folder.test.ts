/** What a real store cannot be made to do. */
import { createServer, type RequestListener } from "node:http";
import { inspect } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { listening } from "../../../../../test/support/common/mock-server.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { Folder } from "./folder.ts";
import { partBytesFor } from "./upload.ts";

async function folderAt(handle: RequestListener, timeoutMs?: number, signal = new AbortController().signal) {
  const endpoint = `http://127.0.0.1:${await listening(createServer(handle))}`;
  const bucket = { endpoint, bucket: "bucket", accessKeyId: "given-id", secretAccessKey: "private-key" };
  const folder = new Folder({ bucket, path: "path" }, { signal, beforeWrite: () => {} }, timeoutMs);
  onTestFinished(() => folder.close());
  return folder;
}

async function read(folder: Folder): Promise<string> {
  let text = "";
  for await (const chunk of folder.read({ name: "file" })) text += chunk;
  return text;
}

const s3Error = (code: string): string => `<Error><Code>${code}</Code><Message>private</Message></Error>`;

test.for([
  [403, s3Error("AccessDenied"), true, "answered 403 AccessDenied; check the credentials"],
  [301, s3Error("PermanentRedirect"), true, "set the bucket's region"],
  [400, s3Error("private text"), true, "answered 400; check that the endpoint"],
  [404, "<html>private", true, "answered 404; check that the endpoint"],
  [400, "private".repeat(2_000_000), true, "does not answer as S3 does"],
  [409, s3Error("OperationAborted"), false, "answered 409 OperationAborted"],
  [502, "private", false, "answered 502"],
] as const)("an error has the status and the code, and never the body: %#", async ([status, body, blocks, message]) => {
  const folder = await folderAt((_, response) => response.writeHead(status).end(body));
  const error = await read(folder).catch((thrown: unknown) => thrown);
  expect(`${error}`).toContain(message);
  expect(error instanceof BlockedError).toBe(blocks);
  expect(inspect(error, { depth: 9, showHidden: true })).not.toContain("private");
});

test("a request has only the given credentials, whatever the environment says, and no newer checksum", async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const name of ["ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "REGION", "SDK_UA_APP_ID"])
    vi.stubEnv(`AWS_${name}`, "ambient");
  vi.stubEnv("AWS_REQUEST_CHECKSUM_CALCULATION", "WHEN_SUPPORTED");
  vi.stubEnv("AWS_USE_FIPS_ENDPOINT", "true");
  let seen = "";
  const folder = await folderAt(({ url, rawHeaders }, response) => {
    seen = `${url} ${rawHeaders}`;
    response.end();
  });
  await folder.put("file", Buffer.from("text"));
  expect(seen).toMatch(/^\/bucket\/path\/file.*Credential=given-id\/\d+\/us-east-1/);
  expect(seen).not.toMatch(/ambient|checksum|private/i);
});

test("an endpoint that stalls, before its reply or within it, fails the read", async () => {
  await expect(read(await folderAt(() => {}, 50))).rejects.toThrow("did not answer within 50 ms");
  const stalling = await folderAt((_, response) => response.writeHead(200).flushHeaders(), 200);
  await expect(read(stalling)).rejects.toThrow(/ETIMEDOUT|did not answer/);
});

test("an abort ends a download that has stalled", async () => {
  const controller = new AbortController();
  const folder = await folderAt((_, response) => response.write("some"), undefined, controller.signal);
  const chunks = folder.read({ name: "file" });
  await chunks.next();
  const next = chunks.next();
  controller.abort(new Error("stopped"));
  await expect(next).rejects.toThrow("stopped");
});

test.for([
  [{ etag: "one", "content-range": "bytes 4-7/8" }, "somemore"],
  [{ etag: "two", "content-range": "bytes 4-7/8" }, "it was replaced"],
  [{ etag: "one" }, "ignored a request for a part"],
] as const)("a download that breaks goes on only with the rest of the same file: %#", async ([headers, outcome]) => {
  let breakOff = (): void => {};
  const folder = await folderAt((request, response) => {
    if (request.headers.range === "bytes=4-") response.writeHead(206, headers).end("more");
    else response.writeHead(200, { etag: "one", "content-length": 8 }).write("some");
    breakOff = () => response.destroy();
  });
  const chunks = folder.read({ name: "file" });
  const first = await chunks.next();
  breakOff();
  expect(await chunks.next().then(({ value }) => `${first.value}${value}`, String)).toContain(outcome);
  await chunks.return();
});

test.for(["a/../b", "..", "a//b", "./a"])("the path %s is refused", (path) => {
  const bucket = { endpoint: "http://127.0.0.1", bucket: "bucket", accessKeyId: "id", secretAccessKey: "key" };
  const context = { signal: new AbortController().signal, beforeWrite: () => {} };
  expect(() => new Folder({ bucket, path }, context)).toThrow("is not a usable location");
});

test.for([0, 30e9, 1e12])("twice %d bytes fit in 10,000 parts of a size that S3 takes", (bytes) => {
  expect(partBytesFor(bytes)).toBeGreaterThanOrEqual(Math.max(5 * 2 ** 20, (2 * bytes) / 10_000));
});
