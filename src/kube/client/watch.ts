import { isJsonObject, type JsonObject, parseJson } from "../../formats/json.ts";
import { Pacer } from "../async/timing.ts";
import { ApiError, NetworkError } from "../errors.ts";
import { type KubeObject, type Resource, withKind } from "../objects/object.ts";
import { LineSplitter } from "../transport/line-splitter.ts";
import type { Client } from "./client.ts";
import { collectionRequest, type Query } from "./paths.ts";

export interface WatchEvent<T> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  readonly object: T;
}

export interface WatchOptions<T> {
  /** Where to resume, or `anyVersion`. Absent asks for a streaming list: every object, a closing bookmark, then changes. */
  readonly resourceVersion: string | undefined;
  /** The caller will resume the watch, so it may end early when the server asks clients to reconnect. */
  readonly isResumable?: boolean;
  readonly onOpen: () => void;
  /** The next event waits for a promise that this returns. */
  readonly onEvent: (event: WatchEvent<T>) => Promise<void> | undefined;
}

/** A server that ignores the request to watch sends a list, and one without versions sends events that cannot be resumed from. */
export class NoEventError extends NetworkError {}

/** Asks for every object in the server's cache, however old that is, and then for all later changes. */
export const anyVersion = "0";

const overrunMs = 5000;

/** Watches until the server ends the request. An `ERROR` event throws the same `ApiError` as a refusal would. */
export async function watch<T extends KubeObject>(
  client: Client,
  resource: Resource<T>,
  query: Query,
  { resourceVersion, isResumable, onOpen, onEvent }: WatchOptions<T>,
): Promise<void> {
  const request = collectionRequest("watch", resource, query);
  // Random lengths keep many informers from reconnecting together.
  const timeoutSeconds = 300 + Math.floor(Math.random() * 300);
  const start =
    resourceVersion === undefined
      ? { sendInitialEvents: true, resourceVersionMatch: "NotOlderThan" }
      : { resourceVersion };
  // With bookmarks, the server takes `anyVersion` for a streaming list, which an old etcd cannot give.
  const allowWatchBookmarks = resourceVersion !== anyVersion;
  const parameters = { ...request.query, ...start, watch: true, allowWatchBookmarks, timeoutSeconds };
  const timeoutMs = timeoutSeconds * 1000 + overrunMs;

  await client.stream({ ...request, query: parameters, timeoutMs, isResumable }, async (body) => {
    onOpen();
    const lines = new LineSplitter();
    const pacer = new Pacer();
    for await (const chunk of body) {
      for (const line of lines.push(chunk)) {
        const { type, object } = parseEvent(line, request.action);
        const pending = onEvent({ type, object: withKind(resource, object) as unknown as T });
        if (pending !== undefined) await pending;
        if (pacer.due) await pacer.yield();
      }
    }
  });
}

export function parseEvent(line: string, action: string): WatchEvent<JsonObject> {
  let event: unknown;
  try {
    event = parseJson(line);
  } catch {
    // Reported below, without the parser's quotation of the line.
  }
  if (isJsonObject(event) && isJsonObject(event.object)) {
    const { type, object } = event;
    if (type === "ERROR") throw new ApiError(action, Number(object.code ?? 500), object);
    const known = type === "ADDED" || type === "MODIFIED" || type === "DELETED" || type === "BOOKMARK";
    if (known && isJsonObject(object.metadata) && typeof object.metadata.resourceVersion === "string") {
      return { type, object };
    }
  }
  throw new NoEventError(`${action}: the server sent a line that is no watch event`, { sent: true });
}
