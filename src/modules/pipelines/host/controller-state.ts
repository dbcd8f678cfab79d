import type { Trouble } from "../api/not-ready.ts";
import type { Flow } from "./controller-lifecycle.ts";

export interface ControllerStanding {
  readonly name: string;
  /** The gravest, if there is any. */
  readonly trouble: Trouble | undefined;
  /** The latest of those that still hold. */
  readonly errors: readonly string[];
  /** Objects that are not created until `createWhen` holds. */
  readonly waiting?: number;
}

const maxErrors = 10;

export function standingOf({ wiring: { name }, circuit }: Flow, pausedBy: Trouble | undefined): ControllerStanding {
  if (pausedBy !== undefined)
    return { name, trouble: pausedBy, errors: pausedBy.is === "syncing" ? [] : [pausedBy.message] };
  const ofWrites = circuit?.nativeSinks.flatMap((sink) => sink.troubles()) ?? [];
  const all = [...new Set([...(circuit?.dataflow?.errors.values() ?? []), ...ofWrites.map(({ message }) => message)])];
  const errors = all.slice(-maxErrors);
  const stop = ofWrites.find(({ is }) => is === "stopped");
  if (stop !== undefined) return { name, trouble: stop, errors };
  if (!circuit?.hasRun || circuit.nativeSinks.some(({ isStarting }) => isStarting))
    return { name, trouble: { is: "syncing", message: "still making its first writes" }, errors };
  const [first] = errors;
  const message = all.length > 1 ? `${first} (and ${all.length - 1} more)` : first;
  const waiting = circuit.nativeSinks.reduce((sum, sink) => sum + sink.waiting, 0);
  return { name, errors, waiting, trouble: message === undefined ? undefined : { is: "failing", message } };
}
