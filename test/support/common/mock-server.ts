/** Stand-ins for an API server, for what a real one cannot be made to do. */
import { once } from "node:events";
import {
  createSecureServer,
  type Http2ServerRequest,
  type Http2ServerResponse,
  type ServerHttp2Session,
} from "node:http2";
import { createServer } from "node:https";
import type { AddressInfo, Server, Socket } from "node:net";
import { onTestFinished } from "vitest";
import { type ClusterAccess, rereadCredentials } from "../../../src/kube/config/access.ts";
import { Api, type ApiOptions } from "../../../src/kube/transport/api.ts";
import type { KeyPair } from "../../../src/runtime/certificates/rotation.ts";
import { loopbackCertificate } from "./loopback-certificate.ts";

export interface MockServer {
  readonly access: ClusterAccess;
  readonly sessions: ServerHttp2Session[];
  readonly sockets: Socket[];
}

type Handler = (request: Http2ServerRequest, response: Http2ServerResponse) => unknown;

/** Listens on loopback until the test ends. Resolves to the port. */
export async function listening(server: Server, sockets: Socket[] = []): Promise<number> {
  server.on("connection", (socket) => sockets.push(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

export async function mockServer(
  handle: Handler,
  { http1 = false, pair }: { http1?: boolean; pair?: KeyPair } = {},
): Promise<MockServer> {
  const { ca, pair: ownPair } = await loopbackCertificate("mock");
  const served = pair ?? ownPair;
  const server: Server = http1 ? createServer(served) : createSecureServer(served);
  const [sessions, sockets]: [ServerHttp2Session[], Socket[]] = [[], []];
  server.on("request", handle).on("session", (session) => sessions.push(session));
  const url = new URL(`https://127.0.0.1:${await listening(server, sockets)}`);
  const access = { server: url, ca, credentials: rereadCredentials(async () => ({})) };
  return { access, sessions, sockets };
}

export function newApi(access: ClusterAccess, options?: ApiOptions): Api {
  const api = new Api(access, options);
  onTestFinished(() => api.close());
  return api;
}
