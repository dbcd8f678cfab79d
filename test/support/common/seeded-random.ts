import { hashText } from "../../../src/formats/hash.ts";

export type RandomInt = (limit: number) => number;

/** Whole numbers below a limit. The same seed gives the same series. */
export function seededRandom(seed: string): RandomInt {
  let draws = 0;
  return (limit) => Number.parseInt(hashText(`${seed} ${draws++}`, 8), 16) % limit;
}
