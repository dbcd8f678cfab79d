import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { inspect } from "node:util";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { issueAuthority } from "../../runtime/certificates/issue.ts";
import { locateCluster } from "./locate.ts";

let home: string;
beforeEach(async () => {
  home = await mkdtemp(join(tmpdir(), "keelson-locate-"));
});
afterEach(async () => {
  vi.useRealTimers();
  await rm(home, { recursive: true });
});

async function file(name: string, content: string | Buffer): Promise<string> {
  const path = join(home, name);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, content);
  return path;
}

function config(host: string, user: object = { token: host }, cluster: object = {}, context = "main"): string {
  return stringify({
    "current-context": context,
    contexts: [{ name: context, context: { cluster: "c", user: "u", namespace: host } }],
    clusters: [{ name: "c", cluster: { server: `https://${host}.test`, ...cluster } }],
    users: [{ name: "u", user }],
  });
}

const read = async (content: string | Buffer) =>
  locateCluster({ kubeconfig: await file("in/config", content) }, { HOME: home });

test("the flag outranks KUBECONFIG, which outranks the home folder", async () => {
  const [kubeconfig, KUBECONFIG] = [await file("flag", config("flag")), await file("env", config("env"))];
  await file(".kube/config", config("home"));
  const found = [
    await locateCluster({ kubeconfig }, { HOME: home, KUBECONFIG }),
    await locateCluster({}, { HOME: home, KUBECONFIG }),
    await locateCluster({}, { HOME: home }),
  ];
  expect(found.map(({ server }) => server.host)).toEqual(["flag.test", "env.test", "home.test"]);
});

test("when files are merged, the first to name an entry supplies all of it, and a missing file is skipped", async () => {
  const second = config("two", { token: "two", as: "admin" }, { "insecure-skip-tls-verify": true }, "other");
  const paths = [join(home, "absent"), await file("1", config("one")), await file("2", second)];
  const env = { HOME: home, KUBECONFIG: paths.join(delimiter) };
  const access = await locateCluster({ context: "other" }, env);

  expect(access).toMatchObject({
    server: new URL("https://one.test"),
    namespace: "two",
    insecure: undefined,
    impersonate: undefined,
  });
  expect(await access.credentials.current()).toEqual({ authorization: "Bearer one" });
  expect((await locateCluster({}, env)).namespace).toBe("one");
});

test("paths are relative to their own file, and inline data outranks a path", async () => {
  await Promise.all([file("in/ca.pem", "CA"), file("cert.pem", "CERT")]);
  const user = { "client-certificate": "../cert.pem", "client-key": "absent", "client-key-data": btoa("KEY") };
  const cluster = { "certificate-authority": "ca.pem", "tls-server-name": "api", "proxy-url": "socks5://proxy.test" };
  const access = await read(config("one", user, cluster));

  expect([access.ca, access.serverName, access.proxy?.href]).toEqual(["CA", "api", "socks5://proxy.test"]);
  expect(await access.credentials.current()).toEqual({ cert: "CERT", key: "KEY" });
});

test("a token file is read again each minute and on refusal, and a bad read keeps the last token", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  await file("in/token", "one\n");
  const { credentials } = await read(config("one", { tokenFile: "token" }));
  const after = async (token: string, waitMs: number) => {
    await file("in/token", token);
    vi.advanceTimersByTime(waitMs);
    return (await credentials.current()).authorization;
  };
  expect([await after("one\n", 0), await after("two", 59_000), await after("two", 1000)]).toEqual([
    "Bearer one",
    "Bearer one",
    "Bearer two",
  ]);
  credentials.rejected(await credentials.current());
  expect([await after("three", 0), await after("", 60_000)]).toEqual(["Bearer three", "Bearer three"]);
});

test("the inline token is used until the token file can be read", async () => {
  const { credentials } = await read(config("one", { token: "inline", tokenFile: "token" }));
  const first = await credentials.current();
  await file("in/token", "filed");
  credentials.rejected(first);

  expect([first, await credentials.current()]).toEqual([
    { authorization: "Bearer inline" },
    { authorization: "Bearer filed" },
  ]);
});

test("a client certificate is replaced only once its key has been too", async () => {
  const validity = { nowMs: Date.now(), lifetimeMs: 60_000 };
  const [old, next] = [await issueAuthority("old", validity), await issueAuthority("next", validity)];
  await Promise.all([file("in/cert", old.cert), file("in/key", old.key)]);
  const { credentials } = await read(config("one", { "client-certificate": "cert", "client-key": "key" }));
  const after = async (name: "cert" | "key") => {
    credentials.rejected(await credentials.current());
    await file(`in/${name}`, next[name]);
    return credentials.current();
  };

  expect([await after("cert"), await after("key")]).toEqual([old, next]);
});

test("a token that was pasted with its line break is sent without it", async () => {
  const { credentials } = await read(config("one", { token: "pasted\n" }));

  expect(await credentials.current()).toEqual({ authorization: "Bearer pasted" });
});

test("a plugin's variable may have no value", async () => {
  const args = ["-p", "JSON.stringify({ status: { token: 't' + process.env.PROFILE } })"];
  const exec = { apiVersion: "v1", command: process.execPath, args, env: [{ name: "PROFILE", value: null }] };

  expect(await (await read(config("one", { exec }))).credentials.current()).toEqual({ authorization: "Bearer t" });
});

const windows = `\ufeff${config("one").replaceAll("\n", "\r\n")}`;
test.each([
  ["UTF-8", Buffer.from(windows)],
  ["UTF-16LE", Buffer.from(windows, "utf16le")],
  ["UTF-16BE", Buffer.from(windows, "utf16le").swap16()],
])("%s with a byte-order mark and CRLF is read", async (_, bytes) => {
  expect(await (await read(bytes)).credentials.current()).toEqual({ authorization: "Bearer one" });
});

test("no configuration is an error, never a guess", async () => {
  const inPod = { HOME: home, KUBERNETES_SERVICE_HOST: "api.test" };
  const kubeconfig = join(home, "absent");
  await expect(locateCluster({}, { HOME: home })).rejects.toThrow("no cluster is configured");
  await expect(locateCluster({}, { ...inPod, KUBECONFIG: kubeconfig })).rejects.toThrow("no cluster is configured");
  await expect(locateCluster({}, { ...inPod, KUBERNETES_SERVICE_HOST: "" })).rejects.toThrow(
    "no cluster is configured",
  );
  await expect(locateCluster({ context: "main" }, inPod)).rejects.toThrow("no cluster is configured");
  await expect(locateCluster({ kubeconfig }, inPod)).rejects.toThrow("cannot read kubeconfig");
});

const sound = config("one", { token: "hunter2" });
test.each([
  ["sets no current context", ""],
  ["the contexts there are: main", sound.replace("current-context: main", "current-context: gone")],
  ["has no server", sound.replace("cluster: c", "cluster: gone")],
  ['user "gone"', sound.replace("user: u", "user: gone")],
  ["line 15, column 21: not valid YAML", sound.replace("hunter2", "hunter2: [")],
  ["users.0.user.token is not valid", config("one", { token: ["hunter2"] })],
  ["is not an http or https URL", config("one", {}, { server: "https://u:hunter2@api.test:port" })],
  ["this alias has no anchor", sound.replace("hunter2", "*hunter2")],
  ["names as client-key", config("one", { "client-key": "-----BEGIN PRIVATE KEY-----\nhunter2" })],
  [
    "remove one of them",
    config("one", {}, { "certificate-authority-data": btoa("CA"), "insecure-skip-tls-verify": true }),
  ],
  ["remove one of them", config("one", {}, { "certificate-authority": "config", "insecure-skip-tls-verify": true })],
  [
    'two clusters named "c"',
    sound.replace("clusters:\n", "clusters:\n  - name: c\n    cluster: { server: other.test }\n"),
  ],
  ['two users named "u"', sound.replace("users:\n", "users:\n  - name: u\n")],
  ["but no client-key", config("one", { "client-certificate-data": btoa("hunter2") })],
  ["proxy-url must be", config("one", {}, { "proxy-url": "ftp://u:hunter2@proxy.test" })],
  ["holds no id-token", config("one", { "auth-provider": { name: "gcp", config: { "access-token": "hunter2" } } })],
])("the error that says %j quotes no credential", async (problem, content) => {
  const error = await read(content).catch((thrown: unknown) => thrown);
  expect(inspect(error)).not.toContain("hunter2");
  expect(error).toMatchObject({ message: expect.stringContaining(problem) });
});

test("an OIDC token is renewed from the same user after the current context has changed", async () => {
  const oidc = (token: string) => ({ "auth-provider": { name: "oidc", config: { "id-token": token } } });
  const both = (current: string, token: string) =>
    stringify({
      "current-context": current,
      contexts: ["one", "two"].map((name) => ({ name, context: { cluster: name, user: name } })),
      clusters: ["one", "two"].map((name) => ({ name, cluster: { server: `https://${name}.test` } })),
      users: [
        { name: "one", user: oidc(token) },
        { name: "two", user: oidc("for another cluster") },
      ],
    });
  const { credentials } = await read(both("one", "old"));
  credentials.rejected(await credentials.current());
  await file("in/config", both("two", "new"));

  expect(await credentials.current()).toEqual({ authorization: "Bearer new" });
});

test("groups to impersonate with no user are refused, as by kubectl", async () => {
  await expect(read(config("one", { token: "t", "as-groups": ["viewers"] }))).rejects.toThrow('but no "as"');
});

test("an http server gets no credentials", async () => {
  const access = await read(config("one", { token: "secret" }, { server: "http://127.0.0.1:8001" }));

  expect(await access.credentials.current()).toEqual({});
});

test("a client certificate outranks an exec plugin", async () => {
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "absent-plugin" };
  const user = { exec, "client-certificate-data": btoa("cert"), "client-key-data": btoa("key") };

  expect(await (await read(config("one", user))).credentials.current()).toEqual({ cert: "cert", key: "key" });
});

test("a pod needs only its token", async () => {
  const folder = dirname(await file("account/token", "own\n"));
  const locate = () => locateCluster({}, { HOME: home, KUBERNETES_SERVICE_HOST: "127.0.0.1" }, folder);

  const bare = await locate();
  await file("account/namespace", "shop\n");
  await file("account/ca.crt", "authority");

  expect(await bare.credentials.current()).toEqual({ authorization: "Bearer own" });
  expect(bare).toMatchObject({ ca: undefined, namespace: undefined });
  expect(await locate()).toMatchObject({ ca: "authority", namespace: "shop" });
});
