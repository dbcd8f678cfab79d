import { Deadline } from "../async/timing.ts";
import type { Client } from "../client/client.ts";
import type { Query } from "../client/paths.ts";
import { currentResourceVersion, isLater } from "../client/resource-versions.ts";
import { NoEventError, type WatchEvent, watch } from "../client/watch.ts";
import { ApiError, hasCause, hasCode, ignoring, isOutage, NetworkError } from "../errors.ts";
import { type KubeObject, keyOf, type Resource } from "../objects/object.ts";

/** What the reflectors of one process have learned about the server. Resources are named as `apiVersion/plural`. */
export class ServerKnowledge {
  /** Resources whose streaming list has failed. */
  readonly unstreamable = new Set<string>();
  /** Resources that the server will not watch, or gives no versions. */
  readonly unwatchable = new Set<string>();
  /** Resources whose watch cache has been compared with etcd since the last rollback. */
  readonly compared = new Set<string>();
  /** Resources whose watch cache is from before a restore, each with the version that the cache was at. */
  readonly outdated = new Map<string, string>();
  /** How many rollbacks have been detected. */
  rollbacks = 0;

  rolledBack(): void {
    this.rollbacks += 1;
    this.compared.clear();
  }
}

type ReflectorQuery = Query & { readonly managedFields?: boolean };

/** Where a reflector puts what it reads. */
export interface Sink<T> {
  /** What to keep of an object, if anything. With `byContent`, its version does not say whether it has changed. */
  admit(object: T, byContent: boolean): T | undefined;
  replace(objects: Map<string, T>): Promise<void>;
  /** `kept` is absent if the object has gone or is not kept. */
  change(object: T, kept: T | undefined): void;
  /** The version has moved on, with or without a change. */
  advanced(): void;
  watching(): void;
  /** A list in pages has succeeded or failed. */
  listed(succeeded: boolean): void;
}

/** The server is at an earlier version than it was. */
export class RollbackError extends Error {
  override readonly name = "RollbackError";

  constructor(from: string | undefined, to: string | undefined) {
    super(`the cluster has gone back from version ${from} to ${to}, as after a restore of etcd; listing afresh`);
  }
}

const streamingStallMs = 10_000;

/**
 * Lists one source, then watches from the list's version, and resumes from the last version seen.
 *
 * A server that was restored from a snapshot accepts a watch from a version that it has not reached, or has reached again by
 * other changes, and says nothing. So a watch resumes only if the server stayed reachable and is not behind it.
 *
 * `needsRelist` decides which errors lead to a new list. The informer also asks for one, through `forget`, after a
 * rollback and after repeated failures.
 */
export class Reflector<T extends KubeObject> {
  /** The sink has everything up to this. */
  version: string | undefined;
  readonly #query: ReflectorQuery;
  readonly #sink: Sink<T>;
  readonly #server: ServerKnowledge;
  /** The latest version that the server is known to have had, which for a quiet kind is far past `version`. */
  #serverVersion: string | undefined;
  #mustList = true;

  constructor(query: ReflectorQuery, sink: Sink<T>, server: ServerKnowledge) {
    this.#query = query;
    this.#sink = sink;
    this.#server = server;
  }

  /** Forgets the version, so that the next `run` starts with a list. */
  forget(): void {
    this.version = this.#serverVersion = undefined;
    this.#mustList = true;
  }

  /** Throws a `RollbackError` if the server is behind what has been seen of it. */
  async checkVersion(client: Client, resource: Resource<T>): Promise<void> {
    const seen = isLater(this.#serverVersion, this.version) ? this.#serverVersion : this.version;
    const { rollbacks } = this.#server;
    const current = await currentResourceVersion("storage", client, resource, this.#query);
    if (rollbacks !== this.#server.rollbacks || this.version === undefined) return;
    if (isLater(seen, current)) throw new RollbackError(seen, current);
    this.#serverVersion = current;
  }

  /** Resolves when the server ends the watch, or after the list if there can be no watch. */
  async run(client: Client, resource: Resource<T>): Promise<"watched" | "polled"> {
    const name = `${resource.apiVersion}/${resource.plural}`;
    const { unstreamable, unwatchable } = this.#server;
    let wasOpen = false;
    const onOpen = (): void => {
      wasOpen = true;
      this.#sink.watching();
    };
    try {
      if (!this.#mustList) await this.checkVersion(client, resource);
      else {
        const mayWatch = !unwatchable.has(name) && !(await this.#isWatchCacheOutdated(client, resource, name));
        const mayStream = mayWatch && !unstreamable.has(name);
        const streamed = mayStream && (await this.#streamAndWatch(client, resource, onOpen).catch(ignoring(403)));
        if (streamed) return "watched";
        await this.#listInPages(client, resource, name);
        // Only now is it clear that streaming failed, and not the server or the user's permissions.
        if (mayStream && streamed === false) unstreamable.add(name);
        if (!mayWatch || unwatchable.has(name)) return "polled";
        this.#mustList = false;
      }
      const onEvent = (event: WatchEvent<T>): undefined => this.#applyEvent(client, event);
      await watch(client, resource, this.#query, { resourceVersion: this.version, isResumable: true, onOpen, onEvent });
      return "watched";
    } catch (error) {
      if (needsRelist(error, wasOpen)) this.forget();
      // The API server may be restarting.
      if (error instanceof NetworkError && !error.sent && this.#server.outdated.delete(name))
        this.#server.compared.delete(name);
      if (!hasCode(error, 405) || unwatchable.has(name)) throw error;
      unwatchable.add(name);
      return this.run(client, resource);
    }
  }

  /** A watch cache from before a restore stays wrong even after etcd passes its version, until the API server restarts. */
  async #isWatchCacheOutdated(client: Client, resource: Resource<T>, name: string): Promise<boolean> {
    const { compared, outdated } = this.#server;
    if (compared.has(name) && !outdated.has(name)) return false;
    const cached = await currentResourceVersion("watch cache", client, resource, this.#query);
    const stored = await currentResourceVersion("storage", client, resource, this.#query);
    client.signal?.throwIfAborted();
    if (isLater(outdated.get(name), cached)) outdated.delete(name);
    if (cached !== undefined && isLater(cached, stored)) outdated.set(name, cached);
    if (cached !== undefined) compared.add(name);
    return outdated.has(name);
  }

  /** Resolves to false if the server would not stream the list. */
  async #streamAndWatch(client: Client, resource: Resource<T>, onOpen: () => void): Promise<boolean> {
    let initialObjects: Map<string, T> | undefined = new Map();
    // A server that ignores the request for initial events never sends the closing bookmark.
    const stall = new Deadline(client.signal, streamingStallMs, () => new Error("the streaming list stalled"));
    try {
      await watch(client.with({ signal: stall.signal }), resource, this.#query, {
        resourceVersion: undefined,
        isResumable: true,
        onOpen: () => undefined,
        onEvent: (event) => {
          if (initialObjects === undefined) return this.#applyEvent(client, event);
          const { type, object } = event;
          if (type !== "BOOKMARK") {
            const kept = type === "DELETED" ? undefined : this.#sink.admit(object, false);
            if (kept === undefined) initialObjects.delete(keyOf(object.metadata));
            else initialObjects.set(keyOf(kept.metadata), kept);
            if (type === "ADDED") stall.restart();
          } else if (object.metadata.annotations?.["k8s.io/initial-events-end"] === "true") {
            const objects = initialObjects;
            initialObjects = undefined;
            stall.cancelTimeout();
            return this.#replace(client, objects, object.metadata.resourceVersion).then(() => {
              client.signal?.throwIfAborted();
              this.#mustList = false;
              onOpen();
            });
          }
          return undefined;
        },
      });
    } catch (error) {
      if (initialObjects === undefined || !(stall.signal.aborted || isRefusalToStream(error))) throw error;
    } finally {
      stall.end();
    }
    return initialObjects === undefined;
  }

  async #listInPages(client: Client, resource: Resource<T>, name: string): Promise<void> {
    const byContent = this.#server.unwatchable.has(name);
    const query = byContent ? { ...this.#query, metadataOnly: false } : this.#query;
    const { managedFields = false } = query;
    const objects = new Map<string, T>();
    let [version, hasVersions] = ["", true];
    const keep = (object: T): T | undefined => {
      hasVersions &&= Boolean(object.metadata.resourceVersion);
      return this.#sink.admit(object, byContent);
    };
    try {
      for await (const { items, first, resourceVersion } of client.pages(resource, query, { keep, managedFields })) {
        if (first) objects.clear();
        for (const item of items) objects.set(keyOf(item.metadata), item);
        version = resourceVersion;
      }
    } catch (error) {
      this.#sink.listed(false);
      throw error;
    }
    if (!byContent && !(hasVersions && version)) {
      this.#server.unwatchable.add(name);
      return this.#listInPages(client, resource, name);
    }
    await this.#replace(client, objects, version);
    this.#sink.listed(true);
    client.signal?.throwIfAborted();
  }

  #replace(client: Client, objects: Map<string, T>, version: string): Promise<void> {
    client.signal?.throwIfAborted();
    this.version = version;
    return this.#sink.replace(objects);
  }

  #applyEvent(client: Client, { type, object }: WatchEvent<T>): undefined {
    client.signal?.throwIfAborted();
    // If this throws, the version stays, so that the event comes again.
    const kept = type === "ADDED" || type === "MODIFIED" ? this.#sink.admit(object, false) : undefined;
    this.version = object.metadata.resourceVersion;
    if (type !== "BOOKMARK") this.#sink.change(object, kept);
    this.#sink.advanced();
  }
}

/** Whether the watch cannot be resumed after `error`. */
function needsRelist(error: unknown, wasOpen: boolean): boolean {
  if (isVersionUnusable(error)) return true;
  // The server ended the watch with an ERROR event. A connection that merely broke can be resumed.
  if (wasOpen) return error instanceof ApiError;
  // etcd may be restored during an outage. After a refusal, only a list shows what can still be read.
  return isOutage(error) || hasCode(error, 403, 404, 405);
}

/** Whether the error may be specific to streaming, so that a list in pages could still succeed. */
function isRefusalToStream(error: unknown): boolean {
  return error instanceof ApiError ? ![401, 403, 404, 405, 429].includes(error.code) : error instanceof NoEventError;
}

/** The version is too old to resume from, or newer than the server's. */
export function isVersionUnusable(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  const tooLarge = hasCause(error, "ResourceVersionTooLarge");
  return error.code === 410 || tooLarge || /too large resource version/i.test(error.message);
}
