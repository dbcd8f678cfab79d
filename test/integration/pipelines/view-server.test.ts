import { spawn } from "node:child_process";
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { connect } from "node:tls";
import { describe, expect, test } from "vitest";
import { viewUid } from "../../../src/modules/pipelines/views/store.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { program } from "../../../tools/pinned-programs/install.ts";
import { admin, grant, newAccount, newNamespace } from "../../support/cluster/cluster.ts";
import { ca, certificateFor, group, newViewServer, notes, rootToken } from "../../support/pipelines/views.ts";

const manifest = (spec: string, name = "one") =>
  `apiVersion: ${group}/v1alpha1\nkind: Note\nmetadata: {name: ${name}, namespace: a}\nspec: ${spec}\n`;

/** Each event as "TYPE name", or "ERROR code", until the watch ends. */
async function eventsOf(response: IncomingMessage): Promise<string[]> {
  const events = (await text(response))
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  return events.map(
    ({ type, object }) => `${type} ${object.code ?? object.metadata.name ?? object.metadata.resourceVersion}`,
  );
}

describe.concurrent("with kubectl", () => {
  test("views are discovered, listed as tables, selected and read exactly", async (scenario) => {
    const { put, view, kubectl } = await newViewServer(scenario);
    const status = { conditions: [{ type: "Ready", status: "True" }] };
    const { version } = put(
      "one",
      { labels: { app: "web" }, annotations: { by: "ann" } },
      { status, big: 2n ** 63n - 1n },
    );
    put("loose", { namespace: undefined });

    expect((await kubectl(`get note.${group} -n a`)).stdout.split(/\s+/).join(" ")).toBe(
      "NAMESPACE NAME CONDITIONS LABELS ANNOTATIONS a one Ready=True app=web by=ann ",
    );
    expect(await kubectl("get note -A -l app!=web -o name")).toEqual({
      code: 0,
      stdout: `note.${group}/loose\n`,
      stderr: "",
    });
    const { stdout } = await kubectl("get note one -n a -o json");
    expect(stdout).toContain('"big": 9223372036854775807');
    expect(JSON.parse(stdout).metadata).toMatchObject({
      uid: viewUid(view, { namespace: "a", name: "one" }),
      resourceVersion: String(version),
      creationTimestamp: expect.stringMatching(/^\d{4}-.*Z$/),
    });
    expect((await kubectl("get note two -n a")).stderr).toContain(`note.${group} "two" not found`);
    expect((await kubectl("version")).stdout).toMatch(/Server Version: .*keelson/);
    expect(await kubectl("api-resources --namespaced -o name")).toEqual({
      code: 0,
      stdout: `note.${group}\n`,
      stderr: "",
    });
    expect(await kubectl("explain note")).toMatchObject({ code: 0, stdout: expect.stringContaining("no schema") });
  });

  test("every way of writing works, with validation left on and no warning", async (scenario) => {
    const { view, kubectl } = await newViewServer(scenario);
    const writers = new Set<string>();
    view.subscribe(({ by }) => writers.add(by));
    const list = JSON.stringify({
      apiVersion: "v1",
      kind: "List",
      items: [{ apiVersion: `${group}/v1alpha1`, kind: "Note", metadata: { name: "one" }, spec: { a: 8 } }],
    });
    const steps: [string, string | undefined, object | undefined][] = [
      ["apply --dry-run=server -f -", manifest("{a: 1}"), undefined],
      ["apply -f -", manifest("{a: 1, b: 1}"), { a: 1, b: 1 }],
      ["apply -f -", manifest("{a: 2}"), { a: 2 }],
      ['patch note one -p {"spec":{"a":3}}', undefined, { a: 3 }],
      ['patch note one --type=merge -p {"spec":{"b":4}}', undefined, { a: 3, b: 4 }],
      ['patch note one --type=json -p [{"op":"remove","path":"/spec/b"}]', undefined, { a: 3 }],
      ["edit note one", undefined, { a: 5 }],
      ["replace -f -", manifest("{big: 9223372036854775807}"), { big: 2n ** 63n - 1n }],
      ["delete note one", undefined, undefined],
      ["apply --server-side -f -", manifest("{a: 6}"), { a: 6 }],
      ["apply --server-side -f -", manifest("{b: 7}"), { a: 6, b: 7 }],
      ["delete note --all", undefined, undefined],
      ["create -f -", list, { a: 8 }],
    ];
    const env = {
      KUBE_EDITOR: `${process.execPath} -e "fs.writeFileSync(process.argv[1], fs.readFileSync(process.argv[1], 'utf8').replace('a: 3', 'a: 5'))"`,
    };

    for (const [args, input, spec] of steps) {
      expect(await kubectl(`-n a ${args}`, { input, env }), args).toMatchObject({ code: 0, stderr: "" });
      expect(view.entries.get("a/one")?.object.spec, args).toEqual(spec);
    }
    expect([...writers]).toEqual(["outside"]);
  });

  test("a watch shows objects entering and leaving its selector", async (scenario) => {
    const { put, kubeconfig } = await newViewServer(scenario);
    put("one", { labels: { app: "web" } });
    const args = `--kubeconfig=${kubeconfig} --cache-dir=${kubeconfig}.cache get note -n a -l app -w --output-watch-events --no-headers`;
    const child = spawn(await program(packages.kubectl), args.split(" "));
    scenario.onTestFinished(() => void child.kill());
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const next = async () =>
      String((await lines.next()).value)
        .split(/\s+/)
        .slice(0, 3)
        .join(" ");

    expect(await next()).toBe("ADDED a one");
    put("two");
    put("one", { labels: { app: "api" } });
    put("two", { labels: { app: "web" } });
    put("one");

    expect([await next(), await next(), await next()]).toEqual(["MODIFIED a one", "ADDED a two", "DELETED a one"]);
  });
});

describe.concurrent("watches", () => {
  test("a watch resumes from a kept version and times out with a bookmark; any other version is gone", async (scenario) => {
    const { put, call, open } = await newViewServer(scenario, { limits: { historyChanges: 2 } });
    await call(notes);
    const [first, second, , last] = ["w", "x", "y", "z"].map((name) => put(name).version);
    const from = async (start: string) =>
      eventsOf(await open(`${notes}?watch=1&timeoutSeconds=1&allowWatchBookmarks=1&${start}`));

    expect(await from(`resourceVersion=${second}`)).toEqual(["ADDED y", "ADDED z", `BOOKMARK ${last}`]);
    expect(await from(`resourceVersion=${first}`)).toEqual(["ERROR 410"]);
    expect(await from(`resourceVersion=${Number(last) + 1}`)).toEqual(["ERROR 410"]);
    expect(await from("sendInitialEvents=true&fieldSelector=metadata.name%3Dw")).toEqual([
      "ADDED w",
      `BOOKMARK ${last}`,
      `BOOKMARK ${last}`,
    ]);
  });

  test("removing a view ends its watches with no deletions, and closing the server ends the rest", async (scenario) => {
    const { views, view, put, open, call, close } = await newViewServer(scenario);
    put("one");
    views.declare(group, "Other");
    const [watch, other] = [await open(`${notes}?watch=1`), await open(`/apis/${group}/v1alpha1/other?watch=1`)];
    views.remove(view);

    expect(await eventsOf(watch)).toEqual(["ADDED one", "ERROR 410"]);
    expect((await call(notes)).code).toBe(404);
    await close();
    expect(await eventsOf(other)).toEqual([]);
  });

  test("a client that takes longer over an event than the limit allows is cut off", async (scenario) => {
    const { put, open } = await newViewServer(scenario, { limits: { stallMs: 0 } });
    const filler = "x".repeat(2 ** 24);
    put("one", {}, { filler });
    put("two", {}, { filler });

    await expect(eventsOf(await open(`${notes}?watch=1`))).rejects.toThrow("aborted");
  });
});

describe.concurrent("access", () => {
  test("no token gives 401; no right, or impersonation, gives 403", async (scenario) => {
    const { put, call, kubectl, log } = await newViewServer(scenario);
    put("one", {}, { secret: "hunter2" });
    const token = await newAccount(await newNamespace(scenario), "nobody", [
      { group, resource: "other", verbs: ["get"] },
    ]);

    for (const path of ["/version", "/apis", notes]) {
      expect([(await call(path, { token: "" })).code, (await call(path, { token: "made-up" })).code]).toEqual([
        401, 401,
      ]);
    }
    expect((await kubectl(`get note -n a --token=${token}`)).stderr).toMatch(
      /Forbidden.*:nobody" cannot list resource "note"/,
    );
    expect((await call(`${notes}/absent`, { token })).code).toBe(403);
    expect((await call(notes, { headers: { "impersonate-user": "ann" } })).code).toBe(403);
    for (const secret of [token, rootToken, "made-up", "hunter2"]) expect(log.join()).not.toContain(secret);
  });

  test("an RBAC rule holds only for its verb, view, namespace and name", async (scenario) => {
    const { views, put, call } = await newViewServer(scenario);
    const namespace = await newNamespace(scenario);
    views.declare(group, "Other");
    for (const name of ["one", "two"]) put(name, { namespace });
    const token = await newAccount(namespace, "reader", [
      { group, resource: "note", verbs: ["get", "list"], name: "one" },
      { group, resource: "note", verbs: ["patch"], name: "new" },
    ]);
    const own = `/apis/${group}/v1alpha1/namespaces/${namespace}`;
    const apply = {
      method: "PATCH",
      headers: { "content-type": "application/apply-patch+yaml" },
      body: "metadata: {}",
    };

    expect((await call(`${own}/note/one`, { token })).code).toBe(200);
    const { body } = await call(`${own}/note?fieldSelector=metadata.name%3Done`, { token });
    expect(JSON.parse(body).items).toMatchObject([{ metadata: { name: "one" } }]);
    for (const path of [
      `${own}/note/two`,
      `${own}/note`,
      `${own}/note/one?watch=1`,
      `${own}/other/one`,
      `${notes}/one`,
    ]) {
      expect((await call(path, { token })).code, path).toBe(403);
    }
    expect((await call(`${own}/note/one`, { token, method: "DELETE" })).code).toBe(403);
    expect((await call(`${own}/note/new`, { token, ...apply })).body).toContain("cannot create");
  });

  test("a watch ends when its permission is revoked", async (scenario) => {
    const { open } = await newViewServer(scenario, { limits: { rememberMs: 0, recheckMs: 100 } });
    const namespace = await newNamespace(scenario);
    const token = await newAccount(namespace, "watcher", [{ group, resource: "other", verbs: ["get"] }]);
    const revoke = await grant(namespace, "watcher", [{ group, resource: "note", verbs: ["watch"] }]);
    const watch = await open(`/apis/${group}/v1alpha1/namespaces/${namespace}/note?watch=1`, { token });
    await revoke();

    expect(await eventsOf(watch)).toEqual(["ERROR 403"]);
  });

  test("a server that cannot ask the cluster serves no one", async (scenario) => {
    const { call, log } = await newViewServer(scenario, { client: admin.with({ as: "powerless" }) });

    expect((await call(notes)).code).toBe(503);
    expect(log.join()).toContain("tokenreviews");
    expect(log.join()).not.toContain(rootToken);
  });
});

test.concurrent("an oversized body is refused, and one that is abandoned is no fault of the server", async (scenario) => {
  const { call, view, url, log } = await newViewServer(scenario);
  const body = JSON.stringify({ metadata: { name: "one" } }).padEnd(1.5 * 2 ** 20 + 1);
  const socket = connect({ host: url.hostname, port: Number(url.port), ca });
  socket.end(`POST ${notes} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer ${rootToken}\r\ncontent-length: 9\r\n\r\n{`);
  await once(socket.resume(), "close");

  expect((await call(notes, { method: "POST", body })).code).toBe(413);
  expect(view.entries.size).toBe(0);
  expect((await call(notes, { method: "POST", body: body.slice(0, -1) })).code).toBe(201);
  expect(log.join()).not.toContain('"level":"error"');
});

test.concurrent("a renewed certificate is served, and a broken one is not", async (scenario) => {
  let pair = await certificateFor("elsewhere.test");
  const { call } = await newViewServer(scenario, { keyPair: () => pair });
  await expect(call("/version")).rejects.toThrow("altnames");

  pair = await certificateFor("127.0.0.1");
  expect((await call("/version")).code).toBe(200);
  pair = { ...pair, cert: "broken" };
  expect((await call("/version")).code).toBe(200);
});
