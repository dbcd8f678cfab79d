import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import { messageOf } from "../../formats/text.ts";
import type { Deadline } from "../async/timing.ts";
import { NetworkError } from "../errors.ts";

export interface HttpRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: Buffer;
  /** Ends the request, also while its answer is being read. */
  readonly deadline: Deadline;
  /** After a GOAWAY, the answer may end early without an error. */
  readonly isResumable?: boolean;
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

/**
 * The chunks of `stream`, at less cost than its own iterator. `isWhole` is asked when no more will come: Node can report
 * a reset as an end.
 */
export async function* bodyOf(
  stream: Readable,
  deadline: Deadline,
  isWhole: () => boolean,
  onChunk?: () => void,
): AsyncGenerator<Buffer> {
  let wake: (() => void) | undefined;
  const onChange = (): void => wake?.();
  stream.on("readable", onChange).on("end", onChange).on("close", onChange);
  try {
    while (!stream.destroyed && !stream.readableEnded) {
      const chunk: Buffer | null = stream.read();
      if (chunk === null) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      } else {
        onChunk?.();
        yield chunk;
      }
    }
    if (deadline.aborted) throw deadline.aborted.reason;
    if (!isWhole()) throw connectionLost(stream.errored ?? "the answer was cut short");
  } finally {
    if (!stream.readableEnded) stream.destroy();
  }
}
