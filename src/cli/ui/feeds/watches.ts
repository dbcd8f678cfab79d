import type { Source } from "../../../kube/cache/informer.ts";
import { Informers, type Subscription, sourceKey } from "../../../kube/cache/informers.ts";
import { identityOnly } from "../../../kube/cache/trim.ts";
import type { Client } from "../../../kube/client/client.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";

export interface WatchListener {
  onChange(): void;
  /** A watch has started or failed, so a change just before that may have been missed. */
  onGap(): void;
}

/** The watches that tell one page when to read again. They keep only the names and versions of objects. */
export class Watches {
  readonly #informers: Informers;
  readonly #listener: WatchListener;
  readonly #subscriptions = new Map<string, Subscription<KubeObject>>();

  constructor(client: Client, listener: WatchListener) {
    this.#informers = new Informers(client, { onListenerError: () => listener.onGap() });
    this.#listener = listener;
  }

  /** Whether every change would be reported. A kind that is not installed has no changes. */
  get areComplete(): boolean {
    const problems = [...this.#subscriptions.values()].map(({ informer }) => informer.problem);
    return problems.length > 0 && problems.every((one) => one === undefined || one.reason === "KindNotFound");
  }

  /** Starts the watches that are new, and ends those that are no longer wanted. */
  set(sources: readonly Source[]): void {
    const wanted = new Map(
      sources.map((source) => {
        const slim = { ...source, metadataOnly: true, trim: identityOnly() };
        return [sourceKey(slim), slim];
      }),
    );
    for (const [key, subscription] of this.#subscriptions) {
      if (wanted.has(key)) continue;
      subscription.release();
      this.#subscriptions.delete(key);
    }
    for (const [key, source] of wanted) {
      if (this.#subscriptions.has(key)) continue;
      const subscription = this.#informers.subscribe(source, {
        onChange: (change) => {
          if (change.type !== "added" || !change.initial) this.#listener.onChange();
        },
        onState: () => this.#listener.onGap(),
      });
      this.#subscriptions.set(key, subscription);
    }
  }

  stop(): void {
    this.#subscriptions.clear();
    this.#informers.stop();
  }
}
