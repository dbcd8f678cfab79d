import type { Source } from "../../../kube/cache/informer.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring, UnavailableError } from "../../../kube/errors.ts";
import type { KubeObject, ObjectRef } from "../../../kube/objects/object.ts";
import type { Watched } from "../../../runtime/controller/cache.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";

/** Lets one piece of code read from the cache or from the server. */
export interface ObjectGetter {
  get<T extends KubeObject>(kind: Watched<T>, ref: ObjectRef): T | undefined | Promise<T | undefined>;
}

export interface ObjectReader extends ObjectGetter {
  /** Only the objects that the source's `trim` keeps. Resolves to `undefined` if the list is forbidden. */
  list<T extends KubeObject>(source: Source<T>): Promise<T[] | undefined>;
}

export function liveReader(client: Client): ObjectReader {
  return {
    get: (kind, ref) => client.get(kind, ref).catch(ignoring(...(kind.optional ? [403] : []))),
    list<T extends KubeObject>(source: Source<T>): Promise<T[] | undefined> {
      const { trim } = source;
      const keep = trim && ((object: T): T | undefined => trim.apply(object) as T | undefined);
      return client.list(source, source, { keep }).catch(ignoring(403));
    },
  };
}

/**
 * Reads from the module's caches. A list, or an object that those caches filter out, is served by a watch of its own.
 * That watch lasts while it is used, and requeues the object being reconciled.
 */
export function cachedReader({ cache, watch }: Pick<ReconcileContext, "cache" | "watch">): ObjectReader {
  const list: ObjectReader["list"] = (source) =>
    watch(source).then(
      (watched) => watched.list(),
      (error: unknown) => {
        if (error instanceof UnavailableError && error.reason === "Forbidden") return undefined;
        throw error;
      },
    );
  return {
    list,
    async get<T extends KubeObject>(watched: Watched<T>, { namespace, name }: ObjectRef): Promise<T | undefined> {
      const cached = cache.get(watched, { namespace, name });
      if (cached !== undefined || !cache.covers(watched, namespace)) return cached;
      return (await list<T>({ apiVersion: watched.apiVersion, kind: watched.kind, namespace, name }))?.[0];
    },
  };
}
