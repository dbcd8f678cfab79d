/** What an evaluation may use and spend. One context serves a whole dataflow, one row after another. */
import type { Json } from "../../../../../formats/json.ts";
import { RowLimitError } from "../../contract/errors.ts";
import type { Environment, Limits } from "../../contract/types.ts";

export interface Context {
  readonly nowMs: () => number;
  readonly random: () => number;
  readonly stepsPerRow: number;
  stepsLeft: number;
  /** What `$$` stands for. */
  element: Json;
  /** Whether the predicate being evaluated has read a path that is missing. */
  readMissing: boolean;
}

/** Gives `undefined` for a missing path, so that it can be told from an explicit null. Throws `EvaluationError`. */
export type Evaluate = (row: Json, context: Context) => Json | undefined;
export type Predicate = (row: Json, context: Context) => boolean;

export function createContext(
  { nowMs, random }: Pick<Environment, "nowMs" | "random">,
  { stepsPerRow }: Pick<Limits, "stepsPerRow">,
): Context {
  return { nowMs, random, stepsPerRow, stepsLeft: stepsPerRow, element: null, readMissing: false };
}

/** Refills the budget. Everything that is given this context draws on it until the next call. */
export function startRow(context: Context): void {
  context.stepsLeft = context.stepsPerRow;
  context.element = null;
}

/** To be called before the work is done or the memory taken. */
export function charge(context: Context, steps: number, location: string): void {
  context.stepsLeft -= steps;
  if (context.stepsLeft < 0) throw new RowLimitError(location, `the row takes more than ${context.stepsPerRow} steps`);
}

const charactersPerStep = 16;

export function chargeText(context: Context, characters: number, location: string): void {
  charge(context, 1 + Math.floor(characters / charactersPerStep), location);
}

/** Far beyond any real object, and far below what would overflow the stack. */
export const maxDataDepth = 256;

export function checkDepth(depth: number, location: string): void {
  if (depth > maxDataDepth) throw new RowLimitError(location, `a value is nested more than ${maxDataDepth} deep`);
}
