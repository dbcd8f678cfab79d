/** Reads the view server's API. `Client` cannot: it keeps to the names and namespaces that Kubernetes allows. */
import { isJsonObject, type JsonObject, parseJson } from "../../../../formats/json.ts";
import { messageOf, nearest } from "../../../../formats/text.ts";
import { ApiError, ignoring } from "../../../../kube/errors.ts";
import { refusalIn } from "../../../../kube/transport/api.ts";
import { LineSplitter } from "../../../../kube/transport/line-splitter.ts";
import { operatorOfGroup, viewGroup, viewVersion } from "../store.ts";
import type { ViewConnection } from "./connection.ts";

export interface ViewName {
  readonly operator: string;
  readonly kind: string;
  readonly apiVersion: string;
  readonly resource: string;
}

export interface ViewEvent {
  readonly type: string;
  readonly object: JsonObject;
}

export async function readDocument(connection: ViewConnection, path: string, action: string): Promise<JsonObject> {
  const chunks: Buffer[] = [];
  for await (const chunk of bodyAt(connection, path, action)) chunks.push(chunk);
  return mapIn(Buffer.concat(chunks).toString(), action);
}

/** An `ERROR` event throws the same `ApiError` as a refusal would. */
export async function* readEvents(connection: ViewConnection, path: string, action: string): AsyncGenerator<ViewEvent> {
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

export async function listViews(connection: ViewConnection): Promise<ViewName[]> {
  const action = "list views";
  const found: ViewName[] = [];
  for (const { name: group } of mapsAt(await readDocument(connection, "/apis", action), "groups")) {
    const operator = operatorOfGroup(String(group));
    if (operator === undefined) continue;
    const apiVersion = `${group}/${viewVersion}`;
    const list = await readDocument(connection, `/apis/${apiVersion}`, action).catch(ignoring(404));
    for (const { kind, name } of mapsAt(list ?? {}, "resources")) {
      found.push({ operator, kind: String(kind), apiVersion, resource: String(name) });
    }
  }
  return found.sort((left, right) => (shortName(left) < shortName(right) ? -1 : 1));
}

export function shortName({ resource, operator }: ViewName): string {
  return `${resource}.${operator}`;
}

/** `text` is KIND, KIND.OPERATOR, or the whole name that kubectl takes. */
export function chooseView(text: string, views: readonly ViewName[]): ViewName {
  const spellings = (view: ViewName): string[] => [
    view.resource,
    shortName(view),
    `${view.resource}.${viewGroup(view.operator)}`,
  ];
  const matching = views.filter((view) => spellings(view).includes(text.toLowerCase()));
  const [view] = matching;
  if (matching.length > 1)
    throw new Error(`several Operators have ${text}; use ${matching.map(shortName).join(" or ")}`);
  if (view !== undefined) return view;
  const near = nearest(text, views.flatMap(spellings));
  throw new Error(`there is no view ${text}; ${near ? `did you mean ${near}?` : "keelson view get lists them"}`);
}

export function mapsAt(document: JsonObject, field: string): JsonObject[] {
  const list = document[field];
  return Array.isArray(list) ? list.filter(isJsonObject) : [];
}

async function* bodyAt(connection: ViewConnection, path: string, action: string): AsyncGenerator<Buffer> {
  const response = await connection.send({ path, headers: { accept: "application/json" } });
  if (response.statusCode !== 200) throw await refusalIn(response, action, response.statusCode ?? 0);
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
