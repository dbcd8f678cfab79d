import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import { messageOf } from "../formats/text.ts";
import { NetworkError } from "./errors.ts";

export interface HttpRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: string;
  /** Ends the request, also while its answer is being read. */
  readonly signal: AbortSignal;
  /** Runs after every wait, just before the first byte leaves. If it throws, nothing is sent. */
  readonly beforeSend?: () => void;
}

export interface HttpResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Must be read to its end or left with `break`. Throws if the answer is cut short. */
  readonly body: AsyncIterable<Buffer>;
}

export function connectionLost(cause: unknown, sent = true): NetworkError {
  return new NetworkError(`the connection to the API server was lost: ${messageOf(cause)}`, { sent, cause });
}

/** The chunks of `stream`. `isWhole` tells a proper end from a reset, which Node can report as an end. */
export async function* bodyOf(
  stream: Readable,
  signal: AbortSignal,
  isWhole: () => boolean,
  onChunk?: () => void,
): AsyncGenerator<Buffer> {
  try {
    for await (const chunk of stream) {
      onChunk?.();
      yield chunk;
    }
    if (!isWhole()) throw new Error("the answer was cut short");
  } catch (cause) {
    throw signal.aborted ? signal.reason : connectionLost(cause);
  }
}
