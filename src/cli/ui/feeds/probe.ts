import { buffer } from "node:stream/consumers";
import { messageOf } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import { hasCode } from "../../../kube/errors.ts";

export const probeTimeoutMs = 4000;

/**
 * Resolves to why the API server cannot be reached, if it cannot. A watch cannot tell a quiet cluster from a silent
 * connection, so this is asked every few seconds.
 */
export async function probe(client: Client): Promise<string | undefined> {
  const request = {
    method: "GET",
    path: "/version",
    action: "reach the API server",
    timeoutMs: probeTimeoutMs,
  } as const;
  try {
    // Unlike `request`, `stream` does not queue behind a page's own reads.
    await client.stream(request, buffer);
    return undefined;
  } catch (error) {
    return hasCode(error, 403, 429) ? undefined : `Could not ${messageOf(error).replace(/^(?!reach )/, "connect: ")}`;
  }
}
