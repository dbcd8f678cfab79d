import { getEventListeners } from "node:events";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { mockServer, newApi } from "../../../test/support/common/mock-server.ts";

const get = { method: "GET", path: "/a", action: "ask" } as const;

describe.each([
  ["HTTP/2", false],
  ["HTTP/1.1", true],
])("over %s", (_, http1) => {
  const apiOf = async (handle, options?) => newApi((await mockServer(handle, { http1 })).access, options);
  const echo = async (request, response) =>
    response.end(JSON.stringify({ method: request.method, url: request.url, body: await text(request) }));

  test.each(["POST", "PUT", "PATCH", "DELETE"] as const)("the body of a %s arrives", async (method) => {
    const api = await apiOf(echo);

    expect(await api.json({ ...get, method, body: { dryRun: "é" } })).toMatchObject({ body: '{"dryRun":"é"}' });
  });

  test("the names of an impersonated user arrive as UTF-8", async () => {
    const api = await apiOf(({ headers }, response) => {
      const names = ["user", "group", "extra-team"].map((name) => headers[`impersonate-${name}`]);
      response.end(JSON.stringify(names), "latin1");
    });
    const impersonate = { user: "Łucja", groups: ["開発"], extra: { team: ["é"] } };

    expect(await api.json({ ...get, impersonate })).toEqual(["Łucja", "開発", "é"]);
    expect(await api.json({ ...get, impersonate, method: "POST", body: {} })).toEqual(["Łucja", "開発", "é"]);
  });

  test.each([
    ["GET", 302, "/b/a?dryRun=All", { url: "/b/a?dryRun=All" }],
    ["POST", 307, "/b/a?dryRun=All", { method: "POST", url: "/b/a?dryRun=All", body: "{}" }],
    ["POST", 307, "/b/a", /^ask: the server redirects/],
    ["POST", 302, "/b/a?dryRun=All", /^ask: the server redirects/],
    ["GET", 302, "/login?state=hunter2", /^ask: the server redirects to https:\/\/127.0.0.1:\d+; check/],
    ["GET", 307, "https://127.0.0.1:1/a?dryRun=All", /^ask: the server redirects to https:\/\/127.0.0.1:1; check/],
    ["GET", 307, "/a?dryRun=All", /^ask: the server redirects/],
  ] as const)("a %s that is answered %d to %s", async (method, status, location, expected) => {
    const api = await apiOf((request, response) =>
      request.url.startsWith("/a") ? response.writeHead(status, { location }).end() : echo(request, response),
    );
    const asking = api.json({ ...get, method, query: { dryRun: "All" }, body: method === "GET" ? undefined : {} });

    if (expected instanceof RegExp) await expect(asking).rejects.toThrow(expected);
    else expect(await asking).toMatchObject(expected);
  });

  test("a deprecation is reported once, and a warning that could quote an object never", async () => {
    const deprecation = "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice";
    const warning = [`299 - "${deprecation}"`, '299 - "password \\"hunter2\\", is deprecated in v1.33+"'];
    const heard: string[] = [];
    const api = await apiOf((_, response) => response.writeHead(200, { warning }).end("{}"), {
      onDeprecation: (message: string) => heard.push(message),
    });

    for (const method of ["GET", "PUT"] as const) await api.json({ ...get, method });

    expect(heard).toEqual([deprecation]);
  });

  test("an answer that is cut short is an error, even if what came is JSON", async () => {
    const api = await apiOf((request, response) =>
      response.write("{}", () => request.socket.destroy(new Error("cut"))),
    );

    await expect(api.json({ ...get, method: "POST" })).rejects.toThrow("connection to the API server was lost");
  });

  test("a reader that gives up ends the request, and leaves nothing on the caller's signal", async () => {
    let isClosed = false;
    const api = await apiOf((_, response) => response.on("close", () => (isClosed = true)).write("{"));
    const { signal } = new AbortController();
    const read = async (body) => {
      for await (const _ of body) throw new Error("too large");
    };

    await expect(api.read({ ...get, signal }, read)).rejects.toThrow(/^too large$/);
    await expect.poll(() => isClosed).toBe(true);
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });

  test("an abort or the deadline ends an answer that has stalled", async () => {
    const api = await apiOf((_, response) => response.write("{}"));
    const stopping = new AbortController();
    const read = async (body) => {
      for await (const _ of body) stopping.abort(new Error("stop"));
    };

    await expect(api.read({ ...get, signal: stopping.signal }, read)).rejects.toThrow(/^stop$/);
    await expect(api.json({ ...get, timeoutMs: 100 })).rejects.toThrow("ask: no answer within 0.1 s");
  });
});
