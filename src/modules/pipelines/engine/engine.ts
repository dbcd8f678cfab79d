/**
 * The entry of the pipeline engine, and the only file of it that the rest of the module imports.
 *
 * The engine does no I/O. `compileController` turns a pipeline into a `Program`, whose `start` gives a `Dataflow`.
 * Source objects are put into the dataflow, and each batch returns the output rows that changed.
 *
 * - `api/`: the types, errors and dialects that callers and the engine share.
 * - `expressions/`: the expression language, compiled to closures.
 * - `plan/`: parses stages, plans joins and finds the fields that are read. It touches no row.
 * - `run/`: evaluates the plan incrementally.
 */

export { type Dialect, dialectOf, dialects } from "./api/dialect.ts";
export { EvaluationError, PipelineError } from "./api/errors.ts";
export type {
  CompileOptions,
  Dataflow,
  FieldMask,
  FieldPath,
  Limits,
  MemoryBudget,
  Program,
  RowChange,
  SourceInput,
  SourceReads,
} from "./api/types.ts";
export { type Condition, compileCondition, compileController } from "./compile.ts";
export { loadRegexpIfUsed } from "./expressions/operators/regexp.ts";
export { applyMask, maskIncludes, maskUnder, unionMasks } from "./plan/field-mask.ts";
export { describeOverBudget, rowsOverBudget } from "./run/state/meter.ts";
