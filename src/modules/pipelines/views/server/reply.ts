import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { type JsonObject, stringifyJson } from "../../../../formats/json.ts";
import { Deadline, Pacer } from "../../../../kube/async/timing.ts";

/** Without `no-store`, kubectl would cache responses on disk. */
const headers = { "content-type": "application/json", "cache-control": "no-store" };

/** One HTTP response. Long responses respect backpressure, and yield to the event loop. */
export class Reply {
  readonly #response: ServerResponse;
  readonly #stallMs: number;
  readonly #closed = new AbortController();
  readonly #pacer = new Pacer(10);

  constructor(response: ServerResponse, stallMs: number) {
    this.#response = response;
    this.#stallMs = stallMs;
    response.once("close", () => this.#closed.abort());
  }

  /** Aborts when the answer is complete or the caller has gone. */
  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  json(code: number, body: JsonObject): void {
    const text = `${stringifyJson(body)}\n`;
    if (this.#response.headersSent) this.#response.destroy();
    else this.#response.writeHead(code, code === 429 ? { ...headers, "retry-after": "1" } : headers).end(text);
  }

  empty(contentType: string): void {
    this.#response.writeHead(200, { ...headers, "content-type": contentType }).end();
  }

  begin({ lastOnConnection = false } = {}): void {
    this.#response.writeHead(200, lastOnConnection ? { ...headers, connection: "close" } : headers).flushHeaders();
  }

  /** Disconnects a client that has stopped reading. Never rejects: callers check `closed`. */
  async write(text: string): Promise<void> {
    if (!this.#response.write(text)) {
      const stall = new Deadline(this.closed, this.#stallMs, () => new Error("the reader has stopped"));
      await once(this.#response, "drain", { signal: stall.signal }).catch(() => {
        this.#response.destroy();
        this.#closed.abort();
      });
      stall.end();
    }
    await this.yield();
  }

  async yield(): Promise<void> {
    if (this.#pacer.due) await this.#pacer.yield();
  }

  end(text = ""): void {
    if (!this.closed.aborted) this.#response.end(text);
  }
}
