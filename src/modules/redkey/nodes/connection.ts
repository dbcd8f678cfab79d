import { Valkey } from "iovalkey";
import { messageOf } from "../../../formats/text.ts";
import { Deadline, orAbort } from "../../../kube/timing.ts";

export type Command = readonly [name: string, ...args: (string | number | Buffer)[]];

/** An error reply. Its text may quote the command's arguments, so it is not fit to be shown as it is. */
export class Refusal {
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
  /** One reply a command: a Buffer, number, null, array or `Refusal`. Running out of time closes the connection. */
  send(commands: readonly Command[], timeoutMs: number, signal: AbortSignal): Promise<unknown[]>;
  close(): void;
}

export function connect(host: string, port: number, connectTimeoutMs: number): NodeConnection {
  return new ValkeyConnection(host, port, connectTimeoutMs);
}

class ValkeyConnection implements NodeConnection {
  readonly #client: Valkey;
  readonly #connecting: Promise<void>;
  #problem: string | undefined;

  constructor(host: string, port: number, connectTimeoutMs: number) {
    this.#client = new Valkey({
      host,
      port,
      connectTimeout: connectTimeoutMs,
      disconnectTimeout: 0,
      lazyConnect: true,
      enableReadyCheck: false,
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      autoResubscribe: false,
      maxRetriesPerRequest: 0,
      retryStrategy: () => null,
    });
    // The client's errors carry commands and raw bytes, so only a system error's code is kept.
    this.#client.on("error", (error: NodeJS.ErrnoException) => this.#fail(error.code ?? "its reply was not RESP"));
    this.#client.on("close", () => {
      this.#problem ??= "the connection was closed";
    });
    this.#connecting = this.#client.connect().catch(() => this.#fail("the connection was closed"));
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
      const { stream } = this.#client;
      stream.cork();
      const replies = commands.map((command) => this.#call(command));
      stream.uncork();
      return await orAbort(Promise.all(replies), deadline.signal);
    } finally {
      deadline.end();
    }
  }

  close(): void {
    this.#fail("the connection was closed");
  }

  #call([name, ...args]: Command): Promise<unknown> {
    return this.#client.callBuffer(name, args).catch((error: unknown) => {
      if (error instanceof Error && error.name === "ReplyError") return new Refusal(messageOf(error));
      this.close();
      throw new Error(this.#problem);
    });
  }

  #fail(problem: string): void {
    if (this.#problem !== undefined) return;
    this.#problem = problem;
    this.#client.disconnect();
  }

  #throwIfFailed(): void {
    if (this.#problem !== undefined) throw new Error(this.#problem);
  }
}
