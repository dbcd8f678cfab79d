/** Serves views as a Kubernetes API, with the cluster's users and RBAC. */
import { once, setMaxListeners } from "node:events";
import { createServer } from "node:https";
import type { Duplex } from "node:stream";
import { messageOf } from "../../../../formats/text.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { followRenewals } from "../../../../runtime/certificates/renewals.ts";
import type { KeyPair } from "../../../../runtime/certificates/rotation.ts";
import { CallerAuth } from "../../../../runtime/http/caller-auth.ts";
import { type BindAddress, listen } from "../../../../runtime/http/listener.ts";
import type { Log } from "../../../../runtime/log.ts";
import type { Views } from "../store.ts";
import { Authorizer } from "./auth.ts";
import { handleRequest } from "./handler.ts";
import { History, type HistoryLimits } from "./history.ts";
import { Reply } from "./reply.ts";

export interface ViewServerLimits extends HistoryLimits {
  /** How long the result of a token review or an access review is cached. */
  readonly rememberMs: number;
  /** How often a watch's caller is checked again. */
  readonly recheckMs: number;
  /** How long a list or a watch waits for a client that has stopped reading. */
  readonly stallMs: number;
}

export interface ViewServerOptions {
  readonly address: BindAddress;
  readonly views: Views;
  /** Must be allowed to create TokenReviews and SubjectAccessReviews. */
  readonly client: Client;
  readonly log: Log;
  /** Called for every connection, so that a renewed certificate is used. */
  readonly keyPair: () => KeyPair;
  readonly limits?: Partial<ViewServerLimits>;
}

const defaultLimits: ViewServerLimits = {
  historyChanges: 10_000,
  historyBytes: 16 * 2 ** 20,
  rememberMs: 10_000,
  recheckMs: 60_000,
  stallMs: 30_000,
};
const maxConnections = 1000;
const graceMs = 1000;

export async function serveViews(options: ViewServerOptions): Promise<{ port: number; close(): Promise<void> }> {
  const { address, views, client, log, keyPair } = options;
  const limits = { ...defaultLimits, ...options.limits };
  const stopping = new AbortController();
  const closing = stopping.signal;
  setMaxListeners(0, closing);
  // Go clients keep idle connections for 90 s; closing one first would race with their next request.
  const server = createServer({ handshakeTimeout: 10_000, keepAliveTimeout: 120_000 });
  server.maxConnections = maxConnections;
  followRenewals(server, keyPair, log.child({ server: "views" }));
  // The server's own list leaves out connections that are still in their handshake.
  const sockets = new Set<Duplex>();
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  const port = await listen(server, address, "--view-bind-address");

  const history = new History(views, limits);
  const authorizer = new Authorizer(new CallerAuth(client, log.child({ server: "view" }), limits.rememberMs, closing));
  const context = { views, history, authorizer, log, recheckMs: limits.recheckMs, closing };
  server.on(
    "request",
    (request, response) => void handleRequest(request, new Reply(response, limits.stallMs), context),
  );
  server.on("error", (error) => log.warn({ error: messageOf(error) }, "the view server cannot accept a connection"));
  log.info({ server: "views", port }, "listening");

  const stop = async (): Promise<void> => {
    stopping.abort();
    const timer = setTimeout(() => {
      for (const socket of sockets) socket.destroy();
    }, graceMs);
    await once(server.close(), "close");
    clearTimeout(timer);
    history.close();
  };
  let stopped: Promise<void> | undefined;
  return { port, close: () => (stopped ??= stop()) };
}
