import { setMaxListeners } from "node:events";
import { orAbort } from "../async/timing.ts";
import type { ClusterAccess, Credential } from "../config/access.ts";
import { dial } from "./dial.ts";
import type { HttpRequest, HttpResponse } from "./http-messages.ts";
import { Http1Pool } from "./http1-pool.ts";
import { Http2Connection } from "./http2-connection.ts";

/** Connections to one API server: as many as the open requests need, HTTP/2 unless the server declines it. */
export class Transport {
  readonly #access: ClusterAccess;
  readonly #connections = new Set<Http2Connection>();
  readonly #closed = new AbortController();
  #credential: Credential = {};
  #http1: Http1Pool | undefined;
  #dialing: Promise<void> | undefined;

  constructor(access: ClusterAccess) {
    this.#access = access;
    setMaxListeners(0, this.#closed.signal);
  }

  async send(request: HttpRequest, credential: Credential): Promise<HttpResponse> {
    // A client certificate belongs to a connection, so a new one needs new connections.
    if (credential.cert !== this.#credential.cert) this.#retireAll();
    this.#credential = credential;
    for (;;) {
      this.#closed.signal.throwIfAborted();
      if (request.deadline.aborted) throw request.deadline.aborted.reason;
      if (this.#http1) return this.#http1.send(request);
      for (const connection of this.#connections) {
        if (!connection.hasRoom) continue;
        request.beforeSend?.();
        return connection.send(request);
      }
      this.#dialing ??= this.#connect().finally(() => {
        this.#dialing = undefined;
      });
      await orAbort(this.#dialing, request.deadline.signal);
    }
  }

  /** Makes later requests use new connections. Open requests carry on. */
  reconnect(): void {
    this.#retireAll();
  }

  close(): void {
    this.#closed.abort(new Error("the client is closed"));
    for (const connection of this.#connections) connection.destroy("the client is closed");
    this.#http1?.destroy();
  }

  #retireAll(): void {
    for (const connection of this.#connections) connection.retire();
    this.#http1 = undefined;
  }

  async #connect(): Promise<void> {
    const { server } = this.#access;
    const open = (): ReturnType<typeof dial> => dial(this.#access, this.#credential, this.#closed.signal);
    const { cert } = this.#credential;
    const { socket, http2 } = await open();
    if (!http2) {
      socket.destroy();
      this.#http1 = new Http1Pool(server.host, async () => (await open()).socket);
      return;
    }
    const connection = await Http2Connection.open(server.origin, socket, (self) => this.#connections.delete(self));
    this.#connections.add(connection);
    if (cert !== this.#credential.cert) connection.retire();
    if (this.#closed.signal.aborted) this.close();
  }
}
