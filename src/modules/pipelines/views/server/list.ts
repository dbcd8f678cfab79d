import { stringifyJson } from "../../../../formats/json.ts";
import { StatusError } from "../status-error.ts";
import type { View, ViewEntry } from "../store.ts";
import type { Reply } from "./reply.ts";
import type { ResponseFormat } from "./response-formats.ts";
import { type CollectionRoute, wholeNumber } from "./route.ts";
import type { Selection } from "./selection.ts";

/** The matching entries, sorted by key. Entries are immutable, so the snapshot stays consistent while it is sent. */
export function snapshot(view: View, selection: Selection): ViewEntry[] {
  const keys: string[] = [];
  for (const [key, { object }] of view.entries) if (selection.matches(object)) keys.push(key);
  return keys.sort().flatMap((key) => view.entries.get(key) ?? []);
}

/** Sends the whole list whatever its `limit`, as the API allows. `version` must be the current one. */
export async function sendList(
  reply: Reply,
  view: View,
  { selection, query }: CollectionRoute,
  format: ResponseFormat,
  version: number,
): Promise<void> {
  if (query.get("resourceVersionMatch") === "Exact" && wholeNumber(query, "resourceVersion") !== version) {
    throw new StatusError("Expired", "only the current state of a view can be listed");
  }
  const entries = snapshot(view, selection);
  reply.begin();
  await reply.write(`${stringifyJson(format.envelope(version)).slice(0, -1)},"${format.itemsField}":[`);
  for (const [index, entry] of entries.entries()) {
    if (reply.closed.aborted) return;
    await reply.write(`${index === 0 ? "" : ","}${stringifyJson(format.item(entry))}`);
  }
  reply.end("]}\n");
}
