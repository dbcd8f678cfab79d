import { Agent, request } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { NetworkError } from "../errors.ts";
import { bodyOf, connectionLost, type HttpRequest, type HttpResponse } from "./http-messages.ts";

/** Keep-alive HTTP/1.1, for servers and proxies that do not offer HTTP/2. Dead connections are left to TCP keep-alive. */
export class Http1Pool extends Agent {
  readonly #host: string;
  readonly #connect: () => Promise<Socket>;

  constructor(host: string, connect: () => Promise<Socket>) {
    super({ keepAlive: true, keepAliveMsecs: 30_000, maxFreeSockets: 16, timeout: 30_000 });
    this.#host = host;
    this.#connect = connect;
  }

  override createConnection(_: unknown, done?: (error: Error | null, socket: Duplex) => void): undefined {
    this.#connect().then(
      (socket) => done?.(null, socket),
      (error: Error) => (done as (error: Error) => void)(error),
    );
    return undefined;
  }

  send({ method, path, headers, body, deadline, beforeSend }: HttpRequest): Promise<HttpResponse> {
    const { signal } = deadline;
    return new Promise((resolve, reject) => {
      const outgoing = request({ agent: this, method, path, headers: { ...headers, host: this.#host }, signal });
      outgoing.on("error", (cause) => {
        reject(signal.aborted ? signal.reason : cause instanceof NetworkError ? cause : connectionLost(cause));
      });
      outgoing.once("socket", () => {
        try {
          beforeSend?.();
          outgoing.end(body);
        } catch (refusal) {
          reject(refusal);
          outgoing.destroy();
        }
      });
      outgoing.once("response", (answer) => {
        const chunks = bodyOf(answer, deadline, () => answer.complete && answer.readableEnded);
        resolve({ status: answer.statusCode ?? 0, headers: answer.headers, body: chunks });
      });
    });
  }
}
