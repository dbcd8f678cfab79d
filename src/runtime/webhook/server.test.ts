import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { request } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { authorityChain } from "../../../test/support/common/certificate-authorities.ts";
import { issueLeaf } from "../certificates/issue.ts";
import { createLog } from "../log.ts";
import { Metrics } from "../metrics/metrics.ts";
import { serveWebhooks } from "./server.ts";

const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
const { root, intermediate, sibling } = await authorityChain();
const expired = (await authorityChain(Date.now() - 60_000)).intermediate;

async function serve(clientCa: string, issued = validity) {
  const path = await mkdtemp(join(tmpdir(), "keelson-serve-"));
  const { cert, key } = await issueLeaf(root, { hosts: ["127.0.0.1"] }, issued);
  const clientCaPath = join(path, "ca.crt");
  for (const [name, pem] of Object.entries({ "tls.crt": cert, "tls.key": key, "ca.crt": clientCa }))
    await writeFile(join(path, name), pem);
  const lines = [];
  const log = createLog("info", { write: (line) => lines.push(JSON.parse(line)) });
  const stopping = new AbortController();
  const address = { host: "127.0.0.1", port: 0 };
  const options = { address, certificate: { from: "folder", path }, clientCaPath, pollMs: 20, lingerMs: 0 };
  const close = await serveWebhooks(options, [], { log, metrics: new Metrics(), certificate: {} }, stopping.signal);
  onTestFinished(async () => {
    stopping.abort();
    await close();
    await rm(path, { recursive: true });
  });
  const { port } = lines.find(({ msg }) => msg === "listening");
  const admits = (caller) =>
    once(request({ ...address, port, ca: root.cert, agent: false, ...caller }).end(), "response").then(
      ([answer]) => Boolean(answer.resume()),
      () => false,
    );
  return { admits, lines, clientCaPath };
}

async function callerFrom(authority, sentWith = "") {
  const { cert, key } = await issueLeaf(authority, { user: "api-server", group: "" }, validity);
  return { cert: cert + sentWith, key };
}

test("an intermediate as the client CA admits its own callers and no others", async () => {
  const { admits } = await serve(intermediate.cert + expired.cert);
  const callers = {
    own: await callerFrom(intermediate),
    ownWithChain: await callerFrom(intermediate, intermediate.cert + root.cert),
    ofSibling: await callerFrom(sibling, sibling.cert + root.cert),
    ofRoot: await callerFrom(root),
    ofExpired: await callerFrom(expired),
    server: await issueLeaf(intermediate, { hosts: ["127.0.0.1"] }, validity),
    anonymous: {},
  };

  const admitted = [];
  for (const [name, caller] of Object.entries(callers)) if (await admits(caller)) admitted.push(name);

  expect(admitted).toEqual(["own", "ownWithChain"]);
});

test("a root as the client CA admits its intermediates' callers, until it is replaced by one of them", async () => {
  const { admits, clientCaPath } = await serve(root.cert);
  const [own, other] = [await callerFrom(intermediate), await callerFrom(sibling, sibling.cert)];
  expect(await admits(other)).toBe(true);

  await writeFile(clientCaPath, intermediate.cert);

  await expect.poll(async () => [await admits(own), await admits(other)], { timeout: 10_000 }).toEqual([true, false]);
});

test.each([1, -1])("a mounted certificate that was issued %d days from now is logged", async (days) => {
  const { lines } = await serve(root.cert, { ...validity, nowMs: Date.now() + days * 86_400_000 });

  expect(lines.filter(({ level }) => level === "warn")).toMatchObject([{ msg: expect.stringContaining("not valid") }]);
});
