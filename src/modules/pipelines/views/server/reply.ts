import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { type JsonObject, stringifyJson } from "../../../../formats/json.ts";
import { Deadline, Pacer } from "../../../../kube/async/timing.ts";

/** kubectl keeps on disk whatever may be cached. */
const headers = { "content-type": "application/json", "cache-control": "no-store" };

/** One answer. A long one is made no faster than it is read, and gives way to the rest of the process. */
export class Reply {
  readonly #response: ServerResponse;
  readonly #stallMs: number;
  readonly #over = new AbortController();
  readonly #pacer = new Pacer(10);

  constructor(response: ServerResponse, stallMs: number) {
    this.#response = response;
    this.#stallMs = stallMs;
    response.once("close", () => this.#over.abort());
  }

  /** Aborts when the answer is complete or the caller has gone. */
  get over(): AbortSignal {
    return this.#over.signal;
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

  /** Cuts off a reader who has stopped. Never rejects: callers check `over`. */
  async write(text: string): Promise<void> {
    if (!this.#response.write(text)) {
      const stall = new Deadline(this.over, this.#stallMs, () => new Error("the reader has stopped"));
      await once(this.#response, "drain", { signal: stall.signal }).catch(() => {
        this.#response.destroy();
        this.#over.abort();
      });
      stall.end();
    }
    await this.giveWay();
  }

  async giveWay(): Promise<void> {
    if (this.#pacer.due) await this.#pacer.giveWay();
  }

  end(text = ""): void {
    if (!this.over.aborted) this.#response.end(text);
  }
}
