import { setImmediate as nextTurn } from "node:timers/promises";
import { Pacer } from "../../../../kube/async/timing.ts";
import type { ControllerInstance } from "./controller-instance.ts";
import type { ControllerLifecycle } from "./controller-lifecycle.ts";

export interface BatchDependencies {
  /** The controllers that share views with this one. Empty if it has been closed. */
  groupOf(controller: ControllerLifecycle): readonly ControllerLifecycle[];
  isPaused(controller: ControllerLifecycle): boolean;
}

const maxRounds = 100;
const sliceMs = 10;

/**
 * Schedules batches. Controllers that share views run in one batch, writers first, until the views stop changing.
 * Native objects are then written once, with the final result. Unrelated controllers run in separate batches, so a slow
 * one delays no other.
 */
export class Batches {
  readonly #dependencies: BatchDependencies;
  readonly #woken = new Set<ControllerLifecycle>();
  readonly #busy = new Set<ControllerLifecycle>();
  readonly #running = new Set<Promise<void>>();
  #isDue = false;

  constructor(dependencies: BatchDependencies) {
    this.#dependencies = dependencies;
  }

  get isIdle(): boolean {
    return this.#running.size === 0;
  }

  /** The batch starts on a later turn of the event loop, so that events which arrive together share it. */
  wake(controller: ControllerLifecycle): void {
    this.#woken.add(controller);
    if (this.#isDue) return;
    this.#isDue = true;
    this.#track(nextTurn().then(() => this.#startAll()));
  }

  async idle(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running);
  }

  #track(work: Promise<void>): void {
    const owned = work.finally(() => this.#running.delete(owned));
    this.#running.add(owned);
  }

  #startAll(): void {
    this.#isDue = false;
    for (const controller of this.#woken) {
      const group = this.#dependencies.groupOf(controller);
      if (group.some((member) => this.#busy.has(member))) continue;
      for (const member of [controller, ...group]) this.#woken.delete(member);
      for (const member of group) this.#busy.add(member);
      this.#track(this.#run(group));
    }
  }

  async #run(group: readonly ControllerLifecycle[]): Promise<void> {
    const { isPaused, groupOf } = this.#dependencies;
    const pacer = new Pacer(sliceMs);
    const drive = async (
      controller: ControllerLifecycle,
      steps: (instance: ControllerInstance) => Generator<void>,
    ): Promise<void> => {
      const { instance } = controller;
      if (instance === undefined) return;
      try {
        for (const _ of steps(instance)) {
          if (pacer.due) await pacer.yield();
          if (controller.instance !== instance) return;
        }
      } catch (error) {
        controller.fail(error);
      }
    };
    const rounds = new Map<ControllerLifecycle, number>();
    // If the group has grown during this batch, wait for the next batch, which has all its members.
    const isDue = (controller: ControllerLifecycle): boolean =>
      controller.instance?.hasChanges(!rounds.has(controller)) === true &&
      !isPaused(controller) &&
      groupOf(controller).every((member) => group.includes(member));
    for (let controller = group.find(isDue); controller !== undefined; controller = group.find(isDue)) {
      const round = (rounds.get(controller) ?? 0) + 1;
      rounds.set(controller, round);
      if (round > maxRounds)
        controller.pause(
          `controller ${controller.config.name}: its views still change after ${maxRounds} rounds; they form a cycle that does not settle`,
        );
      else await drive(controller, (instance) => instance.round(round === 1));
    }
    for (const controller of group) await drive(controller, (instance) => instance.endBatch());

    for (const controller of group) {
      this.#busy.delete(controller);
      if (controller.instance !== undefined) controller.instance.followsEdit = false;
      controller.recompileIfKindIsGone();
      if (controller.instance?.hasRun && !isPaused(controller)) {
        controller.resetBackoff();
        for (const target of controller.instance.nativeTargets) target.flush();
      }
      controller.definition.onChange();
    }
    const [waiting] = this.#woken;
    if (waiting !== undefined) this.wake(waiting);
  }
}
