import { hashText } from "../../../src/formats/hash.ts";

export type Roll = (limit: number) => number;

/** Whole numbers below a limit. The same seed gives the same series. */
export function dice(seed: string): Roll {
  let rolls = 0;
  return (limit) => Number.parseInt(hashText(`${seed} ${rolls++}`, 8), 16) % limit;
}
