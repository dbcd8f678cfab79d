import { pause } from "../../../../kube/async/timing.ts";
import { rangesOf } from "../../topology/model/slots.ts";
import { CommandRefused } from "../protocol/node-client.ts";
import type { StepContext } from "../steps/step-context.ts";
import type { Engine } from "./atomic-commands.ts";
import type { Ends } from "./pipelined-move.ts";

/** How atomic moves of some slots between two nodes have gone. It outlives a step, as a migration can. */
export interface Attempts {
  readonly slots: ReadonlySet<number>;
  failures: number;
  /** Failures that only gossip can cure, which are not counted in `failures`. */
  earlyStarts: number;
  /** The migration whose end has not been seen. */
  pendingId: string | undefined;
}

export type Outcome = { readonly is: "succeeded" | "running" } | { readonly is: "failed"; readonly message: string };

/** Starts a migration, or takes up the one that is under way, and follows it until it ends or the budget does. */
export async function moveAtomically(
  engine: Engine,
  ends: Ends,
  slots: readonly number[],
  attempts: Attempts,
  context: StepContext,
): Promise<Outcome> {
  const driver = ends[engine.driver];
  attempts.pendingId ??= await underWay(engine, ends);
  try {
    attempts.pendingId ??= await engine.start(driver, rangesOf(slots), ends.to.id);
  } catch (error) {
    if (error instanceof CommandRefused) return { is: "failed", message: error.message };
    throw error;
  }
  const outcome = await follow(engine, ends, attempts.pendingId, context);
  if (outcome.is !== "running") attempts.pendingId = undefined;
  return outcome;
}

/** Also cancels what Redis is retrying for another source, since it would keep the target busy for ever. */
async function underWay(engine: Engine, ends: Ends): Promise<string | undefined> {
  const driver = ends[engine.driver];
  let found: string | undefined;
  for (const { id, sourceId, targetId, state } of await engine.list(driver)) {
    const isOurs = sourceId === ends.from.id && targetId === ends.to.id;
    if (state === "retrying") await engine.cancel(driver, id);
    else if (state === "running" && isOurs) found = id;
  }
  return found;
}

async function follow(engine: Engine, ends: Ends, id: string, context: StepContext): Promise<Outcome> {
  for (let delayMs = 5; ; delayMs = Math.min(delayMs + 1, 100)) {
    const migration = (await engine.list(ends[engine.driver])).find((one) => one.id === id);
    if (migration === undefined) return { is: "failed", message: "the server no longer lists the migration" };
    const { state, message } = migration;
    if (state === "succeeded") return { is: "succeeded" };
    // The source keeps its side of a failed migration too, and refuses SETSLOT for as long as it does.
    if (state === "retrying") for (const end of [ends.target, ends.source]) await engine.cancel(end, id);
    if (state !== "running") return { is: "failed", message };
    if (context.isOverBudget()) return { is: "running" };
    await pause(delayMs, context.signal);
  }
}
