import type { Source } from "../../../kube/cache/informer.ts";
import { identityOnly } from "../../../kube/cache/trim.ts";
import type { FoundResource } from "../../../kube/client/discovery.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import {
  allObjects,
  DynamicWatches,
  isDenied,
  WatchSubscriber,
  type WatchSubscription,
} from "../../../runtime/target-writes/watches.ts";
import type { NotReadyReason } from "../api/not-ready.ts";
import type { Cluster, Watch } from "../cluster/cluster.ts";
import { watchNotReady } from "./watch-problem.ts";

export interface TargetWatchOptions {
  readonly cluster: Cluster;
  readonly resource: FoundResource;
  readonly ownerKey: string;
  /** Where to watch from the start. */
  readonly namespaces: readonly (string | undefined)[];
  /** Where to look for earlier targets, if the account may not watch the whole cluster. */
  readonly likelyNamespaces: readonly string[];
  /** Set for a removed controller. A failed watch must stop it, or it would take unseen objects for retracted. */
  readonly removed?: { readonly namespaces?: readonly string[] };
  /** Keep `metadata.managedFields` of the owned objects. */
  readonly managedFields?: boolean;
  readonly onOwned: (key: string, initial: boolean) => void;
  readonly onAppeared: (key: string) => void;
  readonly onState: () => void;
}

/** Watches the objects that carry a controller's label, and others that it is waiting for. */
export class TargetWatch {
  readonly #options: TargetWatchOptions;
  readonly #owned: WatchSubscriber<Watch>;
  readonly #awaited: WatchSubscriber<Watch>;
  /** By namespace. */
  readonly #sources = new Map<string | undefined, Source>();

  constructor(options: TargetWatchOptions) {
    const { cluster, onOwned, onAppeared, onState } = options;
    const watches = new DynamicWatches((source, listener) => cluster.watch(source, listener));
    this.#options = options;
    this.#owned = new WatchSubscriber(watches, {
      onChange: (change) => onOwned(keyOf(change.object.metadata), change.type === "added" && change.initial),
      onState: () => {
        this.#narrowIfForbidden();
        onState();
      },
    });
    this.#awaited = new WatchSubscriber(watches, {
      onChange: ({ object }) => onAppeared(keyOf(object.metadata)),
      onState: onAppeared,
    });
    for (const namespace of options.namespaces) this.#owned.subscribe([this.#ownedIn(namespace)], allObjects);
    this.#narrowIfForbidden();
  }

  /** When namespaces are watched one by one, a failed watch affects only the objects in its namespace. */
  get notReady(): NotReadyReason | undefined {
    const { namespaces, likelyNamespaces, removed } = this.#options;
    if (!this.#isNarrowed || (removed && !removed.namespaces))
      return namespaces.map((namespace) => this.#notReadyIn(namespace)).find(Boolean);
    return likelyNamespaces
      .map((namespace) => this.#notReadyIn(namespace))
      .find((notReady) => notReady && (removed || notReady.is === "syncing"));
  }

  /** The namespaces that are watched one by one, if a cluster-wide watch is forbidden. */
  get namespaces(): string[] | undefined {
    if (!this.#isNarrowed) return undefined;
    return this.#owned.subscriptions.flatMap(({ source: { namespace }, watch }) =>
      namespace !== undefined && watch.informer.synced ? [namespace] : [],
    );
  }

  get isKindGone(): boolean {
    return this.#owned.subscriptions.some(({ watch }) => watch.informer.problem?.reason === "KindNotFound");
  }

  /** The watch that covers an object, or why there is none just now. */
  of({ namespace }: ObjectRef, hidesNamespace: boolean): Watch | NotReadyReason {
    const { cluster, resource } = this.#options;
    const { source, watch } = this.#cover(namespace);
    return (
      watchNotReady(watch.informer, cluster.user, resource, hidesNamespace ? undefined : source.namespace) ?? watch
    );
  }

  /**
   * Turns on or off calls of `onAppeared` for changes to this object. It is also called once when the watch has synced,
   * since the object may have changed after the caller read it.
   */
  await(ref: ObjectRef, isAwaited: boolean): void {
    const { resource, onAppeared } = this.#options;
    const { apiVersion, kind } = resource;
    if (!isAwaited && this.#awaited.isEmpty) return;
    const source = { apiVersion, kind, namespace: ref.namespace, metadataOnly: true, trim: identityOnly() };
    const key = keyOf(ref);
    if (!isAwaited) this.#awaited.unsubscribe(source, key);
    else if (!this.#awaited.find(source, key) && this.#awaited.subscribe([source], key).watch.informer.synced)
      onAppeared(key);
  }

  close(): void {
    this.#owned.close();
    this.#awaited.close();
  }

  get #isNarrowed(): boolean {
    return this.#options.resource.namespaced && isDenied(this.#owned.find(this.#ownedIn(undefined), allObjects));
  }

  #narrowIfForbidden(): void {
    if (this.#isNarrowed) for (const namespace of this.#options.likelyNamespaces) this.#cover(namespace);
  }

  #cover(namespace: string | undefined): WatchSubscription<Watch> {
    const widest = this.#options.namespaces.includes(undefined) ? undefined : namespace;
    return this.#owned.subscribe([this.#ownedIn(widest), this.#ownedIn(namespace)], allObjects);
  }

  #notReadyIn(namespace: string | undefined): NotReadyReason | undefined {
    const { cluster, resource } = this.#options;
    const watch = this.#owned.find(this.#ownedIn(namespace), allObjects);
    return watch && watchNotReady(watch.informer, cluster.user, resource, namespace);
  }

  #ownedIn(namespace: string | undefined): Source {
    const known = this.#sources.get(namespace);
    if (known !== undefined) return known;
    const { resource, ownerKey, managedFields } = this.#options;
    const labelSelector = { matchExpressions: [{ key: ownerKey, operator: "Exists" }] };
    const source = { apiVersion: resource.apiVersion, kind: resource.kind, namespace, labelSelector, managedFields };
    this.#sources.set(namespace, source);
    return source;
  }
}
