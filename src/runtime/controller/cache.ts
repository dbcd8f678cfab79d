import type { Informer, Listener, Source } from "../../kube/cache/informer.ts";
import type { Informers, Subscription } from "../../kube/cache/informers.ts";
import type { Index } from "../../kube/cache/store.ts";
import type { UnavailableError } from "../../kube/errors.ts";
import type { KubeObject, ObjectRef, Resource } from "../../kube/objects/object.ts";

/** The namespaces that an operator serves. */
export type Scope = "all" | readonly string[];

/** Objects that a module always caches, in every namespace of its scope. The value itself is the cache's key. */
export interface Watched<T extends KubeObject = KubeObject>
  extends Resource<T>,
    Pick<Source, "name" | "labelSelector" | "fieldSelector" | "metadataOnly" | "managedFields" | "trim"> {
  /** The module can work without the right to read these: it asks `cache.covers` first. */
  readonly optional?: boolean;
}

/** What reconcilers and webhooks read. Never a request to the server. */
export interface Cache {
  get<T extends KubeObject>(watched: Watched<T>, ref: ObjectRef): T | undefined;
  list<T extends KubeObject>(watched: Watched<T>): T[];
  byIndex<T extends KubeObject>(watched: Watched<T>, index: Index<T>, value: string): T[];
  /** False while the objects have not been listed, or may no longer be read. */
  covers(watched: Watched, namespace: string | undefined): boolean;
}

/** A module's permanent informers: one for each watched kind and namespace. */
export class ModuleCache implements Cache {
  readonly #informers: Informers;
  readonly #scope: Scope;
  readonly #byNamespace = new Map<Watched, Map<string | undefined, Informer<KubeObject>>>();
  readonly #subscriptions: Subscription<KubeObject>[] = [];

  constructor(informers: Informers, scope: Scope) {
    this.#informers = informers;
    this.#scope = scope;
  }

  subscribe(watched: Watched, listener?: Listener<KubeObject>): void {
    const namespaces = this.#scope === "all" || !watched.namespaced ? [undefined] : this.#scope;
    const informers = new Map<string | undefined, Informer<KubeObject>>();
    this.#byNamespace.set(watched, informers);
    for (const namespace of namespaces) {
      const subscription = this.#informers.subscribe({ ...watched, namespace }, listener);
      this.#subscriptions.push(subscription);
      informers.set(namespace, subscription.informer);
    }
  }

  get<T extends KubeObject>(watched: Watched<T>, ref: ObjectRef): T | undefined {
    return this.#informerFor(watched, ref.namespace)?.store.get(ref);
  }

  list<T extends KubeObject>(watched: Watched<T>): T[] {
    return [...this.#of(watched).values()].flatMap(({ store }) => store.list());
  }

  byIndex<T extends KubeObject>(watched: Watched<T>, index: Index<T>, value: string): T[] {
    return [...this.#of(watched).values()].flatMap(({ store }) => store.byIndex(index, value));
  }

  covers(watched: Watched, namespace: string | undefined): boolean {
    const informer = this.#informerFor(watched, namespace);
    return informer?.synced === true && informer.problem?.reason !== "Forbidden";
  }

  informers(): Informer<KubeObject>[] {
    return [...new Set(this.#subscriptions.map(({ informer }) => informer))];
  }

  /** Resolves when every kind is listed, is optional and forbidden, or, if `orNotInstalled`, has no CRD yet. */
  async synced(signal: AbortSignal, orNotInstalled = false): Promise<void> {
    for (const [watched, informers] of this.#byNamespace) {
      for (const informer of informers.values()) {
        await informer.until(() => informer.synced || isSkippable(watched, informer.problem, orNotInstalled), signal);
      }
    }
  }

  /** The errors that keep `synced` waiting, other than a missing CRD or a list in progress. */
  syncErrors(): UnavailableError[] {
    return [...this.#byNamespace].flatMap(([watched, informers]) =>
      [...informers.values()].flatMap(({ synced, isRecovering, problem }) =>
        synced || isRecovering || problem === undefined || isSkippable(watched, problem, true) ? [] : [problem],
      ),
    );
  }

  #of<T extends KubeObject>(watched: Watched<T>): Map<string | undefined, Informer<T>> {
    const informers = this.#byNamespace.get(watched);
    if (informers === undefined) throw new Error(`${watched.kind} is read from the cache, but nothing watches it`);
    return informers as unknown as Map<string | undefined, Informer<T>>;
  }

  #informerFor<T extends KubeObject>(watched: Watched<T>, namespace: string | undefined): Informer<T> | undefined {
    const informers = this.#of(watched);
    return informers.get(namespace) ?? informers.get(undefined);
  }
}

function isSkippable(
  { optional = false }: Watched,
  problem: UnavailableError | undefined,
  orNotInstalled: boolean,
): boolean {
  return problem?.reason === "KindNotFound" ? orNotInstalled || optional : problem?.reason === "Forbidden" && optional;
}
