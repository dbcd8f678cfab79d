import type { Source } from "../../../../kube/cache/informer.ts";
import { sourceKey } from "../../../../kube/cache/informers.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Clock } from "../clock.ts";
import type { SharedBudget } from "./memory-budget.ts";
import { SourceCache } from "./source-cache.ts";

/** One cache for each account and source. A cache closes when its last reader leaves. */
export class SourceCaches {
  readonly #budget: SharedBudget;
  readonly #clock: Clock;
  readonly #open = new Map<string, SourceCache>();

  constructor(budget: SharedBudget, clock: Clock) {
    this.#budget = budget;
    this.#clock = clock;
  }

  of(cluster: Cluster, source: Source): SourceCache {
    const key = sourceKey({ ...source, as: cluster.user });
    const onClosed = (): void => void this.#open.delete(key);
    const cache =
      this.#open.get(key) ?? new SourceCache({ cluster, source, budget: this.#budget, clock: this.#clock, onClosed });
    this.#open.set(key, cache);
    return cache;
  }
}
