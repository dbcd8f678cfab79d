/** Which caches have stopped following the cluster. A leader notes them on its Lease, where `keelson doctor` reads them. */
import { escapeControls, headBytes } from "../../formats/text.ts";
import type { Informer } from "../../kube/cache/informer.ts";
import type { KubeObject } from "../../kube/objects/object.ts";

type Cached = Pick<Informer<KubeObject>, "source" | "synced" | "problem" | "staleMs">;

export const staleCachesKey = "keelson.dev/stale-caches";

/** Longer than the longest back-off, so that one lost connection does not count. */
const staleAfterMs = 45_000;

/** A kind that is not installed, or was never granted, is reported as that and not as a silent server. */
export function canGoStale({ source, synced, problem }: Cached): boolean {
  if (problem?.reason === "Forbidden") return synced && source.as === undefined;
  return problem?.reason !== "KindNotFound";
}

export function staleCachesText(informers: readonly Cached[]): string | undefined {
  const causes = informers
    .filter((informer) => canGoStale(informer) && informer.staleMs > staleAfterMs)
    .map(({ source, problem }) => problem?.message ?? `listing ${source.kind} takes too long`);
  return causes.length === 0 ? undefined : headBytes(escapeControls([...new Set(causes)].join("; ")), 1024);
}
