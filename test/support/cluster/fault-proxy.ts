import { once } from "node:events";
import {
  type ClientHttp2Session,
  connect,
  constants,
  createSecureServer,
  type Http2ServerRequest,
  type Http2ServerResponse,
  type ServerHttp2Session,
} from "node:http2";
import { createServer as createHttpsServer } from "node:https";
import { type AddressInfo, connect as connectTcp, createServer, type Server, type Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { ClusterAccess } from "../../../src/kube/config/access.ts";
import { loopbackCertificate } from "../common/loopback-certificate.ts";

export interface RecordedRequest {
  readonly method: string;
  readonly path: string;
  readonly query: URLSearchParams;
  readonly isWatch: boolean;
  /** A GET that is no watch, and asks for more than the server's version. */
  readonly isList: boolean;
  /** Changes something; a review of access does not. */
  readonly isWrite: boolean;
  /** The user that it impersonates. */
  readonly as: string | undefined;
  readonly atMs: number;
  body: string;
  status?: number;
  open: boolean;
  /** Ends the answer cleanly, as a server does when a watch's time is up. */
  end(): void;
}

export type Fault =
  /** Answers in the server's place. */
  | { readonly status: number; readonly headers?: Record<string, string>; readonly body?: object | string }
  /** Passes the request on, then passes on its answer's bytes late, or one at a time. */
  | { readonly delayMs?: number; readonly byteByByte?: boolean }
  /** Passes the request on once this has finished. */
  | { readonly beforeRequest: () => unknown }
  /** Passes the request on and, once it has taken effect, holds its answer until this has finished. */
  | { readonly beforeAnswer: () => unknown }
  /** Passes the request on and, once it has taken effect, calls this instead of answering. */
  | { readonly insteadOfAnswer: () => unknown };

export const status = (code: number, message = "injected"): object => ({
  kind: "Status",
  apiVersion: "v1",
  status: "Failure",
  code,
  message,
});

/** A loopback proxy in front of a real API server. It records requests, and `rule` can inject faults into them. */
export class FaultProxy {
  readonly seen: RecordedRequest[] = [];
  rule: (request: RecordedRequest) => Fault | undefined = () => undefined;
  readonly access: ClusterAccess;
  readonly #upstream: ClusterAccess;
  readonly #servers: Server[];
  readonly #socketPairs = new Set<readonly [Socket, Socket]>();
  readonly #sessions = new Set<ServerHttp2Session>();
  readonly #outgoing = new Map<ClientHttp2Session, number>();

  private constructor(upstream: ClusterAccess, access: ClusterAccess, servers: Server[]) {
    this.#upstream = upstream;
    this.access = access;
    this.#servers = servers;
  }

  static async start(upstream: ClusterAccess, { http1 = false } = {}): Promise<FaultProxy> {
    const { ca, pair } = await loopbackCertificate("fault-proxy");
    const inner = http1
      ? createHttpsServer(pair)
      : createSecureServer({ ...pair, settings: { maxConcurrentStreams: 100 } });
    const front = createServer({ noDelay: true });
    const [innerPort = 0, port] = await Promise.all(
      [inner, front].map(async (server) => {
        await once(server.listen(0, "127.0.0.1"), "listening");
        return (server.address() as AddressInfo).port;
      }),
    );
    const access = {
      credentials: upstream.credentials,
      server: new URL(`https://127.0.0.1:${port}`),
      ca,
    };
    const proxy = new FaultProxy(upstream, access, [inner, front]);
    front.on("connection", (near) =>
      proxy.#relay(near, connectTcp({ port: innerPort, host: "127.0.0.1", noDelay: true })),
    );
    inner.on("session", (session: ServerHttp2Session) =>
      proxy.#sessions.add(session.on("close", () => proxy.#sessions.delete(session))),
    );
    inner.on("request", (request: Http2ServerRequest, response: Http2ServerResponse) => {
      proxy.#handle(request, response).catch(() => response.destroy(new Error("the upstream request failed")));
    });
    return proxy;
  }

  get connections(): number {
    return this.#socketPairs.size;
  }

  watches(plural = ""): RecordedRequest[] {
    return this.seen.filter(({ isWatch, path }) => isWatch && path.endsWith(plural));
  }

  lists(plural: string): RecordedRequest[] {
    return this.seen.filter(({ isList, path }) => isList && path.endsWith(`/${plural}`));
  }

  /** The connections that are open now stay open, and nothing passes over them again. */
  silence(): void {
    for (const socket of [...this.#socketPairs].flat()) socket.unpipe().resume();
  }

  reset(): void {
    for (const [near] of this.#socketPairs) near.resetAndDestroy();
  }

  goAway(): void {
    for (const session of this.#sessions) session.close();
  }

  close(): void {
    for (const server of this.#servers) server.close();
    for (const socket of [...this.#socketPairs].flat()) socket.destroy();
    for (const session of this.#outgoing.keys()) session.destroy();
  }

  #relay(near: Socket, far: Socket): void {
    const sockets = [near, far] as const;
    this.#socketPairs.add(sockets);
    near.pipe(far).pipe(near);
    for (const socket of sockets) {
      socket
        .on("error", () => undefined)
        .on("close", () => {
          this.#socketPairs.delete(sockets);
          near.destroy();
          far.destroy();
        });
    }
  }

  #session(): ClientHttp2Session {
    for (const [session, streams] of this.#outgoing)
      if (streams < 90 && !session.closed && !session.destroyed) return session;
    const session = connect(this.#upstream.server.origin, { ca: this.#upstream.ca }).on("error", () => undefined);
    this.#outgoing.set(session, 0);
    return session;
  }

  async #handle(request: Http2ServerRequest, response: Http2ServerResponse): Promise<void> {
    const { method, url } = request;
    const { pathname: path, searchParams: query } = new URL(url, "https://127.0.0.1");
    const isWrite = method !== "GET" && !path.endsWith("reviews");
    const end = (): void => void response.end();
    const seen: RecordedRequest = {
      method,
      path,
      query,
      isWrite,
      isWatch: query.has("watch"),
      isList: method === "GET" && !query.has("watch") && (query.has("limit") || !query.has("fieldSelector")),
      as: request.headers["impersonate-user"]?.toString(),
      atMs: performance.now(),
      body: "",
      open: true,
      end,
    };
    response
      .on("error", () => undefined)
      .on("close", () => {
        seen.open = false;
      });
    const body = await buffer(request);
    seen.body = body.toString();
    this.seen.push(seen);
    const fault = this.rule(seen) ?? {};
    if ("status" in fault) {
      const answer = fault.body ?? status(fault.status);
      seen.status = fault.status;
      response
        .writeHead(fault.status, fault.headers)
        .end(typeof answer === "string" ? answer : `${JSON.stringify(answer)}\n`);
      return;
    }
    if ("beforeRequest" in fault) await fault.beforeRequest();
    const session = this.#session();
    const count = (change: number): unknown => this.#outgoing.set(session, (this.#outgoing.get(session) ?? 0) + change);
    const forwarded = Object.entries(request.headers).filter(([name]) =>
      /^(accept|authorization|content-type|impersonate-.*)$/.test(name),
    );
    const stream = session.request(
      { ...Object.fromEntries(forwarded), ":method": method, ":path": url },
      { endStream: body.length === 0 },
    );
    count(1);
    stream.on("error", () => undefined).on("close", () => count(-1));
    if (body.length > 0) stream.end(body);
    response.on("close", () => stream.close(constants.NGHTTP2_CANCEL));
    const [headers] = await once(stream, "response");
    seen.status = headers[":status"];
    if ("insteadOfAnswer" in fault) {
      await fault.insteadOfAnswer();
      throw new Error("the answer is withheld");
    }
    if ("beforeAnswer" in fault) await fault.beforeAnswer();
    const { delayMs, byteByByte } = "beforeAnswer" in fault || "beforeRequest" in fault ? {} : fault;
    // A busy server throttles, and a client repeats a request only if it is told when to.
    const retryAfter = headers["retry-after"] && { "retry-after": headers["retry-after"] };
    response.writeHead(headers[":status"], {
      "content-type": headers["content-type"] ?? "application/json",
      ...retryAfter,
    });
    (response as { flushHeaders?: () => void }).flushHeaders?.();
    let sent = Promise.resolve();
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      const due = delayMs ? sleep(delayMs) : undefined;
      sent = sent.then(async () => {
        await due;
        for (const piece of byteByByte ? [...chunk].map((byte) => Buffer.of(byte)) : [chunk]) {
          if (seen.open && !response.writableEnded) await new Promise((resolve) => response.write(piece, resolve));
        }
      });
    }
    await sent;
    end();
  }
}

/** A rule that delays the changes on the watches of these paths, but not their first contents, which come in pages. */
export function laggingWatches(delayMs: number, paths = /./): FaultProxy["rule"] {
  return ({ isWatch, path, query }) => {
    if (!isWatch || !paths.test(path)) return undefined;
    return query.has("sendInitialEvents") ? { status: 422 } : { delayMs };
  };
}
