import type { Socket } from "node:net";
import Parser from "redis-parser";
import { Deadline, orAbort } from "../../../../kube/async/timing.ts";
import { type Command, encodeCommands } from "./resp.ts";
import { type OpenSocket, openSocket, type Transport } from "./socket.ts";

/** An error reply. Its text may quote the command's arguments, so it is not fit to be shown as it is. */
export class ErrorReply {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** One TCP connection and so one server process: it never reconnects, queues or sends anything twice. */
export interface NodeConnection {
  /** False for good once it has failed or been closed. */
  readonly isUsable: boolean;
  /** It has opened, and without TLS. */
  readonly isPlain: boolean;
  opened(signal: AbortSignal): Promise<void>;
  /** One reply a command: a Buffer, number, null, array or `ErrorReply`. Running out of time closes the connection. */
  send(commands: readonly Command[], timeoutMs: number, signal: AbortSignal): Promise<unknown[]>;
  /** Sends a command to which the server gives no reply. */
  tell(command: Command): void;
  /** Stops reading replies, and returns the paused socket for a caller that streams. `close` still closes it. */
  detach(): Socket;
  close(): void;
}

export function connect(
  host: string,
  port: number,
  connectTimeoutMs: number,
  transports: readonly Transport[] = ["plain"],
): NodeConnection {
  return new RespConnection(openSocket(host, port, connectTimeoutMs, transports));
}

/** Commands that were written together, and the replies to them so far. */
interface Pipeline {
  readonly size: number;
  readonly replies: unknown[];
  resolve(replies: unknown[]): void;
  reject(error: Error): void;
}

/** A pipeline costs one write and one promise. Client libraries spend both per command, which slows slot moves. */
class RespConnection implements NodeConnection {
  isPlain = false;
  #socket: Socket | undefined;
  readonly #connecting: Promise<void>;
  readonly #unanswered: Pipeline[] = [];
  #problem: string | undefined;

  constructor(opening: Promise<OpenSocket>) {
    const parser = new Parser({
      returnBuffers: true,
      returnReply: (reply) => this.#receive(reply),
      returnError: ({ message }) => this.#receive(new ErrorReply(message)),
      // The parser's error carries raw bytes, which may be keys.
      returnFatalError: () => this.#fail("its reply was not RESP"),
    });
    const onOpen = ({ socket, isTls }: OpenSocket): void => {
      this.isPlain = !isTls;
      this.#socket = socket
        .on("data", (chunk) => parser.execute(chunk))
        .on("error", (error: NodeJS.ErrnoException) => this.#fail(error.code ?? "the connection failed"))
        .on("end", () => this.close());
      if (!this.isUsable) socket.destroy();
    };
    this.#connecting = opening.then(onOpen, (error: Error) => this.#fail(error.message));
  }

  get isUsable(): boolean {
    return this.#problem === undefined;
  }

  async opened(signal: AbortSignal): Promise<void> {
    await orAbort(this.#connecting, signal);
    this.#throwIfFailed();
  }

  async send(commands: readonly Command[], timeoutMs: number, signal: AbortSignal): Promise<unknown[]> {
    signal.throwIfAborted();
    if (this.#socket === undefined) await this.opened(signal);
    this.#throwIfFailed();
    if (commands.length === 0) return [];
    const deadline = new Deadline(signal, timeoutMs, () => {
      this.#fail(`no reply within ${timeoutMs} ms`);
      return new Error(this.#problem);
    });
    try {
      this.#socket?.write(encodeCommands(commands));
      const replies = new Promise<unknown[]>((resolve, reject) => {
        this.#unanswered.push({ size: commands.length, replies: [], resolve, reject });
      });
      return await orAbort(replies, deadline.signal);
    } finally {
      deadline.end();
    }
  }

  tell(command: Command): void {
    if (this.isUsable) this.#socket?.write(encodeCommands([command]));
  }

  detach(): Socket {
    this.#throwIfFailed();
    if (this.#socket === undefined) throw new Error("the connection is not open");
    return this.#socket.pause().removeAllListeners("data");
  }

  close(): void {
    this.#fail("the connection was closed");
  }

  #receive(reply: unknown): void {
    const [pipeline] = this.#unanswered;
    // An unsolicited reply, as from a server that rejects the client, would shift all later replies.
    if (pipeline === undefined) this.close();
    else if (pipeline.replies.push(reply) === pipeline.size) this.#unanswered.shift()?.resolve(pipeline.replies);
  }

  #fail(problem: string): void {
    if (this.#problem !== undefined) return;
    this.#problem = problem;
    this.#socket?.destroy();
    for (const { reject } of this.#unanswered.splice(0)) reject(new Error(problem));
  }

  #throwIfFailed(): void {
    if (this.#problem !== undefined) throw new Error(this.#problem);
  }
}
