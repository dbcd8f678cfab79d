/** Shows a feed's content together with how far it can be trusted. */
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useMemo } from "preact/hooks";
import type { Unattended } from "../../api/snapshot.ts";
import { Notice, NotShown } from "./layout.tsx";
import { ask } from "./server.ts";
import { Ago } from "./time.tsx";
import { type FeedState, useFeed } from "./use-feed.ts";

type Freshness = FeedState<unknown>["freshness"];

const labels: Readonly<Record<Freshness["is"], string>> = {
  loading: "Loading",
  live: "Live",
  polled: "Checked",
  behind: "Updating. Last read",
  outdated: "Out of date",
  disconnected: "Disconnected",
  failed: "Read failed",
  lost: "Disconnected",
  unauthorized: "Disconnected",
};

export function FreshnessLabel({ feed: { freshness, readAtMs } }: { readonly feed: FeedState<unknown> }): VNode {
  return (
    <span class={`freshness ${freshness.is}`}>
      {labels[freshness.is]}{" "}
      {["polled", "behind"].includes(freshness.is) && readAtMs !== undefined && <Ago time={readAtMs} />}
    </span>
  );
}

/** The title and the explanation of a state in which the content is not current. */
function warningOf(freshness: Freshness): readonly [string, string] | undefined {
  switch (freshness.is) {
    case "lost":
      return ["No connection to keelson ui.", "If it has ended, start it again and open the address that it prints."];
    case "unauthorized":
      return ["This tab has no valid token.", "Open the address that keelson ui has printed."];
    case "disconnected":
      return ["No connection to the API server.", `${freshness.message}. Keelson keeps trying.`];
    case "failed":
      return ["This could not be read.", `${freshness.message}. Keelson keeps trying.`];
    case "outdated":
      return ["Out of date.", "The cluster may have changed, and will be read again."];
    case "loading":
    case "live":
    case "polled":
    case "behind":
      return undefined;
  }
}

export function Warning({ freshness, readAtMs }: { freshness: Freshness; readAtMs?: number | undefined }): VNode {
  const [title, text] = warningOf(freshness) ?? [];
  return (
    <div class="warning" role="alert">
      {title && (
        <Notice tone={freshness.is === "outdated" ? "warn" : "bad"} title={title}>
          {text}{" "}
          {readAtMs !== undefined && (
            <span aria-live="off">
              What is shown was read <Ago time={readAtMs} />.
            </span>
          )}
        </Notice>
      )}
    </div>
  );
}

interface ContentProps<T> {
  readonly feed: FeedState<T>;
  readonly view: (props: { readonly data: T }) => VNode;
}

/** Content that is not current loses its colours, so that nothing in it reads as healthy. */
export function Content<T>({ feed: { content, freshness }, view: View }: ContentProps<T>): VNode | null {
  // The server answers every second, mostly with no new content, and that must not draw the page again.
  const drawn = useMemo(
    () => content && (content.is === "read" ? <View data={content.value} /> : <NotShown why={content} />),
    [content, View],
  );
  if (drawn === undefined) return freshness.is === "loading" ? <p class="empty waiting">Loading…</p> : null;
  const { unattended } = (content?.is === "read" ? content.value : {}) as Partial<Unattended>;
  return (
    <>
      {unattended && (
        <Notice tone="warn" title="Keelson is not running.">
          {unattended}. What is shown is what Keelson last reported.
        </Notice>
      )}
      <div class={warningOf(freshness) || unattended ? "stack stale" : "stack"}>{drawn}</div>
    </>
  );
}

interface LivePageProps<T> extends Pick<ContentProps<T>, "view"> {
  readonly path: string;
  readonly title: string;
  /** What stands above the title. */
  readonly context: ComponentChildren;
  /** For a page that no watch covers in full. It gets a button that reads it again. */
  readonly canRefresh?: boolean;
}

export function LivePage<T>({ path, title, context, canRefresh, view }: LivePageProps<T>): VNode {
  const feed = useFeed<T>(path);
  useEffect(() => {
    document.title = `${title} · Keelson`;
  }, [title]);
  return (
    <>
      <div class="heading">
        <div>
          <p class="muted">{context}</p>
          <h1>{title}</h1>
        </div>
        <p class="line">
          <FreshnessLabel feed={feed} />
          {canRefresh && (
            <button type="button" aria-disabled={feed.isReading} onClick={() => void ask(path, undefined, "POST")}>
              Check again
            </button>
          )}
        </p>
      </div>
      <Warning freshness={feed.freshness} readAtMs={feed.content && feed.readAtMs} />
      <Content feed={feed} view={view} />
    </>
  );
}
