import type { FoundResource } from "../../../kube/discovery.ts";
import type { Listener } from "../../../kube/informer.ts";
import { type KubeObject, keyOf, type ObjectRef } from "../../../kube/objects.ts";
import type { Cluster, Watch } from "../cluster.ts";
import { type Trouble, watchTrouble } from "../status/trouble.ts";

export interface TargetWatchOptions {
  readonly cluster: Cluster;
  readonly resource: FoundResource;
  readonly markKey: string;
  /** Where to watch from the start. */
  readonly namespaces: readonly (string | undefined)[];
  /** Where to look for earlier targets, if the account may not watch the whole cluster. */
  readonly likelyNamespaces: readonly string[];
  /** For a controller that only retracts. What it cannot see it cannot take for gone. */
  readonly formerly?: { readonly namespaces?: readonly string[] };
  readonly onOwned: (key: string, initial: boolean) => void;
  readonly onAppeared: (key: string) => void;
  readonly onState: () => void;
}

/** Watches the objects that carry a controller's label, and for those that a Patcher is waiting for. */
export class TargetWatch {
  readonly #options: TargetWatchOptions;
  readonly #owned = new Map<string | undefined, Watch>();
  readonly #awaited = new Map<string | undefined, { readonly watch: Watch; readonly keys: Set<string> }>();

  constructor(options: TargetWatchOptions) {
    this.#options = options;
    for (const namespace of options.namespaces) this.#watchOwned(namespace);
    this.#narrowIfForbidden();
  }

  /** With namespaces watched one by one, a trouble is only that of the objects in its namespace. */
  get trouble(): Trouble | undefined {
    const { namespaces, likelyNamespaces, formerly } = this.#options;
    if (!this.#isNarrowed || (formerly && !formerly.namespaces))
      return namespaces.map((namespace) => this.#troubleIn(namespace)).find(Boolean);
    return likelyNamespaces
      .map((namespace) => this.#troubleIn(namespace))
      .find((trouble) => trouble && (formerly || trouble.is === "syncing"));
  }

  /** Those that it watches one by one, if it has to. */
  get namespaces(): string[] | undefined {
    if (!this.#isNarrowed) return undefined;
    return [...this.#owned].flatMap(([namespace, { informer }]) =>
      namespace !== undefined && informer.synced ? [namespace] : [],
    );
  }

  get isUnserved(): boolean {
    return [...this.#owned.values()].some(({ informer }) => informer.problem?.reason === "KindNotFound");
  }

  /** The watch that covers an object, or why there is none just now. */
  of({ namespace }: ObjectRef, hidesNamespace: boolean): Watch | Trouble {
    const where = this.#isNarrowed || !this.#owned.has(undefined) ? namespace : undefined;
    const watch = this.#owned.get(where) ?? this.#watchOwned(where);
    return this.#troubleIn(where, hidesNamespace) ?? watch;
  }

  /** Says whether `onAppeared` is to be called when an object of this name is created. */
  await(ref: ObjectRef, isAwaited: boolean): void {
    const { cluster, resource, onAppeared } = this.#options;
    const { namespace } = ref;
    let entry = this.#awaited.get(namespace);
    if (!isAwaited) {
      if (!entry?.keys.delete(keyOf(ref)) || entry.keys.size > 0) return;
      entry.watch.release();
      this.#awaited.delete(namespace);
      return;
    }
    if (entry === undefined) {
      const source = {
        apiVersion: resource.apiVersion,
        kind: resource.kind,
        namespace,
        metadataOnly: true,
        identityAnd: [],
      };
      const onChange: Listener<KubeObject>["onChange"] = ({ type, object }) => {
        if (type === "added") onAppeared(keyOf(object.metadata));
      };
      entry = { watch: cluster.watch(source, { onChange }), keys: new Set() };
      this.#awaited.set(namespace, entry);
    }
    entry.keys.add(keyOf(ref));
  }

  close(): void {
    for (const watch of this.#owned.values()) watch.release();
    for (const { watch } of this.#awaited.values()) watch.release();
  }

  get #isNarrowed(): boolean {
    return this.#options.resource.namespaced && this.#owned.get(undefined)?.informer.problem?.reason === "Forbidden";
  }

  #narrowIfForbidden(): void {
    if (!this.#isNarrowed) return;
    for (const namespace of this.#options.likelyNamespaces)
      if (!this.#owned.has(namespace)) this.#watchOwned(namespace);
  }

  #troubleIn(namespace: string | undefined, hidesNamespace = false): Trouble | undefined {
    const { cluster, resource } = this.#options;
    const watch = this.#owned.get(namespace);
    return watch && watchTrouble(watch.informer, cluster.user, resource, hidesNamespace ? undefined : namespace);
  }

  #watchOwned(namespace: string | undefined): Watch {
    const { cluster, resource, markKey, onOwned, onState } = this.#options;
    const labelSelector = { matchExpressions: [{ key: markKey, operator: "Exists" }] };
    const watch = cluster.watch(
      { apiVersion: resource.apiVersion, kind: resource.kind, namespace, labelSelector },
      {
        onChange: (change) => onOwned(keyOf(change.object.metadata), change.type === "added" && change.initial),
        onState: () => {
          this.#narrowIfForbidden();
          onState();
        },
      },
    );
    this.#owned.set(namespace, watch);
    return watch;
  }
}
