/**
 * Parsed output takes many times the memory of its text, and is copied while a patch is predicted and sent. So all
 * renders share one budget: any number may hold a small output, and only a few at a time a large one.
 */
import { setImmediate } from "node:timers/promises";
import type { Json } from "../../../formats/json.ts";
import { Semaphore } from "../../../kube/async/semaphore.ts";
import { countValues } from "../decide/parse-output.ts";

export const smallOutput = { values: 2000, bytes: 128 * 1024 };
export const maxOutputValues = 30_000;
const maxValuesWhileWaiting = 10_000;

/** An admission review has a deadline of seconds, so it does not queue behind Patches. */
const largeOutputs = { patches: new Semaphore(2), admission: new Semaphore(1) };
export type Workload = keyof typeof largeOutputs;

/** The part of the budget that one reconcile or one admission review holds. It starts small. */
export interface OutputReservation {
  readonly workload: Workload;
  readonly isLarge: boolean;
  /** Waits for room for a large output. Hold no output meanwhile. */
  enlarge(): Promise<void>;
  shrink(): void;
}

/** The reservation lasts until `work` ends, so `work` must be done with the output by then. */
export async function withOutputReservation<T>(
  workload: Workload,
  signal: AbortSignal | undefined,
  work: (reservation: OutputReservation) => Promise<T>,
): Promise<T> {
  const reservation = {
    workload,
    isLarge: false,
    async enlarge(): Promise<void> {
      if (reservation.isLarge) return;
      await largeOutputs[workload].acquire(signal);
      reservation.isLarge = true;
      // Otherwise the waiting renders would run back to back, and starve the event loop.
      await setImmediate();
    },
    shrink(): void {
      if (reservation.isLarge) largeOutputs[workload].release();
      reservation.isLarge = false;
    },
  };
  try {
    return await work(reservation);
  } finally {
    reservation.shrink();
  }
}

/** A large target needs a large reservation. It is dropped during the wait for one, and read again afterwards. */
export async function readWithinBudget<T>(reservation: OutputReservation, read: () => Promise<T>): Promise<T> {
  const found = await read().then((value) =>
    countValues(value as Json) > maxValuesWhileWaiting ? undefined : { value },
  );
  return found === undefined ? reservation.enlarge().then(read) : found.value;
}
