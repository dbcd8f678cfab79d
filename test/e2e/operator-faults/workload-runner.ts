import { pause } from "../../../src/kube/async/timing.ts";
import type { Workload } from "./workloads.ts";

/** Keeps every workload stepping until `signal` aborts. */
export class WorkloadRunner {
  readonly ended: Promise<PromiseSettledResult<void>[]>;
  readonly #workloads: readonly Workload[];
  readonly #paused = new Set<Workload>();
  readonly #steps = new Map<Workload, Promise<unknown>>();

  constructor(workloads: readonly Workload[], signal: AbortSignal) {
    this.#workloads = workloads;
    this.ended = Promise.allSettled(
      workloads.map(async (workload) => {
        while (!signal.aborted) {
          if (!this.#paused.has(workload)) this.#steps.set(workload, workload.step());
          await Promise.all([this.#steps.get(workload), pause(workload.everyMs, signal)]);
        }
      }),
    );
  }

  /** Stops the chosen workloads until `resume`, and resolves once Keelson has caught up with them. */
  async settle(isChosen: (workload: Workload) => boolean = () => true): Promise<void> {
    const chosen = this.#workloads.filter(isChosen);
    for (const workload of chosen) this.#paused.add(workload);
    for (const workload of chosen) {
      await this.#steps.get(workload);
      await workload.settle?.();
    }
  }

  resume(): void {
    this.#paused.clear();
  }
}
