/** Runs the real controllers with a write queue and a clock that the caller drives. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { createLog } from "../../../runtime/log.ts";
import { splitTargetKey } from "../../../runtime/target-writes/queue.ts";
import { Host } from "../controller/batch-host/host.ts";
import type { HostDependencies, OperatorDefinition } from "../controller/batch-host/options.ts";
import type { Clock } from "../observe/clock.ts";
import { Views } from "../views/store.ts";

export type SimulatedOperator = Omit<OperatorDefinition, "onChange" | "recordEvent">;

export interface SimulationOptions
  extends Pick<HostDependencies, "clusterFor" | "scope" | "compile" | "keepsWholeObjects" | "memoryBytes"> {
  readonly startMs: number;
}

/** A retry resolves a conflict. Nothing else changes by itself in a simulation, so stop after a few. */
const maxRetries = 5;
const nothing = (): void => undefined;

export class Simulation {
  host: Host;
  protected views = new Views();
  readonly #operators: Map<string, SimulatedOperator>;
  readonly #options: SimulationOptions;
  readonly #queue = new Set<string>();
  readonly #timers = new Set<{ readonly atMs: number; readonly call: () => void }>();
  #nowMs: number;
  #seed = 1;

  constructor(operators: readonly SimulatedOperator[], options: SimulationOptions) {
    this.#operators = new Map(operators.map((one) => [one.name, one]));
    this.#options = options;
    this.#nowMs = options.startMs;
    this.host = this.#newHost();
  }

  get isIdle(): boolean {
    return (
      this.#queue.size === 0 &&
      this.host.batches.isIdle &&
      !this.host.controllers.some(({ isCompiling }) => isCompiling)
    );
  }

  get operatorNames(): string[] {
    return [...this.#operators.keys()];
  }

  /** Adds or edits an Operator. */
  set(operator: SimulatedOperator): void {
    this.#operators.set(operator.name, operator);
    this.host.set(definitionOf(operator));
  }

  remove(name: string): void {
    this.#operators.delete(name);
    this.host.remove(name);
  }

  /** Views, and all else in memory, are lost. `meanwhile` changes objects while nothing runs. */
  async restart(meanwhile?: () => Promise<void>): Promise<void> {
    this.close();
    await meanwhile?.();
    this.views = new Views();
    this.host = this.#newHost();
  }

  async advance(durationMs: number): Promise<void> {
    const untilMs = this.#nowMs + durationMs;
    for (let fired = 0; ; fired += 1) {
      await this.settle();
      const [timer] = [...this.#timers].sort((left, right) => left.atMs - right.atMs);
      if (timer === undefined || timer.atMs > untilMs) break;
      if (fired >= 10_000) throw new Error("over 10,000 timers fall due in that time; advance by less");
      this.#timers.delete(timer);
      this.#nowMs = timer.atMs;
      timer.call();
    }
    this.#nowMs = untilMs;
  }

  /** Resolves when all work is done, except for timers. */
  async settle(): Promise<void> {
    const retries = new Map<string, number>();
    do {
      await nextTurn();
      await this.host.batches.idle();
      for (const key of [...this.#queue]) {
        this.#queue.delete(key);
        const next = await this.host.work(...splitTargetKey(key));
        if (next.do === "runAgain") this.#after(next.afterMs, () => this.#queue.add(key));
        retries.set(key, next.do === "retry" ? (retries.get(key) ?? 0) + 1 : 0);
        if (next.do === "retry" && (retries.get(key) ?? 0) <= maxRetries) this.#queue.add(key);
      }
    } while (!this.isIdle);
  }

  close(): void {
    this.host.close();
    this.#queue.clear();
    this.#timers.clear();
  }

  #after(delayMs: number, call: () => void): () => void {
    const timer = { atMs: this.#nowMs + delayMs, call };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  #newHost(): Host {
    const random = (): number => {
      this.#seed = (this.#seed * 48271) % 2147483647;
      return this.#seed / 2147483647;
    };
    const clock: Clock = {
      random,
      nowMs: () => this.#nowMs,
      elapsedMs: () => this.#nowMs,
      after: (...args) => this.#after(...args),
    };
    const host = new Host({
      keepsWholeObjects: true,
      ...this.#options,
      clock,
      views: this.views,
      log: createLog("error"),
      controllerMetrics: () => ({
        observeBatch: nothing,
        addRows: nothing,
        wrote: nothing,
        skipped: nothing,
        failed: nothing,
        remove: nothing,
      }),
      enqueue: (key) => this.#queue.add(key),
    });
    for (const operator of this.#operators.values()) host.set(definitionOf(operator));
    return host;
  }
}

function definitionOf(operator: SimulatedOperator): OperatorDefinition {
  // Retract at once: no time passes between steps, so a delayed retraction would never be seen.
  const atOnce = <T>(target: T): T => target && { ...target, retractDelay: "0" };
  const controllers = operator.controllers.map((one) => ({
    ...one,
    target: atOnce(one.target),
    targets: one.targets?.map(atOnce),
  }));
  return { ...operator, controllers, onChange: nothing, recordEvent: nothing };
}
