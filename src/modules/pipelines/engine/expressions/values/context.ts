/** The clock, random source and step budget of an evaluation. One context is reused for every row of a dataflow. */
import type { Json } from "../../../../../formats/json.ts";
import { RowLimitError } from "../../api/errors.ts";
import type { Environment, Limits } from "../../api/types.ts";

export interface EvalContext {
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
export type Evaluate = (row: Json, context: EvalContext) => Json | undefined;
export type Predicate = (row: Json, context: EvalContext) => boolean;

export function createContext(
  { nowMs, random }: Pick<Environment, "nowMs" | "random">,
  { stepsPerRow }: Pick<Limits, "stepsPerRow">,
): EvalContext {
  return { nowMs, random, stepsPerRow, stepsLeft: stepsPerRow, element: null, readMissing: false };
}

/** Resets the step budget for a new row. */
export function startRow(context: EvalContext): void {
  context.stepsLeft = context.stepsPerRow;
  context.element = null;
}

/** Takes steps from the row's budget. Call it before doing the work or allocating the memory. */
export function charge(context: EvalContext, steps: number, location: string): void {
  context.stepsLeft -= steps;
  if (context.stepsLeft < 0) throw new RowLimitError(location, `the row takes more than ${context.stepsPerRow} steps`);
}

const charactersPerStep = 16;

export function chargeText(context: EvalContext, characters: number, location: string): void {
  charge(context, 1 + Math.floor(characters / charactersPerStep), location);
}

/** Far beyond any real object, and far below what would overflow the stack. */
export const maxDataDepth = 256;

export function checkDepth(depth: number, location: string): void {
  if (depth > maxDataDepth) throw new RowLimitError(location, `a value is nested more than ${maxDataDepth} deep`);
}
