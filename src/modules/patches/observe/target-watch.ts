import type { Informers, Subscription } from "../../../kube/cache/informers.ts";
import { identityOnly } from "../../../kube/cache/trim.ts";
import type { Client } from "../../../kube/client/client.ts";
import type { KubeObject, Resource } from "../../../kube/objects/object.ts";
import type { Entry } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import { failureOf } from "../api/request-failures.ts";
import { candidateQuery, namedTarget, nominates, type TargetRef, targetRefOf } from "../api/target.ts";

export interface SelectionListener {
  /** An object that may be, or may have been, a target has come to this version; or, with `undefined`, has left. */
  onHeard(ref: TargetRef, version: string | undefined, initial: boolean): void;
  /** The selection has been made, has failed or has recovered. */
  onState(selection: Selection): void;
}

/** The objects that one entry may be about. It only nominates: whether one is a target is decided on a fresh read. */
export class Selection {
  readonly entry: Entry;
  readonly #user: string;
  readonly #client: Client;
  readonly #listener: SelectionListener;
  readonly #subscription: Subscription<KubeObject>;
  #resource: Resource | undefined;
  #isKnown = false;
  #released = false;

  constructor(entry: Entry, user: string, client: Client, informers: Informers, listener: SelectionListener) {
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
          if (!this.#nominates(object) && !(type === "modified" && this.#nominates(change.previous))) return;
          const version = type === "deleted" ? undefined : object.metadata.resourceVersion;
          listener.onHeard(targetRefOf(object), version, type === "added" && change.initial);
        },
        onState: () => void this.#review(),
      },
    );
    void this.#review();
  }

  /** Every object has been nominated, or `failure` says why not. */
  get isKnown(): boolean {
    return this.#isKnown;
  }

  /** The one object that it is about, if it names one. That needs no right to list or watch. */
  get named(): TargetRef | undefined {
    return this.#resource && namedTarget(this.entry.targets, this.#resource.namespaced);
  }

  /** No change will be heard of. */
  get isDeaf(): boolean {
    const { problem, polling } = this.#subscription.informer;
    return problem?.reason === "Forbidden" && !polling;
  }

  get failure(): Failure | undefined {
    const { problem, synced } = this.#subscription.informer;
    if (problem?.reason === "KindNotFound") return new Failure("KindNotFound", problem.message);
    if (problem === undefined || this.named !== undefined) return undefined;
    if (this.isDeaf && this.#resource !== undefined) {
      const namespace = this.#resource.namespaced ? this.entry.targets.namespace : undefined;
      const failure = failureOf(problem.cause, { user: this.#user, verb: "list", resource: this.#resource, namespace });
      if (failure instanceof Failure) return failure;
    }
    return synced ? undefined : new Failure("ApiUnavailable", `cannot list the targets: ${problem.message}`);
  }

  includes(ref: TargetRef): boolean {
    const object = this.#subscription.informer.store.get(ref);
    return this.named !== undefined || (object !== undefined && this.#nominates(object));
  }

  nominees(): TargetRef[] {
    const { named } = this;
    if (named !== undefined) return [named];
    return this.#subscription.informer.store
      .list()
      .filter((object) => this.#nominates(object))
      .map(targetRefOf);
  }

  release(): void {
    this.#released = true;
    this.#subscription.release();
  }

  #nominates(object: KubeObject): boolean {
    return nominates(this.entry.targets, object);
  }

  async #review(): Promise<void> {
    const { informer } = this.#subscription;
    if (!informer.synced && informer.problem === undefined) return;
    const { apiVersion, kind } = this.entry.targets;
    const resource = await this.#client.discovery.resolve({ apiVersion, kind }).catch(() => this.#resource);
    if (this.#released) return;
    this.#resource = informer.problem?.reason === "KindNotFound" ? undefined : resource;
    this.#isKnown = true;
    this.#listener.onState(this);
  }
}
