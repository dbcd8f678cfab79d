import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type Server } from "node:https";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import { messageOf } from "../../formats/text.ts";
import { pause } from "../../kube/async/timing.ts";
import { readClientAuthorities } from "../certificates/client-ca.ts";
import { isValidAt, type KeyPair } from "../certificates/rotation.ts";
import type { SelfIssuedOptions } from "../certificates/self-issued.ts";
import { type BindAddress, listen } from "../http/listener.ts";
import type { Log } from "../log.ts";
import { admissionHandler, type HandlerDependencies, type Route } from "./handler.ts";

export interface WebhookOptions {
  /** Absent if the certificate is only for a module's own server. */
  readonly address?: BindAddress;
  readonly certificate:
    | { readonly from: "folder"; readonly path: string }
    | ({ readonly from: "secret" } & SelfIssuedOptions);
  /** A file of certificates. Only callers with a certificate that one of them signed get a connection. */
  readonly clientCaPath?: string;
  /** How often to look for a new certificate. Default 10 s. */
  readonly pollMs?: number;
  /** How long to keep serving after turning unready, while Services stop sending requests here. Default 3 s. */
  readonly lingerMs?: number;
}

/** Starts serving once there is a certificate, and follows its renewals. Resolves to the function that stops it. */
export async function serveWebhooks(
  { address, certificate, clientCaPath, pollMs = 10_000, lingerMs = 3000 }: WebhookOptions,
  routes: readonly Route[],
  dependencies: HandlerDependencies & { readonly self: string; readonly certificate: { current?: KeyPair } },
  stop: AbortSignal,
): Promise<() => Promise<void>> {
  const { log } = dependencies;
  const loadPair =
    certificate.from === "folder"
      ? () => readPair(certificate.path)
      : await (await import("../certificates/self-issued.ts")).selfIssued(certificate, dependencies, stop);
  const load = async (): Promise<KeyPair & { ca?: string }> => ({
    ...(await loadPair()),
    ca: clientCaPath === undefined ? undefined : await readClientAuthorities(clientCaPath),
  });
  let current = await load();
  dependencies.certificate.current = current;
  warnUnlessValid(current, log);
  const handle = admissionHandler(routes, dependencies);
  let leaving = false;
  const callers = clientCaPath === undefined ? {} : { requestCert: true, rejectUnauthorized: true };
  // The API server keeps idle connections for 90 s; closing one first would race with its next request.
  const server = createServer(
    { ...current, ...callers, minVersion: "TLSv1.2", keepAliveTimeout: 120_000 },
    (request, response) => {
      if (leaving) response.setHeader("connection", "close");
      handle(request, response);
    },
  );
  if (address !== undefined)
    log.info({ server: "webhook", port: await listen(server, address, "--webhook-bind-address") }, "listening");

  const following = (async () => {
    for (await pause(pollMs, stop); !stop.aborted; await pause(pollMs, stop)) {
      try {
        const next = await load();
        if (next.cert === current.cert && next.ca === current.ca) continue;
        server.setSecureContext({ ...next, minVersion: "TLSv1.2" });
        current = next;
        dependencies.certificate.current = next;
        log.info("serving a new certificate");
        warnUnlessValid(next, log);
      } catch (error) {
        if (!stop.aborted) log.warn({ error: messageOf(error) }, "keeping the current certificate");
      }
    }
    leaving = true;
    if (server.listening) await pause(lingerMs, undefined);
  })();
  return async () => {
    await following;
    if (server.listening) await close(server);
  };
}

async function readPair(folder: string): Promise<KeyPair> {
  try {
    const pair = {
      cert: await readFile(join(folder, "tls.crt"), "utf8"),
      key: await readFile(join(folder, "tls.key"), "utf8"),
    };
    // Refuses a certificate and a key that were read on either side of a renewal.
    createSecureContext(pair);
    if (pair.cert === "" || pair.key === "") throw new Error("a file is empty");
    return pair;
  } catch (cause) {
    throw new Error(`cannot use tls.crt and tls.key in ${folder}: ${messageOf(cause)}`, { cause });
  }
}

/** Callers refuse such a certificate, and tell the server nothing that it would log. */
function warnUnlessValid({ cert }: KeyPair, log: Log): void {
  const certificate = new X509Certificate(cert);
  const { validFrom, validTo } = certificate;
  if (!isValidAt(certificate, Date.now()))
    log.warn({ validFrom, validTo }, "the certificate is not valid by this node's clock; check the clock or renew it");
}

/** Lets requests in progress finish, for as long as the API server would wait for one by default. */
async function close(server: Server): Promise<void> {
  const timer = setTimeout(() => server.closeAllConnections(), 10_000);
  await once(server.close(), "close");
  clearTimeout(timer);
}
