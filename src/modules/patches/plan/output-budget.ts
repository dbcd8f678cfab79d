/**
 * Parsed output takes many times the memory of its text, and is copied while a patch is predicted and sent. So all
 * renders share one budget: any number may hold a small output, and only a few at a time a large one.
 */
import { setImmediate } from "node:timers/promises";
import type { Json } from "../../../formats/json.ts";
import { Semaphore } from "../../../kube/async/semaphore.ts";

export interface OutputSize {
  readonly values: number;
  readonly bytes: number;
}

export const smallOutput: OutputSize = { values: 2000, bytes: 128 * 1024 };
export const maxOutputValues = 30_000;
const maxValuesWhileWaiting = 10_000;

/** An admission has seconds, so it does not queue behind Patches. */
const places = { patches: new Semaphore(2), admission: new Semaphore(1) };
export type Lane = keyof typeof places;

/** One piece of work's part of the budget. */
export interface OutputShare {
  readonly lane: Lane;
  readonly isLarge: boolean;
  /** Waits for room for a large output. Hold no output meanwhile. */
  enlarge(): Promise<void>;
  shrink(): void;
}

/** The share lasts until `work` ends, so `work` must be done with the output by then. */
export async function withOutputShare<T>(
  lane: Lane,
  signal: AbortSignal | undefined,
  work: (share: OutputShare) => Promise<T>,
): Promise<T> {
  const share = {
    lane,
    isLarge: false,
    async enlarge(): Promise<void> {
      if (share.isLarge) return;
      await places[lane].acquire(signal);
      share.isLarge = true;
      // Otherwise the waiting renders would run back to back, with no turn for anything else.
      await setImmediate();
    },
    shrink(): void {
      if (share.isLarge) places[lane].release();
      share.isLarge = false;
    },
  };
  try {
    return await work(share);
  } finally {
    share.shrink();
  }
}

/** A large output makes a large target, which is not held while its pass waits for room: it is read again afterwards. */
export async function readWithin<T>(share: OutputShare, read: () => Promise<T>): Promise<T> {
  const found = await read().then((value) =>
    countValues(value as Json) > maxValuesWhileWaiting ? undefined : { value },
  );
  return found === undefined ? share.enlarge().then(read) : found.value;
}

export function countValues(value: Json | undefined): number {
  if (typeof value !== "object" || value === null) return 1;
  return Object.values(value).reduce((sum: number, child) => sum + countValues(child), 1);
}
