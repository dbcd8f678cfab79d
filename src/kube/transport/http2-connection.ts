import { once } from "node:events";
import { type ClientHttp2Session, type ClientHttp2Stream, connect, constants } from "node:http2";
import type { Socket } from "node:net";
import { dialTimeoutMs } from "./dial.ts";
import { bodyOf, connectionLost, type HttpRequest, type HttpResponse } from "./http-messages.ts";

const pingAfterMs = 30_000;
const pingAnswerMs = 15_000;
const idleMs = 90_000;
/** The API server's own limit. A request past it would wait, unseen, for a watch to end. */
const maxStreams = 100;

/** One HTTP/2 connection. It closes itself when the peer stops answering pings or when it has been idle for 90 s. */
export class Http2Connection {
  readonly #session: ClientHttp2Session;
  readonly #socket: Socket;
  readonly #resumable = new Set<ClientHttp2Stream>();
  #goAway: { readonly isGraceful: boolean; readonly lastStreamId: number } | undefined;
  #streams = 0;
  #lastReceivedMs = performance.now();
  #lastUsedMs = performance.now();
  #timer: NodeJS.Timeout | undefined;

  private constructor(origin: string, socket: Socket, onClose: () => void) {
    this.#socket = socket;
    this.#session = connect(origin, {
      createConnection: () => socket,
      maxSessionMemory: 64,
      settings: { enablePush: false, initialWindowSize: 2 ** 20 },
    });
    // Each open stream gets the same error, and reports it to its caller.
    this.#session.on("error", () => undefined);
    this.#session.on("goaway", (code, lastStreamId) => {
      this.#goAway = { isGraceful: code === constants.NGHTTP2_NO_ERROR, lastStreamId };
    });
    this.#session.once("close", () => {
      clearTimeout(this.#timer);
      socket.destroy();
      onClose();
    });
  }

  /** Resolves once the server has said how many streams it allows. */
  static async open(
    origin: string,
    socket: Socket,
    onClose: (self: Http2Connection) => void,
  ): Promise<Http2Connection> {
    const connection: Http2Connection = new Http2Connection(origin, socket, () => onClose(connection));
    const session = connection.#session;
    const closed = new AbortController();
    session.once("close", () => closed.abort());
    connection.#timer = setTimeout(() => connection.destroy("the server sent no HTTP/2 settings"), dialTimeoutMs);
    await once(session, "remoteSettings", { signal: closed.signal }).catch((cause: unknown) => {
      throw connectionLost(cause, false);
    });
    session.setLocalWindowSize(2 ** 24);
    connection.#checkLiveness();
    return connection;
  }

  /** False once full, and for good after a GOAWAY. */
  get hasRoom(): boolean {
    const session = this.#session;
    if (session.closed || session.destroyed) return false;
    return this.#streams < Math.min(maxStreams, session.remoteSettings.maxConcurrentStreams || 1);
  }

  send({ method, path, headers, body, deadline, isResumable = false }: HttpRequest): Promise<HttpResponse> {
    let stream: ClientHttp2Stream;
    try {
      stream = this.#session.request({ ":method": method, ":path": path, ...headers }, { endStream: !body });
    } catch (cause) {
      throw connectionLost(cause, false);
    }
    const { id = 0 } = stream;
    this.#streams += 1;
    if (body) stream.end(body);
    deadline.onAbort(() => stream.close(constants.NGHTTP2_CANCEL));

    return new Promise((resolve, reject) => {
      let failure: unknown = "the server closed the stream";
      let isAnswered = false;
      stream.on("error", (error) => {
        failure = error;
      });
      stream.on("close", () => {
        this.#streams -= 1;
        this.#resumable.delete(stream);
        this.#lastUsedMs = performance.now();
        // An error is costly to make, and after an answer it is the body that reports one.
        if (isAnswered) return;
        const wasRefused =
          stream.rstCode === constants.NGHTTP2_REFUSED_STREAM || id > (this.#goAway?.lastStreamId ?? id);
        reject(deadline.aborted ? deadline.aborted.reason : connectionLost(failure, !wasRefused));
      });
      stream.on("response", (answer) => {
        isAnswered = true;
        this.#markReceived();
        if (isResumable) this.#resumable.add(stream);
        const isWhole = (): boolean =>
          (stream.readableEnded && !stream.rstCode && !stream.errored) ||
          (isResumable && this.#goAway?.isGraceful === true);
        const chunks = bodyOf(stream, deadline, isWhole, this.#markReceived);
        resolve({ status: answer[":status"] ?? 0, headers: answer, body: chunks });
      });
    });
  }

  /** Takes no more requests, and closes when the open ones end. */
  retire(): void {
    this.#session.close();
  }

  destroy(why: string): void {
    this.#session.destroy(new Error(why));
    // On a dead connection the session would wait for its GOAWAY to be delivered.
    this.#socket.destroy();
  }

  readonly #markReceived = (): void => {
    this.#lastReceivedMs = performance.now();
  };

  #checkLiveness(): void {
    clearTimeout(this.#timer);
    const nowMs = performance.now();
    const silentMs = nowMs - this.#lastReceivedMs;
    if (this.#session.destroyed) return;
    if (this.#streams === 0 && nowMs - this.#lastUsedMs >= idleMs) {
      this.destroy("idle");
    } else if (silentMs < pingAfterMs) {
      this.#timer = setTimeout(() => this.#checkLiveness(), pingAfterMs - silentMs).unref();
    } else {
      const giveUp = (): void =>
        this.#lastReceivedMs > nowMs ? this.#checkLiveness() : this.destroy("no answer to a ping");
      this.#timer = setTimeout(giveUp, pingAnswerMs).unref();
      this.#ping();
      // The server cannot shut down until these watches end. They are idle, so they can resume elsewhere with no loss.
      if (this.#goAway?.isGraceful) for (const stream of this.#resumable) stream.close(constants.NGHTTP2_CANCEL);
    }
  }

  #ping(): void {
    const answered = (error: Error | null): void => {
      if (error) return;
      this.#markReceived();
      this.#checkLiveness();
    };
    // Node sends no PING once either side has sent a GOAWAY, but the peer must acknowledge empty SETTINGS too.
    if (this.#session.closed) this.#session.settings({}, answered);
    else this.#session.ping(answered);
  }
}
