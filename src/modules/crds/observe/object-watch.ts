/**
 * Follows a CRD's objects across an update of it. The API server ends every watch about a second after it has begun to
 * serve another spec, once the requests under the earlier one have finished. So the end of these watches says both that
 * the update is served and that every write under the earlier schema has been seen.
 */

import { Deadline, orAbort, pause } from "../../../kube/async/timing.ts";
import type { Client } from "../../../kube/client/client.ts";
import { collectionRequest } from "../../../kube/client/paths.ts";
import { isLater } from "../../../kube/client/resource-versions.ts";
import { anyVersion, type WatchEvent, watch } from "../../../kube/client/watch.ts";
import { hasCode } from "../../../kube/errors.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import { type Crd, resourceOf, servedVersionsOf } from "../api/crd.ts";
import { describeRequestError } from "../api/errors.ts";

/** A proxy may hold back the headers of a watch that has no events, so they are awaited only for this long. */
const openingMs = 2000;
/** How long an update is given to be served when no watch is known to have been open before it. */
const fallbackWaitMs = 5000;

interface VersionWatch {
  readonly version: string;
  readonly ended: Promise<void>;
  state: "opening" | "open" | "ended";
}

export class ObjectWatch {
  /** By version, why its objects can be listed and yet are not being watched. */
  readonly failures = new Map<string, string>();
  readonly #client: Client;
  readonly #crd: Crd;
  readonly #keepsObjects: boolean;
  readonly #closing = new AbortController();
  readonly #watches: VersionWatch[] = [];
  /** By version and key, the states of each object that has been written, the earliest first. */
  readonly #states = new Map<string, Map<string, KubeObject[]>>();
  /** The watches that were open when the update was sent. Absent until then. */
  #openBefore: readonly VersionWatch[] | undefined;

  private constructor(client: Client, crd: Crd, keepsObjects: boolean) {
    this.#client = client.with({ signal: this.#closing.signal });
    this.#crd = crd;
    this.#keepsObjects = keepsObjects;
  }

  /** Without `keepsObjects` it only tells when an update is served. The caller must `close` it. */
  static async open(client: Client, crd: Crd, { keepsObjects }: { keepsObjects: boolean }): Promise<ObjectWatch> {
    const opened = new ObjectWatch(client, crd, keepsObjects);
    const versions = servedVersionsOf(crd).slice(0, keepsObjects ? undefined : 1);
    await Promise.all(versions.map(({ name }) => opened.#start(name)));
    return opened;
  }

  /**
   * The states of each object that was written since the watch opened. Before the update, only the last state is kept.
   */
  statesIn(version: string): KubeObject[][] {
    return [...(this.#states.get(version)?.values() ?? [])];
  }

  /** Call this just before the update is sent. Every later state is kept, because a write may then erase a value. */
  expectUpdate(): void {
    this.#openBefore = this.#watches.filter(({ state }) => state === "open");
  }

  /** Waits until the API server serves an update that has changed the spec. */
  async served(timeoutMs: number): Promise<void> {
    const late = `${this.#crd.metadata.name} was written, but is not served after ${timeoutMs / 1000} s`;
    const deadline = new Deadline(undefined, timeoutMs, () => new Error(late));
    const endOf = (all: readonly VersionWatch[]): Promise<unknown> => Promise.all(all.map(({ ended }) => ended));
    const fallbackWait = pause(fallbackWaitMs, this.#closing.signal);
    await orAbort(endOf(this.#openBefore ?? []), deadline.signal).finally(() => deadline.end());
    // A watch that opened after the update belongs to the new spec, and will not end.
    await Promise.race([endOf(this.#watches), fallbackWait]);
    for (const { version, state } of this.#watches)
      if (state !== "ended") this.failures.set(version, "the server did not open the watch in time");
    const isSeenServed = this.#watches.some(({ version }) => !this.failures.has(version));
    if (!isSeenServed) await fallbackWait;
  }

  close(): void {
    this.#closing.abort(new Error("the watch is closed"));
  }

  /** Skips a version that cannot be listed, since the check of its objects reports that failure. */
  async #start(version: string): Promise<void> {
    const resourceVersion = await currentRevision(this.#client, this.#crd, version).catch(() => undefined);
    if (resourceVersion === undefined) return;
    const opening = new AbortController();
    const onState = (state: VersionWatch["state"]): void => {
      versionWatch.state = state;
      opening.abort();
    };
    const ended = this.#follow(version, resourceVersion, onState)
      .catch((error: unknown) => {
        if (!this.#closing.signal.aborted) this.failures.set(version, describeRequestError(error));
      })
      .finally(() => onState("ended"));
    const versionWatch: VersionWatch = { version, ended, state: "opening" };
    this.#watches.push(versionWatch);
    await pause(openingMs, opening.signal);
  }

  async #follow(version: string, start: string, onState: (state: VersionWatch["state"]) => void): Promise<void> {
    const states = new Map<string, KubeObject[]>();
    this.#states.set(version, states);
    let resourceVersion = start;
    const onEvent = ({ type, object }: WatchEvent<KubeObject>): undefined => {
      if (resourceVersion !== anyVersion) resourceVersion = object.metadata.resourceVersion;
      if (!this.#keepsObjects || type === "BOOKMARK" || !isLater(object.metadata.resourceVersion, start)) return;
      const key = keyOf(object.metadata);
      if (type === "DELETED") states.delete(key);
      else states.set(key, [...((this.#openBefore && states.get(key)) || []), object]);
    };
    const query = { metadataOnly: !this.#keepsObjects };
    const onOpen = (): void => onState("open");
    // After a change of the CRD, the server's cache of its objects can begin later than the list that gave `start`.
    const onError = (error: unknown): void => {
      if (!hasCode(error, 410) || resourceVersion === anyVersion || this.#openBefore !== undefined) throw error;
      resourceVersion = anyVersion;
    };
    const resource = resourceOf(this.#crd, version);
    do {
      await watch(this.#client, resource, query, { resourceVersion, onOpen, onEvent }).catch(onError);
      onState("opening");
    } while (this.#openBefore === undefined);
  }
}

/** The resource version of the cluster's store, from a list of one object. */
async function currentRevision(client: Client, crd: Crd, version: string): Promise<string> {
  const request = collectionRequest("list", resourceOf(crd, version), { metadataOnly: true });
  const list = await client.request({ ...request, query: { limit: 1 } });
  return (list as { metadata: { resourceVersion: string } }).metadata.resourceVersion;
}
