/** A cluster for previews. It reads and writes an overlay, so nothing that it writes is stored. */
import type { Listener, Source } from "../../../kube/cache/informer.ts";
import { Store } from "../../../kube/cache/store.ts";
import { hasCode, UnavailableError } from "../../../kube/errors.ts";
import { groupKind, KnownKinds } from "../../../kube/objects/known-kinds.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import type { Entry } from "../../../runtime/overlay/layer.ts";
import type { Overlay } from "../../../runtime/overlay/overlay.ts";
import type { RecordStore } from "../../../runtime/target-writes/revert-records.ts";
import type { LiveObject } from "../api/objects.ts";
import { type Cluster, liveCluster, type Watch } from "./cluster.ts";
import { MemoryCluster, notify } from "./memory-cluster.ts";

export class DryRunCluster {
  readonly #overlay: Overlay;
  readonly #namespace: string | undefined;
  readonly #records = new MemoryCluster(new KnownKinds([]), (object) => object);
  readonly #reads = new Set<Promise<unknown>>();

  /** `namespace` is that of the revert records, if it is known. */
  constructor(overlay: Overlay, namespace?: string) {
    this.#overlay = overlay;
    this.#namespace = namespace;
  }

  /** Waits for the reads in flight. Resolves to whether there were any. */
  async finishReads(): Promise<boolean> {
    return (await Promise.allSettled(this.#reads)).length > 0;
  }

  as(user: string | undefined): Cluster {
    const overlay = this.#overlay;
    const informers = { subscribe: this.#watch.bind(this) };
    const schemas = { of: overlay.schemaOf.bind(overlay) };
    const live = liveCluster({ client: overlay.client, informers, schemas, namespace: this.#namespace }, user);
    return {
      ...live,
      user: user ?? "you",
      search: (...args) => this.#track(live.search(...args)),
      list: (...args) => this.#track(live.list(...args)),
      missingRules: (...args) => this.#track(live.missingRules(...args)),
      records: (...args) => inMemoryOver(live.records(...args), this.#records.records(...args)),
    };
  }

  #watch(source: Source, listener: Listener<KubeObject>): Watch {
    const informer = {
      synced: false,
      isNotifying: false,
      problem: undefined as UnavailableError | undefined,
      store: new Store<KubeObject>(),
      hasReached: (): boolean => true,
    };
    const watcher = { source, listener, store: informer.store };
    const onEntry = ({ resource, ref, object }: Entry): void => {
      if (groupKind(resource) !== groupKind(source)) return;
      const known = informer.store.get(ref);
      if (object !== undefined) notify(watcher, { ...object, apiVersion: source.apiVersion } as LiveObject, false);
      else for (const change of known ? informer.store.remove(known) : []) listener.onChange?.(change);
    };
    let isReleased = false;
    const { client, layer, listeners } = this.#overlay;
    // A watch of metadata only waits for an object to appear, and in a preview that takes a write to the overlay.
    const listing = source.metadataOnly
      ? Promise.resolve([])
      : client.with({ as: source.as }).list(source, source, source);
    const listed = listing.then(
      (objects) => {
        if (isReleased) return;
        for (const object of objects) notify(watcher, object as LiveObject, true);
        // Writes that were made while the list was on its way are not in it.
        for (const entry of layer.entriesOf(source)) onEntry(entry);
        listeners.add(onEntry);
        informer.synced = true;
      },
      (cause: unknown) => {
        informer.problem = new UnavailableError(hasCode(cause, 403) ? "Forbidden" : "ApiUnavailable", "", { cause });
      },
    );
    void this.#track(listed.then(() => isReleased || listener.onState?.()));
    return {
      informer,
      release: () => {
        isReleased = true;
        listeners.delete(onEntry);
      },
    };
  }

  #track<T>(read: Promise<T>): Promise<T> {
    const tracked = read.finally(() => this.#reads.delete(tracked));
    this.#reads.add(tracked);
    return tracked;
  }
}

function inMemoryOver(live: RecordStore, memory: RecordStore): RecordStore {
  return { ...memory, load: async (...args) => (await memory.load(...args)) ?? live.load(...args) };
}
