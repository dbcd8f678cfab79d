/** Opens a socket to a server, in plain text or with TLS. */

import type { X509Certificate } from "node:crypto";
import { createConnection, type Socket } from "node:net";
import { connect as connectTls, type SecureContext } from "node:tls";

export interface TlsTransport {
  /** The authorities to trust, and the certificate to present. */
  readonly secureContext: SecureContext;
  /** Whether to accept a server's certificate. `isVerified`: it is in date, and its chain ends at a trusted authority. */
  accepts(certificate: X509Certificate, isVerified: boolean): boolean;
}

export type Transport = TlsTransport | "plain";

export interface OpenSocket {
  readonly socket: Socket;
  readonly isTls: boolean;
}

/**
 * Resolves to a socket for the first transport that the server answers on. Plain text must come first: a server with
 * TLS refuses it at once, whereas one without TLS waits for the rest of a handshake's "line".
 */
export async function openSocket(
  host: string,
  port: number,
  timeoutMs: number,
  transports: readonly Transport[],
): Promise<OpenSocket> {
  const problems: unknown[] = [];
  for (const transport of transports) {
    try {
      const socket = await tryTransport(host, port, timeoutMs, transport, transports.length > 1);
      return { socket, isTls: transport !== "plain" };
    } catch (error) {
      problems.push(error);
      if (error instanceof Error && error.message === "ETIMEDOUT") break;
    }
  }
  throw problems.at(-1);
}

/** With `probes` it also waits for the answer to a PING, since only that shows whether a server takes plain text. */
function tryTransport(
  host: string,
  port: number,
  timeoutMs: number,
  transport: Transport,
  probes: boolean,
): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const fail = (problem: string): void => {
      socket.destroy();
      reject(new Error(problem));
    };
    const succeed = (): void => resolve(socket.setTimeout(0));
    const onOpen = (): void => {
      const onReply = (reply: Buffer): void => (/^[+-]/.test(`${reply}`) ? succeed() : fail("its reply was not RESP"));
      if (probes) socket.once("data", onReply).write("PING\r\n");
      else succeed();
    };
    const secured = ({ secureContext, accepts }: TlsTransport): Socket => {
      // A pod's address is in no certificate, so `accepts` does the checks, before any byte is sent.
      const options = { secureContext, rejectUnauthorized: false, checkServerIdentity: () => undefined };
      const tls = connectTls({ host, port, ...options }, () => {
        const certificate = tls.getPeerX509Certificate();
        if (certificate !== undefined && accepts(certificate, tls.authorized)) onOpen();
        else fail(`its certificate is not trusted: ${tls.authorizationError ?? "it is for other names"}`);
      });
      return tls;
    };
    const socket = (transport === "plain" ? createConnection({ host, port }, onOpen) : secured(transport))
      .setNoDelay()
      .setKeepAlive(true)
      .setTimeout(timeoutMs)
      .on("timeout", () => fail("ETIMEDOUT"))
      .on("error", (error: NodeJS.ErrnoException) => fail(error.code ?? "the connection failed"))
      .once("close", () => fail("the connection was closed"));
  });
}
