import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { connect, createServer as createTcpServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { locateCluster } from "../../../src/kube/config/locate.ts";
import { ConfigMap, Secret } from "../../../src/kube/objects/kinds.ts";
import { whoAmI } from "../../../src/kube/rbac/access-review.ts";
import { issueLeaf } from "../../../src/runtime/certificates/issue.ts";
import { until } from "../../../tools/common/wait.ts";
import {
  access,
  admin,
  cluster,
  kind,
  kubectl,
  newAccount,
  newNamespace,
  scratchFolder,
  writeKubeconfig,
} from "../../support/cluster/cluster.ts";
import {
  follow,
  newClient,
  newInformers,
  newProxy,
  newWidgetKind,
  putConfigMap,
} from "../../support/runtime/runtime.ts";

const readConfigMaps = [{ group: "", resource: "configmaps", verbs: ["get", "list", "watch"] }];
const deleteAccount = (namespace, name) => admin.delete(kind("v1", "ServiceAccount"), { namespace, name });

async function listening(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.onTestFinished(() => void server.close());
  return server.address().port;
}

function joinToApiServer(near) {
  const far = connect(Number(access.server.port), "127.0.0.1");
  near
    .on("error", () => far.destroy())
    .pipe(far)
    .on("error", () => near.destroy())
    .pipe(near);
}

describe.concurrent("retries", () => {
  test("a 429 delays the retry by its Retry-After, and the write is not lost", async (t) => {
    const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
    proxy.rule = () => (proxy.seen.length === 1 ? { status: 429, headers: { "retry-after": "2" } } : undefined);

    await newClient(t, proxy.access).create(ConfigMap, { metadata: { namespace, name: "a" } });

    expect(proxy.seen.map(({ status }) => status)).toEqual([429, 201]);
    expect(proxy.seen[1].atMs - proxy.seen[0].atMs).toBeGreaterThanOrEqual(1990);
  });

  test("a watch that is throttled misses nothing that happened meanwhile", async (t) => {
    const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
    const { changes } = await follow(newInformers(t, proxy.access), { ...ConfigMap, namespace, name: "a" });
    const open = await until("the watch", () => proxy.watches().find((one) => one.open && one.status));
    proxy.rule = () =>
      proxy.seen.some(({ status }) => status === 429) ? undefined : { status: 429, headers: { "retry-after": "2" } };

    open.end();
    await until("the refusal", () => proxy.seen.some(({ status }) => status === 429));
    await putConfigMap(namespace, "a");

    await until("the change", () => changes.includes("added a"));
    expect(changes).toEqual(["added a"]);
  });

  test("a create that a server refuses while shutting down is sent again", async (t) => {
    const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
    const body = { kind: "Status", code: 503, message: "apiserver is shutting down" };
    proxy.rule = () => (proxy.seen.length === 1 ? { status: 503, headers: { "retry-after": "0" }, body } : undefined);

    await newClient(t, proxy.access).create(ConfigMap, { metadata: { namespace, name: "a" } });

    expect(proxy.seen.map(({ status }) => status)).toEqual([503, 201]);
  });

  test("Retry-After is honoured ten times and no more", async (t) => {
    const proxy = await newProxy(t);
    proxy.rule = () => ({ status: 503, headers: { "retry-after": "0" } });

    await expect(newClient(t, proxy.access).list(ConfigMap)).rejects.toMatchObject({ code: 503 });
    expect(proxy.seen).toHaveLength(11);
  });

  test.for([
    ["its answer is lost", { insteadOfAnswer: () => undefined }],
    ["the server times out and invites a retry", { status: 504, headers: { "retry-after": "0" } }],
  ])("a create is not sent again when %s", async ([, fault], t) => {
    const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
    proxy.rule = () => fault;

    await expect(
      newClient(t, proxy.access).create(ConfigMap, { metadata: { namespace, name: "a" } }),
    ).rejects.toThrow();
    expect(proxy.seen).toHaveLength(1);
  });

  test("a request that gets no answer ends at its deadline", async (t) => {
    const proxy = await newProxy(t);
    const client = newClient(t, proxy.access);
    await whoAmI(client);
    proxy.silence();

    await expect(client.with({ timeoutMs: 500 }).list(ConfigMap)).rejects.toThrow(
      "list configmaps: no answer within 0.5 s",
    );
  });

  test("a list starts over when its continue token expires", async (t) => {
    const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
    await Promise.all(
      Array.from({ length: 520 }, (_, n) => admin.create(Secret, { metadata: { namespace, name: `s${n}` } })),
    );
    proxy.rule = () => (proxy.seen.length === 2 ? { status: 410 } : undefined);

    const all = await newClient(t, proxy.access).list(Secret, { namespace });

    expect(proxy.seen.map(({ query }) => `${query.get("limit")} ${query.has("continue")}`)).toEqual([
      "500 false",
      "500 true",
      "500 false",
      "500 true",
    ]);
    expect(all).toHaveLength(520);
    expect(all[0]).toMatchObject({ apiVersion: "v1", kind: "Secret" });
  });
});

describe.concurrent("connections", () => {
  test("after a GOAWAY the open watch carries on and new requests use a new connection", async (t) => {
    const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
    const informers = newInformers(t, proxy.access);
    const { changes } = await follow(informers, { ...ConfigMap, namespace, name: "a" });
    await until("the watch", () => proxy.watches().some((one) => one.open && one.status));

    proxy.goAway();
    await putConfigMap(namespace, "a");
    await until("the change", () => changes.length);
    await follow(informers, { ...Secret, namespace });

    expect(proxy.connections).toBe(2);
  });

  test("when the server hangs up after a GOAWAY, a watch resumes with no problem and no list", async (t) => {
    const [namespace, proxy, problems] = [await newNamespace(t), await newProxy(t), []];
    const informers = newInformers(t, proxy.access, { onProblem: (_, problem) => problems.push(problem) });
    const { informer, changes } = await follow(informers, { ...ConfigMap, namespace, name: "a" });
    await until("the watch", () => informer.isWatching);
    const lists = proxy.lists("configmaps").length;

    proxy.goAway();
    await putConfigMap(namespace, "a");
    await until("the change", () => changes.length);
    proxy.reset();
    await putConfigMap(namespace, "a", { after: "the hang-up" });
    await until("the next change", () => changes.length === 2);

    expect([problems, proxy.lists("configmaps").length]).toEqual([[], lists]);
  });

  test("a server without HTTP/2 is reached over HTTP/1.1 with keep-alive", async (t) => {
    const [namespace, proxy] = [await newNamespace(t), await newProxy(t, { http1: true })];
    const client = newClient(t, proxy.access);
    for (let n = 0; n < 10; n += 1) await client.create(Secret, { metadata: { namespace, name: `s${n}` } });
    expect(proxy.connections).toBe(1);

    const { changes } = await follow(newInformers(t, proxy.access), { ...ConfigMap, namespace, name: "a" });
    await putConfigMap(namespace, "a");
    expect(await until("the change", () => changes[0])).toBe("added a");
  });

  test("an HTTP proxy is asked to CONNECT, with its password", async (t) => {
    const asked = [];
    const proxy = createServer().on("connect", ({ url, headers }, socket) => {
      asked.push([url, headers["proxy-authorization"]]);
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      joinToApiServer(socket);
    });
    const through = { ...access, proxy: new URL(`http://me:p%40ss@127.0.0.1:${await listening(t, proxy)}`) };

    expect(await whoAmI(newClient(t, through))).toBe("admin");
    expect(asked).toEqual([[access.server.host, `Basic ${btoa("me:p@ss")}`]]);
  });

  test("a SOCKS5 proxy is used", async (t) => {
    const ports = [];
    const proxy = createTcpServer(async (socket) => {
      await once(socket, "data");
      socket.write(Buffer.of(5, 0));
      const [request] = await once(socket, "data");
      ports.push(request.readUInt16BE(request.length - 2));
      socket.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
      joinToApiServer(socket);
    });

    expect(
      await whoAmI(newClient(t, { ...access, proxy: new URL(`socks5://127.0.0.1:${await listening(t, proxy)}`) })),
    ).toBe("admin");
    expect(ports).toEqual([Number(access.server.port)]);
  });

  test("the server's certificate is checked against tls-server-name", async (t) => {
    expect(await whoAmI(newClient(t, { ...access, serverName: "kubernetes.default.svc" }))).toBe("admin");
    await expect(whoAmI(newClient(t, { ...access, serverName: "other.invalid" }))).rejects.toThrow(
      /cannot reach the API server.*altnames/,
    );
  });
});

describe.concurrent("credentials", () => {
  test("a client certificate signs in", async (t) => {
    const [cert, key] = await Promise.all(
      ["ca.crt", "ca.key"].map((name) => readFile(join(cluster.folder, name), "utf8")),
    );
    const pair = await issueLeaf(
      { cert, key },
      { user: "certified", group: "testers" },
      { nowMs: Date.now(), lifetimeMs: 3_600_000 },
    );
    const kubeconfig = await writeKubeconfig(t, access, {
      "client-certificate-data": btoa(pair.cert),
      "client-key-data": btoa(pair.key),
    });

    expect(await whoAmI(newClient(t, await locateCluster({ kubeconfig })))).toBe("certified");
  });

  test.for(["token file", "exec plugin"])(
    "when the credential of a %s is replaced and revoked, work goes on",
    async (source, t) => {
      const [namespace, folder] = [await newNamespace(t), await scratchFolder(t)];
      const [tokenFile, calls] = [join(folder, "token"), join(folder, "calls")];
      const plugin = `const fs = require("fs"); fs.appendFileSync(process.argv[2], process.env.KUBERNETES_EXEC_INFO + "\\n");
      console.log(JSON.stringify({ status: { token: fs.readFileSync(process.argv[1], "utf8") } }))`;
      const exec = {
        apiVersion: "client.authentication.k8s.io/v1",
        command: process.execPath,
        args: ["-e", plugin, tokenFile, calls],
        interactiveMode: "Never",
      };
      await writeFile(tokenFile, await newAccount(namespace, "old", readConfigMaps));
      const kubeconfig = await writeKubeconfig(t, access, source === "token file" ? { tokenFile } : { exec });
      const client = newClient(t, await locateCluster({ kubeconfig }));
      expect(await whoAmI(client)).toBe(`system:serviceaccount:${namespace}:old`);

      await writeFile(tokenFile, await newAccount(namespace, "new", readConfigMaps));
      await deleteAccount(namespace, "old");
      const failures = [];
      const isNew = async () =>
        (await whoAmI(client).catch((error) => failures.push(error))) === `system:serviceaccount:${namespace}:new`;
      await until("the new token", isNew, { timeoutMs: 45_000, everyMs: 500 });

      expect(failures).toEqual([]);
      if (source === "token file") return;
      const info = { apiVersion: exec.apiVersion, kind: "ExecCredential", spec: { interactive: false } };
      expect(
        (await readFile(calls, "utf8"))
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line)),
      ).toEqual([info, info]);
    },
  );

  test("informers of different users share nothing", async (t) => {
    const namespace = await newNamespace(t);
    await newAccount(namespace, "reader", readConfigMaps);
    await putConfigMap(namespace, "a");
    const informers = newInformers(t, access);
    const as = (name) => ({ ...ConfigMap, namespace, name: "a", as: `system:serviceaccount:${namespace}:${name}` });

    const allowed = await follow(informers, as("reader"));
    const { informer } = informers.subscribe(as("stranger"));

    expect(allowed.changes).toEqual(["added a"]);
    expect(await until("the refusal", () => informer.problem)).toMatchObject({ reason: "Forbidden" });
    expect(informer.store.size).toBe(0);
  });
});

test.concurrent("a 64-bit integer, an unknown field and characters split across chunks survive a copy", async (t) => {
  const [namespace, proxy, { Widget, install }] = [await newNamespace(t), await newProxy(t), newWidgetKind()];
  await install();
  proxy.rule = ({ isWatch }) => (isWatch ? { byteByByte: true } : undefined);
  const { informer } = await follow(newInformers(t, proxy.access), { ...Widget, namespace });

  await admin.create(Widget, {
    metadata: { namespace, name: "original" },
    spec: { big: 9007199254740993n, novel: { default: "é€😀" } },
  });
  const { spec } = await until("the watch event", () => informer.store.get({ namespace, name: "original" }));
  await admin.create(Widget, { metadata: { namespace, name: "copy" }, spec });

  const stored = await kubectl(["get", "--raw", `/apis/${Widget.apiVersion}/namespaces/${namespace}/widgets/copy`]);
  expect(stored).toContain('"spec":{"big":9007199254740993,"novel":{"default":"é€😀"}}');
});
