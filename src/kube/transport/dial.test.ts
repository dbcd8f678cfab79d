import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:https";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { authorityChain } from "../../../test/support/common/certificate-authorities.ts";
import { listening, mockServer } from "../../../test/support/common/mock-server.ts";
import { issueLeaf } from "../../runtime/certificates/issue.ts";
import { locateCluster } from "../config/locate.ts";
import { dial } from "./dial.ts";

const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
const { root, intermediate, sibling } = await authorityChain();
const leafOf = (authority) => issueLeaf(authority, { hosts: ["127.0.0.1", "fd00::1"] }, validity);
const leaf = await leafOf(intermediate);
const chain = { ...leaf, cert: leaf.cert + intermediate.cert };
const damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";

let folder: string;
beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), "keelson-dial-"));
});
afterEach(async () => {
  vi.unstubAllEnvs();
  await rm(folder, { recursive: true });
});

async function file(name: string, content: string): Promise<string> {
  await writeFile(join(folder, name), content);
  return join(folder, name);
}

const serverWith = async (pair) => (await mockServer(() => undefined, { pair })).access.server;
const outcome = (access) =>
  dial(access, {}, new AbortController().signal).then(
    ({ socket }) => socket.destroy() && "trusted",
    (error) => error.message,
  );

test.each([
  ["the root", root.cert, chain, /^trusted/],
  ["the intermediate", intermediate.cert, chain, /^trusted/],
  ["the intermediate, which the server does not send", intermediate.cert, leaf, /^trusted/],
  [
    "the intermediate, which the server sends with its root",
    intermediate.cert,
    { ...leaf, cert: chain.cert + root.cert },
    /^trusted/,
  ],
  ["the server's own certificate", leaf.cert, leaf, /^trusted/],
  ["a damaged entry and then the root", damaged + root.cert, chain, /^trusted/],
  ["the root with CRLF and a comment", `# ours\n${root.cert}`.replaceAll("\n", "\r\n"), chain, /^trusted/],
  ["another intermediate of that root", sibling.cert, chain, /issuer certificate/],
  ["an empty file", "", chain, /holds no PEM certificate/],
])("the CA is %s", async (_, ca, pair, expected) => {
  expect(await outcome({ server: await serverWith(pair), ca })).toMatch(expected);
});

test("an intermediate that has expired is not trusted", async () => {
  const expired = (await authorityChain(Date.now() - 60_000)).intermediate;

  expect(await outcome({ server: await serverWith(await leafOf(expired)), ca: expired.cert })).toMatch("expired");
});

test.each([
  ["fd00::1", /^trusted/],
  ["fd00::2", /altnames/],
])("the IPv6 name %s is checked against the certificate's addresses", async (serverName, expected) => {
  expect(await outcome({ server: await serverWith(chain), ca: root.cert, serverName })).toMatch(expected);
});

test.each(["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"])(
  "%s is trusted if there is no CA, and only then",
  async (variable) => {
    const server = await serverWith(chain);
    expect(await outcome({ server })).toMatch("issuer certificate");
    const path = await file("company.pem", intermediate.cert);
    vi.stubEnv(variable, variable === "SSL_CERT_DIR" ? `${join(folder, "absent")}:${folder}` : path);

    expect(await outcome({ server })).toBe("trusted");
    expect(await outcome({ server, ca: sibling.cert })).toMatch("issuer certificate");
  },
);

test.each([
  ["the cluster's CA", { ca: intermediate.cert + sibling.cert }, "", /^trusted/],
  ["the system's roots", { ca: intermediate.cert }, sibling.cert, /^trusted/],
  ["insecure-skip-tls-verify", { insecure: true }, "", /^trusted/],
  ["nothing else", { ca: intermediate.cert }, "", /through proxy .*certificate/],
])("an HTTPS proxy is trusted by %s", async (_, trust, system, expected) => {
  vi.stubEnv("SSL_CERT_FILE", await file("system.pem", system));
  const server = await serverWith(chain);
  const tunnels = createServer(await leafOf(sibling)).on("connect", (_, near) => {
    const far = connect(Number(server.port), "127.0.0.1").on("error", () => near.destroy());
    near.on("error", () => far.destroy()).write("HTTP/1.1 200 OK\r\n\r\n");
    near.pipe(far).pipe(near);
  });
  const proxy = new URL(`https://127.0.0.1:${await listening(tunnels)}`);

  expect(await outcome({ server, proxy, ...trust })).toMatch(expected);
});

test.each(["a pod", "a kubeconfig"])("the CA file of %s is read again for each connection", async (source) => {
  const server = await serverWith(chain);
  await Promise.all([file("token", "t"), file("ca.crt", sibling.cert)]);
  const config = {
    "current-context": "c",
    contexts: [{ name: "c", context: { cluster: "c" } }],
    clusters: [{ name: "c", cluster: { server: server.origin, "certificate-authority": "ca.crt" } }],
  };
  const choice = source === "a pod" ? {} : { kubeconfig: await file("config", JSON.stringify(config)) };
  const env = { HOME: folder, KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: server.port };
  const before = await locateCluster(choice, env, folder);
  expect(await outcome(before)).toMatch("issuer certificate");

  await file("ca.crt", root.cert);
  expect(await outcome(before)).toBe("trusted");

  const after = await locateCluster(choice, env, folder);
  await file("ca.crt", "");
  expect(await outcome(after)).toBe("trusted");
});

test("a Common Name does not name a server", async () => {
  const server = await serverWith(await issueLeaf(root, { hosts: [] }, validity));
  expect(await outcome({ server, ca: root.cert, serverName: "keelson" })).toMatch(/does not match/);
});
