import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import { checkServerIdentity, connect as connectTls } from "node:tls";
import { messageOf } from "../formats/text.ts";
import type { ClusterAccess, Credential } from "./access.ts";
import { NetworkError } from "./errors.ts";
import { hostOf, portOf } from "./proxy.ts";
import { Deadline } from "./timing.ts";

export interface Link {
  readonly socket: Socket;
  readonly http2: boolean;
}

export const dialTimeoutMs = 10_000;

/** Opens a connection to a server, through the proxy if there is one, and finishes the TLS handshake. */
export async function dial(
  access: Omit<ClusterAccess, "credentials">,
  { cert, key }: Credential,
  parent: AbortSignal,
  protocols: readonly string[] = ["h2", "http/1.1"],
  peer = "the API server",
): Promise<Link> {
  const { server, proxy } = access;
  const deadline = new Deadline(parent, dialTimeoutMs, () => new Error(`no answer in ${dialTimeoutMs / 1000} s`));
  const { signal } = deadline;
  let socket: Socket | undefined;
  try {
    socket = proxy ? await tunnel(proxy, server, signal) : await plainSocket(server, signal);
    socket.setNoDelay(true).setKeepAlive(true, 30_000);
    if (server.protocol === "http:") return { socket, http2: false };
    const name = access.serverName ?? hostOf(server);
    const secure = connectTls({
      socket,
      ca: access.ca,
      cert,
      key,
      servername: isIP(name) === 0 ? name : undefined,
      checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
      rejectUnauthorized: !access.insecure,
      ALPNProtocols: [...protocols],
    });
    await reach(secure, "secureConnect", signal);
    return { socket: secure, http2: secure.alpnProtocol === "h2" };
  } catch (cause) {
    socket?.destroy();
    const route = proxy ? ` through proxy ${proxy.host}` : "";
    const why = messageOf(signal.aborted ? signal.reason : cause);
    throw new NetworkError(`cannot reach ${peer} at ${server.origin}${route}: ${why}`, { sent: false, cause });
  } finally {
    deadline.end();
  }
}

async function reach<T extends Socket>(socket: T, event: string, signal: AbortSignal): Promise<T> {
  try {
    await once(socket, event, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

function plainSocket(url: URL, signal: AbortSignal): Promise<Socket> {
  return reach(connect({ host: hostOf(url), port: portOf(url) }), "connect", signal);
}

async function tunnel(proxy: URL, server: URL, signal: AbortSignal): Promise<Socket> {
  const [user, password] = [decodeURIComponent(proxy.username), decodeURIComponent(proxy.password)];
  const [host, port] = [hostOf(proxy), portOf(proxy)];
  if (proxy.protocol === "socks5:") {
    const { default: socks } = await import("socks");
    const { socket } = await socks.SocksClient.createConnection({
      command: "connect",
      proxy: { type: 5, host, port, userId: user || undefined, password: password || undefined },
      destination: { host: hostOf(server), port: portOf(server) },
      timeout: dialTimeoutMs,
    });
    return socket;
  }
  const socket =
    proxy.protocol === "https:"
      ? await reach(connectTls({ host, port, servername: isIP(host) ? undefined : host }), "secureConnect", signal)
      : await plainSocket(proxy, signal);
  const target = `${server.hostname}:${portOf(server)}`;
  const authorization = `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
  const headers = { host: target, ...(user && { "proxy-authorization": authorization }) };
  try {
    const asking = request({ method: "CONNECT", path: target, headers, createConnection: () => socket }).end();
    // `once` reports the first error; destroying the socket raises another.
    asking.on("error", () => undefined);
    const [answer] = (await once(asking, "connect", { signal })) as [IncomingMessage];
    if (answer.statusCode !== 200) throw new Error(`the proxy answered HTTP ${answer.statusCode}`);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
