import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:https";
import { connect } from "node:tls";
import { expect, test } from "vitest";
import { listen } from "../http/listener.ts";
import { createLog } from "../log.ts";
import { issueAuthority } from "./issue.ts";
import { followRenewals } from "./renewals.ts";

test("each connection gets the latest certificate that can be used, and a broken one is logged once", async (t) => {
  const pairFor = (name: string) => issueAuthority(name, { nowMs: Date.now(), lifetimeMs: 60_000 });
  const lines: string[] = [];
  let pair = await pairFor("first");
  const server = createServer();
  followRenewals(server, () => pair, createLog("warn", { write: (line) => lines.push(line) }));
  const port = await listen(server, { host: "127.0.0.1", port: 0 }, "");
  t.onTestFinished(() => void server.close());
  const served = async () => {
    const socket = connect({ host: "127.0.0.1", port, rejectUnauthorized: false });
    await once(socket, "secureConnect");
    const { subject } = new X509Certificate(socket.getPeerCertificate().raw);
    socket.destroy();
    return subject;
  };

  expect(await served()).toBe("CN=first");
  pair = await pairFor("second");
  expect(await served()).toBe("CN=second");
  pair = { ...pair, cert: "broken" };
  expect([await served(), await served()]).toEqual(["CN=second", "CN=second"]);
  expect(lines).toEqual([expect.stringContaining("keeping the current certificate")]);
});
