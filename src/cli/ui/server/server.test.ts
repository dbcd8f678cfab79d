import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { startServer } from "./server.ts";

async function serve() {
  const feed = { snapshot: vi.fn(async (known) => ({ known })), refresh: vi.fn() };
  const feedAt = vi.fn((path) => (path === "/overview" ? feed : undefined));
  const assets = new Map([["/index.html", { type: "text/html", body: "the page" }]]);
  const server = await startServer({ port: 0, assets, session: { cluster: "test" }, feedAt });
  onTestFinished(server.close);
  const url = new URL(server.url);
  const token = url.hash.replace("#token=", "");
  /** Unlike `fetch`, this sends any `Host` and leaves the path as it is. A header that is `undefined` is left out. */
  const send = async (path, headers = {}, method = "GET") => {
    const all = Object.entries({ authorization: `Bearer ${token}`, ...headers }).filter(([, value]) => value);
    const options = { host: url.hostname, port: url.port, path, method, headers: Object.fromEntries(all) };
    const [response] = await once(request(options).end(), "response");
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  };
  return { url, token, send, feed, feedAt };
}

test("each start has its own token of 256 bits, in the fragment of a loopback address", async () => {
  const [first, second] = [await serve(), await serve()];
  expect(first.url.href).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#token=[\w-]{43}$/);
  expect((await first.send("/api/session")).status).toBe(200);
  expect((await first.send("/api/session", { authorization: `Bearer ${second.token}` })).status).toBe(401);
});

test("without the token in its header, a request starts no read", async () => {
  const { send, token, feedAt } = await serve();
  for (const authorization of [undefined, "Bearer", token, `Bearer ${token.slice(0, -1)}`, `Bearer ${token}x`]) {
    const answer = await send(`/api/overview?token=${token}`, { authorization, cookie: `token=${token}` });
    expect(answer.status).toBe(401);
  }
  expect(feedAt).not.toHaveBeenCalled();
});

test.each([
  [{ host: "localhost:PORT", origin: "http://localhost:PORT" }, 200],
  [{ origin: "http://127.0.0.1:PORT" }, 200],
  [{ host: "rebound.example:PORT" }, 403],
  [{ host: "rebound.example:PORT", origin: "http://rebound.example:PORT" }, 403],
  [{ host: "127.0.0.1.example:PORT" }, 403],
  [{ host: "127.0.0.1" }, 403],
  [{ origin: "http://127.0.0.1:1" }, 403],
  [{ origin: "https://site.example" }, 403],
  [{ origin: "null" }, 403],
])("with the token and %j, the page and its data are answered with %i", async (given, status) => {
  const { send, url } = await serve();
  const headers = JSON.parse(JSON.stringify(given).replaceAll("PORT", url.port));
  for (const path of ["/", "/api/overview"]) expect((await send(path, headers)).status).toBe(status);
});

test("a GET reads a feed, a POST has it read again, and every other method is refused", async () => {
  const { send, feed } = await serve();
  for (const method of ["PUT", "PATCH", "DELETE", "OPTIONS"])
    expect((await send("/api/overview", {}, method)).status).toBe(405);
  expect((await send("/", {}, "POST")).status).toBe(405);
  expect((await send("/api/overview?known=abc")).body).toBe('{"known":"abc"}');
  expect(feed.refresh).not.toHaveBeenCalled();
  await send("/api/overview", {}, "POST");
  expect(feed.refresh).toHaveBeenCalledOnce();
});

test("a page's own path can be loaded, and no file or path of the Kubernetes API can", async () => {
  const { send } = await serve();
  expect((await send("/redkey/shop/cache?page=2", { authorization: undefined })).body).toBe("the page");
  for (const path of ["/../package.json", "/api/v1/secrets", "/apis/apps/v1/deployments"])
    expect((await send(path)).status).toBe(404);
});

test("every answer forbids inline code, other origins, framing and caching", async () => {
  const { send } = await serve();
  const answers = [await send("/"), await send("/api/overview"), await send("/none"), await send("/", { host: "a" })];
  for (const { headers } of answers) {
    const policy = headers["content-security-policy"];
    expect(policy).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
    expect(new Set(policy.match(/(?<!;) \S[^;]*/g))).toEqual(new Set([" 'none'", " 'self'", " 'script'"]));
    expect(headers["cache-control"]).toBe("no-store");
    expect(headers).not.toHaveProperty("access-control-allow-origin");
  }
});
