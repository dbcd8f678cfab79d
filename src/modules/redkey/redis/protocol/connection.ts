import { createConnection, type Socket } from "node:net";
import Parser from "redis-parser";
import { Deadline, orAbort } from "../../../../kube/async/timing.ts";
import { type Command, encodeCommands } from "./resp.ts";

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
  opened(signal: AbortSignal): Promise<void>;
  /** One reply a command: a Buffer, number, null, array or `ErrorReply`. Running out of time closes the connection. */
  send(commands: readonly Command[], timeoutMs: number, signal: AbortSignal): Promise<unknown[]>;
  close(): void;
}

export function connect(host: string, port: number, connectTimeoutMs: number): NodeConnection {
  return new RespConnection(host, port, connectTimeoutMs);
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
  readonly #socket: Socket;
  readonly #connecting: Promise<void>;
  readonly #unanswered: Pipeline[] = [];
  #problem: string | undefined;

  constructor(host: string, port: number, connectTimeoutMs: number) {
    const parser = new Parser({
      returnBuffers: true,
      returnReply: (reply) => this.#receive(reply),
      returnError: ({ message }) => this.#receive(new ErrorReply(message)),
      // The parser's error carries raw bytes, which may be keys.
      returnFatalError: () => this.#fail("its reply was not RESP"),
    });
    this.#socket = createConnection({ host, port, noDelay: true, keepAlive: true, timeout: connectTimeoutMs })
      .on("data", (chunk) => parser.execute(chunk))
      .on("timeout", () => this.#fail("ETIMEDOUT"))
      .on("error", (error: NodeJS.ErrnoException) => this.#fail(error.code ?? "the connection failed"))
      .on("end", () => this.close())
      .once("connect", () => this.#socket.setTimeout(0));
    this.#connecting = new Promise((resolve) => this.#socket.once("connect", resolve).once("close", () => resolve()));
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
    this.#throwIfFailed();
    if (commands.length === 0) return [];
    const deadline = new Deadline(signal, timeoutMs, () => {
      this.#fail(`no reply within ${timeoutMs} ms`);
      return new Error(this.#problem);
    });
    try {
      this.#socket.write(encodeCommands(commands));
      const replies = new Promise<unknown[]>((resolve, reject) => {
        this.#unanswered.push({ size: commands.length, replies: [], resolve, reject });
      });
      return await orAbort(replies, deadline.signal);
    } finally {
      deadline.end();
    }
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
    this.#socket.destroy();
    for (const { reject } of this.#unanswered.splice(0)) reject(new Error(problem));
  }

  #throwIfFailed(): void {
    if (this.#problem !== undefined) throw new Error(this.#problem);
  }
}
