/** Reads the view server's API. The Kubernetes `Client` would reject the names and namespaces that views allow. */
import { buffer } from "node:stream/consumers";
import { isJsonObject, type JsonObject, parseJson } from "../../../../formats/json.ts";
import { messageOf } from "../../../../formats/text.ts";
import { pause } from "../../../../kube/async/timing.ts";
import { ApiError, hasCode, ignoring } from "../../../../kube/errors.ts";
import { readApiError } from "../../../../kube/transport/api.ts";
import { LineSplitter } from "../../../../kube/transport/line-splitter.ts";
import { operatorOfGroup, viewVersion } from "../store.ts";
import { type ViewConnection, type ViewServerChoice, withViewServer } from "./connection.ts";
import { shortName, type ViewName } from "./names.ts";

export interface ViewEvent {
  readonly type: string;
  readonly object: JsonObject;
}

export interface ViewQuery {
  readonly view: ViewName;
  /** Absent means every namespace; empty means none. */
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  readonly selector: string | undefined;
}

export interface WatchHandlers {
  /** Gets each list, and returns the handler for the events that follow it. */
  readonly onList: (objects: readonly JsonObject[]) => (event: ViewEvent) => void;
  /** The server no longer has the changes since the last event, so a new list follows. */
  readonly onExpired: () => void;
}

const relistAfterMs = 250;

/** Connects to the view server, runs `use`, and closes the connection. */
export function withViewReader(
  choice: ViewServerChoice,
  stop: AbortSignal | undefined,
  use: (reader: ViewReader) => Promise<void>,
): Promise<void> {
  return withViewServer(choice, stop, (connection) => use(new ViewReader(connection)));
}

export class ViewReader {
  readonly #connection: ViewConnection;

  constructor(connection: ViewConnection) {
    this.#connection = connection;
  }

  /** The namespace of the kubeconfig's context. */
  get namespace(): string {
    return this.#connection.namespace;
  }

  async views(): Promise<ViewName[]> {
    const action = "list views";
    const found: ViewName[] = [];
    for (const { name: group } of mapsAt(await readDocument(this.#connection, "/apis", action), "groups")) {
      const operator = operatorOfGroup(String(group));
      if (operator === undefined) continue;
      const apiVersion = `${group}/${viewVersion}`;
      const list = await readDocument(this.#connection, `/apis/${apiVersion}`, action).catch(ignoring(404));
      for (const { kind, name } of mapsAt(list ?? {}, "resources")) {
        found.push({ operator, kind: String(kind), apiVersion, resource: String(name) });
      }
    }
    return found.sort((left, right) => (shortName(left) < shortName(right) ? -1 : 1));
  }

  get(query: ViewQuery, name: string): Promise<JsonObject> {
    const path = `${collectionPath(query)}/${encodeURIComponent(name)}`;
    return readDocument(this.#connection, path, `get ${shortName(query.view)}`);
  }

  async list(query: ViewQuery): Promise<JsonObject[]> {
    return mapsAt(await readDocument(this.#connection, selectingPath(query), `list ${shortName(query.view)}`), "items");
  }

  /** Lists and then watches, until `stop` aborts. */
  async watch(query: ViewQuery, { onList, onExpired }: WatchHandlers, stop?: AbortSignal): Promise<void> {
    const action = `watch ${shortName(query.view)}`;
    while (!stop?.aborted) {
      const list = await readDocument(this.#connection, selectingPath(query), action);
      const onEvent = onList(mapsAt(list, "items"));
      let resourceVersion = versionOf(list);
      try {
        while (!stop?.aborted) {
          const path = selectingPath(query, { watch: "true", allowWatchBookmarks: "true", resourceVersion });
          for await (const event of readEvents(this.#connection, path, action)) {
            resourceVersion = versionOf(event.object);
            if (event.type !== "BOOKMARK") onEvent(event);
          }
        }
      } catch (error) {
        if (!hasCode(error, 410)) throw error;
        onExpired();
        await pause(relistAfterMs, stop);
      }
    }
  }
}

function collectionPath({ view, namespace }: ViewQuery): string {
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
  return `/apis/${view.apiVersion}${scope}/${encodeURIComponent(view.resource)}`;
}

function selectingPath(query: ViewQuery, more: Readonly<Record<string, string>> = {}): string {
  const { namespace, name, selector = "" } = query;
  const fields = [
    ...(name === undefined ? [] : [`metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`]),
    ...(namespace === "" ? ["metadata.namespace="] : []),
  ];
  const search = new URLSearchParams({ labelSelector: selector, fieldSelector: fields.join(","), ...more });
  return `${collectionPath(query)}?${search}`;
}

function versionOf({ metadata }: JsonObject): string {
  return isJsonObject(metadata) ? String(metadata.resourceVersion) : "";
}

export async function readDocument(connection: ViewConnection, path: string, action: string): Promise<JsonObject> {
  return mapIn((await buffer(bodyAt(connection, path, action))).toString(), action);
}

/** An `ERROR` event throws the same `ApiError` as a refusal would. */
async function* readEvents(connection: ViewConnection, path: string, action: string): AsyncGenerator<ViewEvent> {
  const lines = new LineSplitter();
  for await (const chunk of bodyAt(connection, path, action)) {
    for (const line of lines.push(chunk)) {
      const { type, object } = mapIn(line, action);
      if (typeof type !== "string" || !isJsonObject(object)) throw notViews(action);
      if (type === "ERROR") throw new ApiError(action, Number(object.code), object);
      yield { type, object };
    }
  }
}

function mapsAt(document: JsonObject, field: string): JsonObject[] {
  const list = document[field];
  return Array.isArray(list) ? list.filter(isJsonObject) : [];
}

async function* bodyAt(connection: ViewConnection, path: string, action: string): AsyncGenerator<Buffer> {
  const response = await connection.send({ path, headers: { accept: "application/json" } });
  if (response.statusCode !== 200) throw await readApiError(response, action, response.statusCode ?? 0);
  try {
    yield* response;
  } catch (cause) {
    throw new Error(`${action}: the connection to the view server was lost: ${messageOf(cause)}`, { cause });
  }
}

function mapIn(text: string, action: string): JsonObject {
  try {
    const value = parseJson(text);
    if (isJsonObject(value)) return value;
  } catch {
    // The parser's message would quote the answer.
  }
  throw notViews(action);
}

function notViews(action: string): Error {
  return new Error(`${action}: the answer is not that of a view server`);
}
