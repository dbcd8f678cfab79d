import { useEffect, useState } from "preact/hooks";
import type { Freshness, Snapshot } from "../../api/snapshot.ts";
import { ask, delay } from "./server.ts";

export interface FeedState<T> extends Omit<Snapshot<T>, "freshness"> {
  /** `lost` and `unauthorized` are about the keelson process, which then cannot say how fresh the content is. */
  readonly freshness: Freshness | { readonly is: "lost" | "unauthorized" };
}

const retryMs = 1000;
const loading = { freshness: { is: "loading" }, isReading: true, readAtMs: undefined, revision: "" } as const;

/** Follows the content of the page at `path`. A hidden tab asks for nothing, and shows as outdated until it has. */
export function useFeed<T>(path: string): FeedState<T> {
  const [state, setState] = useState<FeedState<T>>(loading);
  useEffect(() => {
    const ended = new AbortController();
    void follow<T>(path, setState, ended.signal);
    return () => ended.abort();
  }, [path]);
  return state;
}

async function follow<T>(path: string, show: (state: FeedState<T>) => void, signal: AbortSignal): Promise<void> {
  let state: FeedState<T> = loading;
  while (!signal.aborted) {
    if (document.hidden) {
      if (state.content !== undefined) show({ ...state, freshness: { is: "outdated" } });
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true, signal }));
      continue;
    }
    const answer = await ask<Snapshot<T>>(`${path}?known=${state.revision}`, signal);
    if (signal.aborted) return;
    state = answer.is === "answered" ? merged(state, answer.value) : { ...state, freshness: answer };
    show(state);
    if (answer.is !== "answered") await delay(retryMs);
  }
}

function merged<T>(before: FeedState<T>, snapshot: Snapshot<T>): FeedState<T> {
  if (snapshot.revision !== "" || before.content === undefined) return { content: before.content, ...snapshot };
  // The server has let this page's feed end and has started it again. The old content stays until there is new.
  const freshness = snapshot.freshness.is === "loading" ? ({ is: "outdated" } as const) : snapshot.freshness;
  return { ...before, revision: "", isReading: snapshot.isReading, freshness };
}
