import type { Readable } from "node:stream";
import { noteSpentBuffer } from "./spent-buffers.ts";

/** How long a server or an endpoint may be silent while Keelson waits for it. */
export const stallMs = 60_000;

/**
 * The chunks of a stream, which it destroys when the caller stops. It throws if one takes over `timeoutMs` to arrive.
 * The time that the caller spends on a chunk does not count.
 */
export async function* chunksOf(stream: Readable, timeoutMs: number): AsyncGenerator<Buffer, void> {
  let isWaiting = true;
  const timer = setTimeout(() => {
    if (isWaiting) stream.destroy(Object.assign(new Error("no data arrived in time"), { code: "ETIMEDOUT" }));
  }, timeoutMs);
  try {
    for await (const chunk of stream) {
      isWaiting = false;
      yield chunk;
      noteSpentBuffer(chunk.length);
      isWaiting = true;
      timer.refresh();
    }
  } finally {
    clearTimeout(timer);
  }
}

/** The code of a network error, such as `ECONNRESET`. */
export function codeOf(error: unknown): string | undefined {
  const code = error instanceof Error && "code" in error ? error.code : undefined;
  return typeof code === "string" && /^[A-Z][A-Z0-9_]{1,63}$/.test(code) ? code : undefined;
}
