import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import { type ConnectionOptions, checkServerIdentity, connect as connectTls, type TLSSocket } from "node:tls";
import { messageOf } from "../../formats/text.ts";
import { Deadline } from "../async/timing.ts";
import type { ClusterAccess, Credential } from "../config/access.ts";
import { systemRoots, trustedCasOf } from "../config/certificate-authorities.ts";
import { hostOf, portOf } from "../config/proxy.ts";
import { NetworkError } from "../errors.ts";

export interface Connection {
  readonly socket: Socket;
  readonly http2: boolean;
}

export const dialTimeoutMs = 10_000;
/** Node gives up each address of a name but the last after this long. Its default is less than a slow link's round trip. */
const addressTimeoutMs = 2000;

/** Opens a connection to a server, through the proxy if there is one, and finishes the TLS handshake. */
export async function dial(
  access: Omit<ClusterAccess, "credentials">,
  { cert, key }: Credential,
  parent: AbortSignal,
  protocols: readonly string[] = ["h2", "http/1.1"],
  peer = "the API server",
): Promise<Connection> {
  const { server, proxy } = access;
  const deadline = new Deadline(parent, dialTimeoutMs, () => new Error(`no answer in ${dialTimeoutMs / 1000} s`));
  const { signal } = deadline;
  let socket: Socket | undefined;
  try {
    const isPlain = server.protocol === "http:";
    const ca = isPlain || access.insecure ? [] : await trustedCasOf(access);
    const tls = { ca, cert, key, rejectUnauthorized: !access.insecure };
    socket = proxy ? await tunnel(proxy, server, tls, signal) : await plainSocket(server, signal);
    if (isPlain) return { socket, http2: false };
    const name = access.serverName ?? hostOf(server);
    const secure = await handshake(socket, name, { ...tls, ALPNProtocols: [...protocols] }, signal);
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

async function waitForEvent<T extends Socket>(socket: T, event: string, signal: AbortSignal): Promise<T> {
  try {
    await once(socket, event, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

async function plainSocket(url: URL, signal: AbortSignal): Promise<Socket> {
  const socket = connect({ host: hostOf(url), port: portOf(url), autoSelectFamilyAttemptTimeout: addressTimeoutMs });
  return (await waitForEvent(socket, "connect", signal)).setNoDelay(true).setKeepAlive(true, 30_000);
}

function handshake(socket: Socket, name: string, tls: ConnectionOptions, signal: AbortSignal): Promise<TLSSocket> {
  const secure = connectTls({
    ...tls,
    socket,
    // As in Go, a chain may end at any certificate that is trusted, not only at a self-signed one.
    allowPartialTrustChain: true,
    servername: isIP(name) === 0 ? name : undefined,
    // Go ignores the Common Name.
    checkServerIdentity: (_, certificate) =>
      checkServerIdentity(name, { ...certificate, subject: { ...certificate.subject, CN: "" } }),
  });
  return waitForEvent(secure, "secureConnect", signal);
}

/** As in client-go, the server's `tls` settings also apply to an HTTPS proxy. The system's roots may vouch for it too. */
async function tunnel(
  proxy: URL,
  server: URL,
  tls: ConnectionOptions & { readonly ca: readonly string[] },
  signal: AbortSignal,
): Promise<Socket> {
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
    return socket.setNoDelay(true).setKeepAlive(true, 30_000);
  }
  const ca = proxy.protocol === "https:" ? [...new Set([...tls.ca, ...(await systemRoots())])] : undefined;
  let socket = await plainSocket(proxy, signal);
  const target = `${server.hostname}:${portOf(server)}`;
  const authorization = `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
  const headers = { host: target, ...(user && { "proxy-authorization": authorization }) };
  try {
    if (ca !== undefined) socket = await handshake(socket, host, { ...tls, ca }, signal);
    const connectRequest = request({ method: "CONNECT", path: target, headers, createConnection: () => socket }).end();
    // `once` reports the first error; destroying the socket raises another.
    connectRequest.on("error", () => undefined);
    const [answer] = (await once(connectRequest, "connect", { signal })) as [IncomingMessage];
    if (answer.statusCode !== 200) throw new Error(`the proxy answered HTTP ${answer.statusCode}`);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
