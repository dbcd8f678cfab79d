import type { IncomingMessage } from "node:http";
import { createServer } from "node:https";
import { followRenewals } from "../certificates/renewals.ts";
import type { KeyPair } from "../certificates/rotation.ts";
import { AuthUnavailableError, bearerToken, CallerAuth } from "../http/caller-auth.ts";
import { type BindAddress, listen, type TextResponse, textHandler } from "../http/listener.ts";
import type { ModuleSetup } from "./module.ts";

const cacheMs = 60_000;
const scrape = { nonResourceAttributes: { verb: "get", path: "/metrics" } };

/** Serves with the operator's certificate, or else with one of its own making. Resolves to the function that stops it. */
export async function serveSecureMetrics(
  address: BindAddress,
  { client, metrics, log, certificate }: ModuleSetup,
): Promise<() => void> {
  const closing = new AbortController();
  const callers = new CallerAuth(client, log.child({ server: "metrics" }), cacheMs, closing.signal);
  const answer = async ({ headers }: IncomingMessage): Promise<TextResponse> => {
    const token = bearerToken(headers.authorization);
    const user = token === undefined ? undefined : await callers.userOf(token);
    if (user === undefined) return { status: 401, body: "send a bearer token that the cluster accepts\n" };
    if (await callers.allows(user, scrape)) return metrics.scrape();
    return { status: 403, body: `${user.username} may not get the non-resource URL /metrics\n` };
  };
  const unavailable = (error: unknown): TextResponse => {
    if (!(error instanceof AuthUnavailableError)) throw error;
    return { status: error.reason === "TooManyRequests" ? 429 : 503, body: `${error.message}\n` };
  };

  const first = certificate.current ?? (await temporaryKeyPair());
  const server = createServer(textHandler({ "/metrics": (request) => answer(request).catch(unavailable) }));
  followRenewals(server, () => certificate.current ?? first, log.child({ server: "metrics" }));
  log.info({ server: "metrics", port: await listen(server, address, "--metrics-bind-address") }, "listening");
  return () => {
    closing.abort();
    server.close().closeAllConnections();
  };
}

async function temporaryKeyPair(): Promise<KeyPair> {
  const { alwaysValid, issueAuthority, issueLeaf } = await import("../certificates/issue.ts");
  return issueLeaf(await issueAuthority("keelson-metrics", alwaysValid), { hosts: ["localhost"] }, alwaysValid);
}
