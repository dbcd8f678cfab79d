import { selectorText } from "../../formats/selector.ts";
import type { Backoff } from "../async/timing.ts";
import type { Client } from "../client/client.ts";
import { isLater } from "../client/resource-versions.ts";
import type { UnavailableError } from "../errors.ts";
import { CustomResourceDefinition } from "../objects/kinds.ts";
import { groupOf, type KubeObject } from "../objects/object.ts";
import { Informer, type InformerDependencies, type Listener, type Source } from "./informer.ts";
import { type RollbackError, ServerKnowledge } from "./reflector.ts";
import { identityOnly } from "./trim.ts";

export interface Subscription<T extends KubeObject> {
  readonly informer: Informer<T>;
  /** The last release of an informer closes its watch and frees its store. */
  release(): void;
}

export interface InformersOptions extends Pick<InformerDependencies, "onRestart" | "onListenerError"> {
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
  readonly #dependencies: InformerDependencies;
  readonly #onProblem: InformersOptions["onProblem"];
  readonly #running = new Map<string, Informer<KubeObject>>();

  #versionCheckTimer: NodeJS.Timeout | undefined;

  constructor(client: Client, options: InformersOptions) {
    const { backoff = { minMs: 800, maxMs: 30_000 }, pollMs = 15_000, onProblem, onRollback, ...hooks } = options;
    const server = new ServerKnowledge();
    this.#dependencies = {
      ...hooks,
      client,
      backoff,
      pollMs,
      server,
      onRollback: (error, source) => {
        onRollback?.(error);
        server.rolledBack();
        // A cache cannot detect the restore once the server has reached its version again, so all of them relist.
        const affected = sharesVersions(source) ? this.all() : [this.#running.get(sourceKey(source))];
        for (const informer of affected) informer?.rolledBack(error);
      },
    };
    this.#onProblem = onProblem;
  }

  subscribe<T extends KubeObject>(source: Source<T>, listener: Listener<T> = {}): Subscription<T> {
    const key = sourceKey(source);
    const informer = (this.#running.get(key) ?? this.#start(key, source)) as unknown as Informer<T>;
    // A separate listener for each subscription, so that one object may subscribe twice.
    const wrapper: Listener<T> = {
      onChange: (change) => listener.onChange?.(change),
      onState: () => listener.onState?.(),
    };
    informer.add(wrapper);
    let released = false;
    return {
      informer,
      release: () => {
        if (released) return;
        released = true;
        informer.remove(wrapper);
        // The one listener left is the reporter that `#start` added.
        if (informer.listenerCount > 1) return;
        informer.stop();
        this.#running.delete(key);
      },
    };
  }

  /**
   * Makes informers notice a new, changed or removed CRD at once, not at their next retry. For modules whose kinds are
   * chosen by users; it needs permission to watch CRDs.
   */
  watchCrds(): Subscription<KubeObject> {
    return this.subscribe(
      { ...CustomResourceDefinition, metadataOnly: true, trim: identityOnly() },
      {
        onChange: (change) => {
          if (change.type === "added" && change.initial) return;
          const group = change.object.metadata.name.replace(/^[^.]*\./, "");
          this.#dependencies.client.discovery.forget(group);
          for (const informer of this.#running.values()) if (groupOf(informer.source) === group) informer.retryNow();
        },
      },
    );
  }

  all(): Informer<KubeObject>[] {
    return [...this.#running.values()];
  }

  stop(): void {
    clearInterval(this.#versionCheckTimer);
    this.#versionCheckTimer = undefined;
    for (const informer of this.#running.values()) informer.stop();
    this.#running.clear();
  }

  #start(key: string, source: Source): Informer<KubeObject> {
    const informer = new Informer(source, this.#dependencies);
    let reported: UnavailableError["reason"] | undefined;
    informer.add({
      onState: () => {
        if (reported !== informer.problem?.reason) this.#onProblem?.(source, informer.problem);
        reported = informer.problem?.reason;
      },
    });
    this.#running.set(key, informer);
    informer.run().catch(this.#dependencies.onListenerError);
    this.#versionCheckTimer ??= setInterval(() => this.#checkVersion(), 2 * this.#dependencies.pollMs).unref();
    return informer;
  }

  /** Watches stay open through a restore if the API servers are not restarted. The informer with the latest version checks for all. */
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
