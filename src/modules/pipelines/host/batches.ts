import { setImmediate as nextTurn } from "node:timers/promises";
import { Pacer } from "../../../kube/async/timing.ts";
import type { Circuit } from "./controller-instance.ts";
import type { Flow } from "./controller-lifecycle.ts";

export interface BatchSurroundings {
  /** Empty for a flow that has been closed. */
  groupOf(flow: Flow): readonly Flow[];
  isPaused(flow: Flow): boolean;
}

const maxRounds = 100;
const sliceMs = 10;

/**
 * Runs controllers that share views in one batch, writers first, until their views are still; only then do their native
 * targets hear of it. Controllers that share nothing have batches of their own, so a slow one holds up no other.
 */
export class Batches {
  readonly #surroundings: BatchSurroundings;
  readonly #woken = new Set<Flow>();
  readonly #busy = new Set<Flow>();
  readonly #running = new Set<Promise<void>>();
  #isDue = false;

  constructor(surroundings: BatchSurroundings) {
    this.#surroundings = surroundings;
  }

  get isIdle(): boolean {
    return this.#running.size === 0;
  }

  /** The batch starts on a later turn of the event loop, so that events which arrive together share it. */
  wake(flow: Flow): void {
    this.#woken.add(flow);
    if (this.#isDue) return;
    this.#isDue = true;
    this.#own(nextTurn().then(() => this.#startAll()));
  }

  async idle(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running);
  }

  #own(work: Promise<void>): void {
    const owned = work.finally(() => this.#running.delete(owned));
    this.#running.add(owned);
  }

  #startAll(): void {
    this.#isDue = false;
    for (const flow of this.#woken) {
      const group = this.#surroundings.groupOf(flow);
      if (group.some((member) => this.#busy.has(member))) continue;
      for (const member of [flow, ...group]) this.#woken.delete(member);
      for (const member of group) this.#busy.add(member);
      this.#own(this.#run(group));
    }
  }

  async #run(group: readonly Flow[]): Promise<void> {
    const { isPaused, groupOf } = this.#surroundings;
    const pacer = new Pacer(sliceMs);
    const drive = async (flow: Flow, steps: (circuit: Circuit) => Generator<void>): Promise<void> => {
      const { circuit } = flow;
      if (circuit === undefined) return;
      try {
        for (const _ of steps(circuit)) {
          if (pacer.due) await pacer.giveWay();
          if (flow.circuit !== circuit) return;
        }
      } catch (error) {
        flow.fail(error);
      }
    };
    const rounds = new Map<Flow, number>();
    // A group that has been joined to another waits for a batch with all its members, which comes next.
    const isDue = (flow: Flow): boolean =>
      flow.circuit?.hasNews(!rounds.has(flow)) === true &&
      !isPaused(flow) &&
      groupOf(flow).every((member) => group.includes(member));
    for (let flow = group.find(isDue); flow !== undefined; flow = group.find(isDue)) {
      const round = (rounds.get(flow) ?? 0) + 1;
      rounds.set(flow, round);
      if (round > maxRounds)
        flow.rest(
          `controller ${flow.wiring.name}: its views still change after ${maxRounds} rounds; they form a cycle that does not settle`,
        );
      else await drive(flow, (circuit) => circuit.round(round === 1));
    }
    for (const flow of group) await drive(flow, (circuit) => circuit.endBatch());

    for (const flow of group) {
      this.#busy.delete(flow);
      if (flow.circuit !== undefined) flow.circuit.followsEdit = false;
      flow.review();
      if (flow.circuit?.hasRun && !isPaused(flow)) {
        flow.settled();
        for (const sink of flow.circuit.nativeSinks) sink.flush();
      }
      flow.definition.onChange();
    }
    const [waiting] = this.#woken;
    if (waiting !== undefined) this.wake(waiting);
  }
}
