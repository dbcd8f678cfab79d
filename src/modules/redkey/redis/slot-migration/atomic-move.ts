import { pause } from "../../../../kube/async/timing.ts";
import { rangesOf } from "../../topology/model/slots.ts";
import { CommandRefused } from "../protocol/node-client.ts";
import type { StepContext } from "../steps/step-context.ts";
import type { AtomicCommands } from "./atomic-commands.ts";
import type { MoveEndpoints } from "./pipelined-move.ts";

/**
 * The atomic attempts at moving some slots between two nodes. It is kept across steps, since a migration can be too.
 */
export interface Attempts {
  readonly slots: ReadonlySet<number>;
  failures: number;
  /** Failures from starting before gossip has settled. They are not counted in `failures`. */
  earlyStarts: number;
  /** The migration that was started and has not been seen to end. */
  pendingId: string | undefined;
}

export type Outcome = { readonly is: "succeeded" | "running" } | { readonly is: "failed"; readonly message: string };

/** Starts a migration, or resumes watching a running one, until it ends or the step's deadline passes. */
export async function moveAtomically(
  atomicCommands: AtomicCommands,
  endpoints: MoveEndpoints,
  slots: readonly number[],
  attempts: Attempts,
  context: StepContext,
): Promise<Outcome> {
  const driver = endpoints[atomicCommands.driver];
  attempts.pendingId ??= await findRunningMigration(atomicCommands, endpoints);
  try {
    attempts.pendingId ??= await atomicCommands.start(driver, rangesOf(slots), endpoints.to.id);
  } catch (error) {
    if (error instanceof CommandRefused) return { is: "failed", message: error.message };
    throw error;
  }
  const outcome = await pollMigration(atomicCommands, endpoints, attempts.pendingId, context);
  if (outcome.is !== "running") attempts.pendingId = undefined;
  return outcome;
}

/** Also cancels what Redis is retrying for another source, since it would keep the target busy for ever. */
async function findRunningMigration(
  atomicCommands: AtomicCommands,
  endpoints: MoveEndpoints,
): Promise<string | undefined> {
  const driver = endpoints[atomicCommands.driver];
  let found: string | undefined;
  for (const { id, sourceId, targetId, state } of await atomicCommands.list(driver)) {
    const isOurs = sourceId === endpoints.from.id && targetId === endpoints.to.id;
    if (state === "retrying") await atomicCommands.cancel(driver, id);
    else if (state === "running" && isOurs) found = id;
  }
  return found;
}

async function pollMigration(
  atomicCommands: AtomicCommands,
  endpoints: MoveEndpoints,
  id: string,
  context: StepContext,
): Promise<Outcome> {
  for (let delayMs = 5; ; delayMs = Math.min(delayMs + 1, 100)) {
    const migration = (await atomicCommands.list(endpoints[atomicCommands.driver])).find((one) => one.id === id);
    if (migration === undefined) return { is: "failed", message: "the server no longer lists the migration" };
    const { state, message } = migration;
    if (state === "succeeded") return { is: "succeeded" };
    // The source keeps its side of a failed migration too, and refuses SETSLOT for as long as it does.
    if (state === "retrying")
      for (const end of [endpoints.target, endpoints.source]) await atomicCommands.cancel(end, id);
    if (state !== "running") return { is: "failed", message };
    if (context.isPastDeadline()) return { is: "running" };
    await pause(delayMs, context.signal);
  }
}
