import { matchesSelector } from "../../formats/selector.ts";
import { Deadline } from "../../kube/async/timing.ts";
import type { Informer } from "../../kube/cache/informer.ts";
import type { Write } from "../../kube/client/client.ts";
import type { KubeObject } from "../../kube/objects/object.ts";

const timeoutMs = 30_000;

/** Resolves to true once each informer that watches one of the written objects has seen the write, or to false after 30 s. */
export async function waitForWritesInCache(
  writes: readonly Write[],
  informers: readonly Informer<KubeObject>[],
  signal: AbortSignal,
): Promise<boolean> {
  const deadline = new Deadline(signal, timeoutMs, () => new Error("the cache is behind"));
  try {
    for (const write of writes) {
      for (const informer of informers) {
        if (watchesWrite(informer, write)) await informer.until(() => hasSeenWrite(informer, write), deadline.signal);
      }
    }
    return true;
  } catch {
    return false;
  } finally {
    deadline.end();
  }
}

function watchesWrite({ source, synced, problem }: Informer<KubeObject>, { resource, ref, result }: Write): boolean {
  return (
    synced &&
    problem?.reason !== "Forbidden" &&
    source.kind === resource.kind &&
    source.apiVersion === resource.apiVersion &&
    (!source.namespace || !resource.namespaced || source.namespace === ref.namespace) &&
    (source.name === undefined || source.name === ref.name) &&
    (result === undefined || matchesSelector(source.labelSelector ?? {}, result.metadata.labels))
  );
}

function hasSeenWrite(informer: Informer<KubeObject>, { ref, result, uid }: Write): boolean {
  const cached = informer.store.get(ref)?.metadata;
  // Only the server can evaluate a field selector, so an object that is not cached may never be.
  if (cached === undefined && informer.source.fieldSelector !== undefined) return true;
  // Taking the last finalizer off an object deletes it, and the answer then carries no new version.
  const gone =
    result === undefined || (result.metadata.deletionGracePeriodSeconds === 0 && !result.metadata.finalizers);
  if (gone) return cached === undefined || (uid !== undefined && cached.uid !== uid);
  return (
    cached?.resourceVersion === result.metadata.resourceVersion || informer.hasReached(result.metadata.resourceVersion)
  );
}
