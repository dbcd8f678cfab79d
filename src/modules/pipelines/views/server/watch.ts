import { type JsonObject, stringifyJson } from "../../../../formats/json.ts";
import { Deadline, pause } from "../../../../kube/async/timing.ts";
import { StatusError } from "../status-error.ts";
import { type View, type ViewChange, type ViewEntry, viewVersion } from "../store.ts";
import type { Journal } from "./history.ts";
import { snapshot } from "./list.ts";
import type { Reply } from "./reply.ts";
import type { ResponseFormat } from "./response-formats.ts";
import { type CollectionRoute, isSet, wholeNumber } from "./route.ts";
import type { Selection } from "./selection.ts";

export interface Watch {
  readonly view: View;
  readonly route: CollectionRoute;
  readonly format: ResponseFormat;
  readonly journal: Journal;
  /** The current version. */
  readonly version: number;
  /** Rejects if the caller may no longer watch. */
  readonly recheck: () => Promise<void>;
  readonly recheckMs: number;
  readonly closing: AbortSignal;
}

const maxSeconds = 3600;

/** What a change looks like through a selection. An object that leaves it is shown as it last matched. */
function eventFor(
  { before, after, version }: ViewChange,
  selection: Selection,
): { type: "ADDED" | "MODIFIED" | "DELETED"; entry: ViewEntry } | undefined {
  const matched = before !== undefined && selection.matches(before.object);
  if (after !== undefined && selection.matches(after.object)) {
    return { type: matched ? "MODIFIED" : "ADDED", entry: after };
  }
  return matched ? { type: "DELETED", entry: { ...before, version } } : undefined;
}

/** Sends every change in order, or ends with an `ERROR` event: none is ever skipped. */
export async function sendWatch(reply: Reply, watch: Watch): Promise<void> {
  const { query } = watch.route;
  const from = wholeNumber(query, "resourceVersion");
  const seconds = Math.min(wholeNumber(query, "timeoutSeconds") || maxSeconds, maxSeconds);
  const ending = new AbortController();
  const deadline = new Deadline(watch.closing, seconds * 1000, () => new Error("the watch is over"));
  for (const signal of [deadline.signal, reply.closed]) {
    if (signal.aborted) ending.abort();
    signal.addEventListener("abort", () => ending.abort());
  }
  const rechecking = keepChecking(watch, ending.signal).catch((error: unknown) => ending.abort(error));
  try {
    reply.begin({ lastOnConnection: true });
    await sendEvents(reply, watch, from, ending.signal);
    reply.end();
  } catch (error) {
    if (!(error instanceof StatusError)) throw error;
    reply.end(line("ERROR", error.status));
  } finally {
    deadline.end();
    ending.abort();
    await rechecking;
  }
}

async function keepChecking({ recheck, recheckMs }: Watch, signal: AbortSignal): Promise<void> {
  for (await pause(recheckMs, signal); !signal.aborted; await pause(recheckMs, signal)) await recheck();
}

async function sendEvents(reply: Reply, watch: Watch, from: number, signal: AbortSignal): Promise<void> {
  const { view, route, format, journal, version } = watch;
  const { query, selection } = route;
  if (from > version) throw expired();
  const streamingList = isSet(query, "sendInitialEvents");
  const withState = query.has("sendInitialEvents") ? streamingList : from === 0;
  let cursor = withState || from === 0 ? version : from;
  const bookmark = async (annotations?: JsonObject): Promise<void> => {
    if (!isSet(query, "allowWatchBookmarks") || format.itemsField !== "items") return;
    const metadata = { resourceVersion: String(cursor), annotations };
    await reply.write(line("BOOKMARK", { apiVersion: `${view.group}/${viewVersion}`, kind: view.kind, metadata }));
  };
  const ended = (): boolean => {
    if (signal.reason instanceof StatusError) throw signal.reason;
    return signal.aborted;
  };

  for (const entry of withState ? snapshot(view, selection) : []) {
    // Initial events are not in version order, so a client cannot resume in the middle of them.
    if (ended()) throw expired();
    await reply.write(line("ADDED", format.single(entry)));
  }
  if (streamingList) await bookmark({ "k8s.io/initial-events-end": "true" });
  while (!ended()) {
    const change = journal.after(cursor);
    if (change === "lost") throw expired();
    if (change === "none") {
      await journal.changed(signal);
      continue;
    }
    cursor = change.version;
    const event = eventFor(change, selection);
    await (event === undefined ? reply.yield() : reply.write(line(event.type, format.single(event.entry))));
  }
  if (!reply.closed.aborted) await bookmark();
}

function line(type: string, object: JsonObject): string {
  return `${stringifyJson({ type, object })}\n`;
}

function expired(): StatusError {
  return new StatusError(
    "Expired",
    "the changes since this resource version are not kept, or the view is gone; list again",
  );
}
