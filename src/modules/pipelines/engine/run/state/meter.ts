import { PipelineError } from "../../api/errors.ts";
import type { Environment, Limits, MemoryBudget } from "../../api/types.ts";
import { createContext, type EvalContext, startRow } from "../../expressions/values/context.ts";
import { Stubs } from "./stubs.ts";

/** This many steps take a fraction of a millisecond. */
const stepsPerPause = 2000;
/** What a row costs before any expression is evaluated. */
const stepsPerVisit = 16;

/** Counts a dataflow's work and memory, enforces its limits on rows and bytes, and says when to yield. */
export class Meter {
  readonly counts = { rows: 0, probes: 0, evaluations: 0 };
  readonly errors = new Map<string, string>();
  readonly stubs = new Stubs();
  readonly context: EvalContext;
  readonly limits: Limits;
  /** The start of every message, such as `controller "health"`. */
  readonly messagePrefix: string;
  readonly #budget: MemoryBudget | undefined;
  readonly #makeRoom: Environment["makeRoom"];
  #bytes = 0;
  #steps = 0;
  #errorCount = 0;

  constructor(messagePrefix: string, limits: Limits, environment: Environment) {
    this.messagePrefix = messagePrefix;
    this.limits = limits;
    this.context = createContext(environment, limits);
    this.#budget = environment.budget;
    this.#makeRoom = environment.makeRoom;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Starts the evaluation of a row. */
  startEvaluation(): EvalContext {
    this.counts.evaluations += 1;
    return this.refill();
  }

  /** Resets the step budget, so that the engine's own bookkeeping is never charged to a row. */
  refill(): EvalContext {
    this.#steps += this.context.stepsPerRow - this.context.stepsLeft;
    startRow(this.context);
    return this.context;
  }

  /** Call it once for each row or tuple visited. */
  shouldPause(): boolean {
    this.refill();
    this.#steps += stepsPerVisit;
    if (this.#steps < stepsPerPause) return false;
    this.#steps = 0;
    return true;
  }

  /** Records a change in the rows and bytes kept. Only growth can throw, so a shrinking dataflow is never stopped. */
  account(rows: number, bytes: number, location: string): void {
    const budget = this.#budget;
    if (rows > 0 && this.counts.rows + rows > this.limits.rowsPerController)
      throw this.fatal(location, `the controller keeps more than ${this.limits.rowsPerController} rows; ${advice}`);
    while (budget !== undefined && bytes > 0 && budget.usedBytes + bytes > budget.maxBytes)
      if (!this.#makeRoom?.(bytes)) throw this.fatal(location, rowsOverBudget(budget, this.#bytes));
    this.counts.rows += rows;
    this.#bytes += bytes;
    if (budget !== undefined) budget.usedBytes += bytes;
  }

  fatal(location: string, problem: string): PipelineError {
    return new PipelineError(`${this.messagePrefix}, ${location}`, problem);
  }

  /** A key for `errors`. A row id cannot be used, since a group's id contains data from the row. */
  nextErrorKey(): string {
    return String(++this.#errorCount);
  }

  releaseAll(): void {
    this.account(-this.counts.rows, -this.#bytes, "");
    this.errors.clear();
  }
}

const advice = "narrow its sources, or select rows before a join or unwind multiplies them";

export function rowsOverBudget(budget: MemoryBudget, ownBytes: number): string {
  return `the rows need ${describeOverBudget(budget, ownBytes)}; ${advice}`;
}

export function describeOverBudget({ maxBytes }: MemoryBudget, ownBytes: number): string {
  return `more than the ${mebibytes(maxBytes)} of memory that pipelines share (this one has ${mebibytes(ownBytes)})`;
}

function mebibytes(bytes: number): string {
  return `${Math.ceil(bytes / 2 ** 20)} MiB`;
}
