import { selectorText } from "../../formats/selector.ts";
import type { Backoff } from "../async/timing.ts";
import type { Client } from "../client/client.ts";
import { isLater } from "../client/resource-versions.ts";
import type { UnavailableError } from "../errors.ts";
import { CustomResourceDefinition } from "../objects/kinds.ts";
import { groupOf, type KubeObject } from "../objects/object.ts";
import { Informer, type InformerSurroundings, type Listener, type Source } from "./informer.ts";
import { type RollbackError, ServerTraits } from "./reflector.ts";
import { identityOnly } from "./trim.ts";

export interface Subscription<T extends KubeObject> {
  readonly informer: Informer<T>;
  /** The last release of an informer closes its watch and frees its store. */
  release(): void;
}

export interface InformersOptions extends Pick<InformerSurroundings, "onRestart" | "onListenerError"> {
  readonly backoff?: Backoff;
  /** The time between two lists of a kind that cannot be watched. Every other time, the server's version is checked too. */
  readonly pollMs?: number;
  readonly onRollback?: (error: RollbackError) => void;
  /** A source has become unreadable, or, with `undefined`, readable again. */
  readonly onProblem?: (source: Source, problem: UnavailableError | undefined) => void;
}

/** Equal for sources that can share an informer. */
export function sourceKey(source: Source): string {
  const { as, apiVersion, kind, namespace, name, labelSelector, fieldSelector, metadataOnly, managedFields } = source;
  const selector = selectorText(labelSelector ?? {});
  return JSON.stringify([
    as,
    apiVersion,
    kind,
    namespace || "",
    name,
    selector,
    fieldSelector,
    !!metadataOnly,
    !!managedFields,
    source.trim?.key,
  ]);
}

/** All informers of a process, shared and counted by source. */
export class Informers {
  readonly #surroundings: InformerSurroundings;
  readonly #onProblem: InformersOptions["onProblem"];
  readonly #running = new Map<string, Informer<KubeObject>>();

  #checking: NodeJS.Timeout | undefined;

  constructor(client: Client, options: InformersOptions) {
    const { backoff = { minMs: 800, maxMs: 30_000 }, pollMs = 15_000, onProblem, onRollback, ...hooks } = options;
    const traits = new ServerTraits();
    this.#surroundings = {
      ...hooks,
      client,
      backoff,
      pollMs,
      traits,
      onRollback: (error, source) => {
        onRollback?.(error);
        traits.rolledBack();
        // A cache whose version the server has reached again cannot notice by itself.
        const affected = sharesVersions(source) ? this.all() : [this.#running.get(sourceKey(source))];
        for (const informer of affected) informer?.rolledBack(error);
      },
    };
    this.#onProblem = onProblem;
  }

  subscribe<T extends KubeObject>(source: Source<T>, listener: Listener<T> = {}): Subscription<T> {
    const key = sourceKey(source);
    const informer = (this.#running.get(key) ?? this.#start(key, source)) as unknown as Informer<T>;
    // A listener of its own for each subscription, so that one object may subscribe twice.
    const own: Listener<T> = { onChange: (change) => listener.onChange?.(change), onState: () => listener.onState?.() };
    informer.add(own);
    let released = false;
    return {
      informer,
      release: () => {
        if (released) return;
        released = true;
        informer.remove(own);
        // The one listener left is the reporter that `#start` added.
        if (informer.listenerCount > 1) return;
        informer.stop();
        this.#running.delete(key);
      },
    };
  }

  /**
   * Makes informers notice a new, changed or removed CRD at once, not at their next retry. For modules whose kinds are
   * chosen by users; it needs the right to watch CRDs.
   */
  followCrds(): Subscription<KubeObject> {
    return this.subscribe(
      { ...CustomResourceDefinition, metadataOnly: true, trim: identityOnly() },
      {
        onChange: (change) => {
          if (change.type === "added" && change.initial) return;
          const group = change.object.metadata.name.replace(/^[^.]*\./, "");
          this.#surroundings.client.discovery.forget(group);
          for (const informer of this.#running.values()) if (groupOf(informer.source) === group) informer.retryNow();
        },
      },
    );
  }

  all(): Informer<KubeObject>[] {
    return [...this.#running.values()];
  }

  stop(): void {
    clearInterval(this.#checking);
    this.#checking = undefined;
    for (const informer of this.#running.values()) informer.stop();
    this.#running.clear();
  }

  #start(key: string, source: Source): Informer<KubeObject> {
    const informer = new Informer(source, this.#surroundings);
    let reported: UnavailableError["reason"] | undefined;
    informer.add({
      onState: () => {
        if (reported !== informer.problem?.reason) this.#onProblem?.(source, informer.problem);
        reported = informer.problem?.reason;
      },
    });
    this.#running.set(key, informer);
    informer.run().catch(this.#surroundings.onListenerError);
    this.#checking ??= setInterval(() => this.#checkVersion(), 2 * this.#surroundings.pollMs).unref();
    return informer;
  }

  /** Watches stay open through a restore if the API servers are not restarted. The informer that is furthest asks for all. */
  #checkVersion(): void {
    let furthest: Informer<KubeObject> | undefined;
    for (const informer of this.#running.values()) {
      if (!informer.isWatching || !sharesVersions(informer.source)) continue;
      if (furthest === undefined || isLater(informer.version, furthest.version)) furthest = informer;
    }
    void furthest?.checkVersion();
  }
}

/** Events may have an etcd of their own, and a kind that a user has named may come from an aggregated API. */
function sharesVersions({ as, kind }: Source): boolean {
  return as === undefined && kind !== "Event";
}
