import type { Informers, Subscription } from "../../../kube/cache/informers.ts";
import { identityOnly } from "../../../kube/cache/trim.ts";
import type { Client } from "../../../kube/client/client.ts";
import type { KubeObject, Resource } from "../../../kube/objects/object.ts";
import type { Entry } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import { failureOf } from "../api/request-failures.ts";
import { candidateQuery, isCandidate, namedTarget, type TargetRef, targetRefOf } from "../api/target.ts";

export interface TargetWatchListener {
  /** An object that may be, or may have been, a target is now at this version. With `undefined`, it has left the watch. */
  onChange(ref: TargetRef, version: string | undefined, initial: boolean): void;
  /** The watch has synced, failed or recovered. */
  onState(watch: TargetWatch): void;
}

/** Watches the metadata of the objects that one entry may select. Whether one is a target is decided on a fresh read. */
export class TargetWatch {
  readonly entry: Entry;
  readonly #user: string;
  readonly #client: Client;
  readonly #listener: TargetWatchListener;
  readonly #subscription: Subscription<KubeObject>;
  #resource: Resource | undefined;
  #hasListed = false;
  #released = false;

  constructor(entry: Entry, user: string, client: Client, informers: Informers, listener: TargetWatchListener) {
    this.entry = entry;
    this.#user = user;
    this.#client = client;
    this.#listener = listener;
    const { apiVersion, kind, name, annotationSelector = {} } = entry.targets;
    const { matchLabels = {}, matchExpressions = [] } = annotationSelector;
    const annotationKeys =
      name === undefined ? [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)] : [];
    this.#subscription = informers.subscribe(
      {
        apiVersion,
        kind,
        as: user,
        metadataOnly: true,
        trim: identityOnly(annotationKeys),
        ...candidateQuery(entry.targets),
      },
      {
        onChange: (change) => {
          const { type, object } = change;
          if (!this.#isCandidate(object) && !(type === "modified" && this.#isCandidate(change.previous))) return;
          const version = type === "deleted" ? undefined : object.metadata.resourceVersion;
          listener.onChange(targetRefOf(object), version, type === "added" && change.initial);
        },
        onState: () => void this.#onState(),
      },
    );
    void this.#onState();
  }

  /** The first list has been handled, or `failure` says why not. */
  get hasListed(): boolean {
    return this.#hasListed;
  }

  /** The object that the entry names, if it names exactly one. That needs no permission to list or watch. */
  get named(): TargetRef | undefined {
    return this.#resource && namedTarget(this.entry.targets, this.#resource.namespaced);
  }

  /** The account may neither watch nor list, so no change will be reported. */
  get isDenied(): boolean {
    const { problem, polling } = this.#subscription.informer;
    return problem?.reason === "Forbidden" && !polling;
  }

  get failure(): Failure | undefined {
    const { problem, synced } = this.#subscription.informer;
    if (problem?.reason === "KindNotFound") return new Failure("KindNotFound", problem.message);
    if (problem === undefined || this.named !== undefined) return undefined;
    if (this.isDenied && this.#resource !== undefined) {
      const namespace = this.#resource.namespaced ? this.entry.targets.namespace : undefined;
      const failure = failureOf(problem.cause, { user: this.#user, verb: "list", resource: this.#resource, namespace });
      if (failure instanceof Failure) return failure;
    }
    return synced ? undefined : new Failure("ApiUnavailable", `cannot list the targets: ${problem.message}`);
  }

  includes(ref: TargetRef): boolean {
    const object = this.#subscription.informer.store.get(ref);
    return this.named !== undefined || (object !== undefined && this.#isCandidate(object));
  }

  candidates(): TargetRef[] {
    const { named } = this;
    if (named !== undefined) return [named];
    return this.#subscription.informer.store
      .list()
      .filter((object) => this.#isCandidate(object))
      .map(targetRefOf);
  }

  release(): void {
    this.#released = true;
    this.#subscription.release();
  }

  #isCandidate(object: KubeObject): boolean {
    return isCandidate(this.entry.targets, object);
  }

  async #onState(): Promise<void> {
    const { informer } = this.#subscription;
    if (!informer.synced && informer.problem === undefined) return;
    const { apiVersion, kind } = this.entry.targets;
    const resource = await this.#client.discovery.resolve({ apiVersion, kind }).catch(() => this.#resource);
    if (this.#released) return;
    this.#resource = informer.problem?.reason === "KindNotFound" ? undefined : resource;
    this.#hasListed = true;
    this.#listener.onState(this);
  }
}
