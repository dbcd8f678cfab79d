/** The types that the engine shares with its callers. */
import type { Json, JsonObject } from "../../../../formats/json.ts";
import type { Dialect } from "./dialect.ts";

export interface ControllerInput {
  readonly name: string;
  readonly dialect: Dialect;
  readonly pipeline: Json;
  readonly sources: readonly SourceInput[];
  readonly targets: readonly { readonly kind: string }[];
}

export interface SourceInput {
  readonly kind: string;
  /** Takes the place of `kind` as the name of its stream, and as its key in a joined row. */
  readonly as?: string;
  readonly type: "Watcher" | "Periodic" | "OneShot";
}

export interface Limits {
  readonly expressionDepth: number;
  readonly rangeItems: number;
  readonly stepsPerRow: number;
  /** The most rows that one controller may keep, in all its stages together. */
  readonly rowsPerController: number;
  readonly outputBytes: number;
}

export const defaultLimits: Limits = {
  expressionDepth: 64,
  rangeItems: 100_000,
  stepsPerRow: 1_000_000,
  rowsPerController: 1_000_000,
  outputBytes: 1.5 * 2 ** 20,
};

/** Pure functions by name, such as `@slug`. Each gets its evaluated argument. */
export type CustomOperators = Readonly<Record<string, (argument: Json) => Json>>;

export interface CompileOptions {
  readonly limits?: Partial<Limits>;
  readonly operators?: CustomOperators;
}

/** Everything that an expression's meaning depends on, besides its text. */
export interface Language {
  readonly dialect: Dialect;
  readonly limits: Limits;
  readonly operators?: CustomOperators | undefined;
}

/** Map keys from a row's root. `null` stands for every item of a list, or every key of a map. */
export type FieldPath = readonly (string | null)[];

/**
 * The parts of a value that are read. A mask with `keys` asks for those keys of a map, and for the whole of any value
 * that is not a map. `size` counts its nodes.
 */
export type FieldMask = "all" | { readonly keys: ReadonlyMap<string, FieldMask>; readonly size: number };

export interface SourceReads {
  /** Every field that is read. Objects that are equal in these fields give the same rows and the same errors. */
  readonly all: FieldMask;
  /**
   * The fields read by the leading `@join` and `@select` stages. It is `undefined` unless every branch that reads the
   * source starts with such a stage.
   */
  readonly toFilter: FieldMask | undefined;
}

export interface Program {
  /** In the order written, legacy pipelines flattened. There is one unless the pipeline is a list of lists. */
  readonly branches: readonly Branch[];
  /** Problems that do not stop the pipeline, such as a join that has to scan. */
  readonly warnings: readonly string[];
  reads(source: number): SourceReads;
  /** Whether an expression names `metadata.managedFields` of this source. */
  readsManagedFields(source: number): boolean;
  /** For each target, the fields that may depend on `@now` or `@rnd`, given such fields of each source. */
  volatileFields(ofSources: readonly (readonly FieldPath[])[]): FieldPath[][];
  /** The fields of a target's rows that may be plain copies from the same place in this source's object. */
  copiedFields(target: number, source: number): FieldPath[];
  /** Whether this target can get any row while those sources have none. */
  mayHaveRows(target: number, isEmpty: (source: number) => boolean): boolean;
  start(environment: Environment): Dataflow;
}

export interface Branch {
  /** Names of streams. */
  readonly inputs: readonly string[];
  readonly output: string;
  readonly stages: readonly StageSummary[];
}

export interface StageSummary {
  /** Such as `@join`. */
  readonly name: string;
  /** The location used in messages, such as `pipeline[1]`. */
  readonly location: string;
  /** Text for `keelson pipeline explain`: a join's indexes, and its order of probes for a change to each source. */
  readonly plan: readonly string[];
}

/** What all the dataflows of a process may keep together, in bytes as the engine estimates them. */
export interface MemoryBudget {
  readonly maxBytes: number;
  usedBytes: number;
}

export interface Environment {
  readonly nowMs: () => number;
  /** From 0, to below 1. */
  readonly random: () => number;
  readonly budget?: MemoryBudget;
  /** Called when `bytes` more would exceed the budget. Returns whether it freed some memory. */
  readonly makeRoom?: (bytes: number) => boolean;
}

/** An output row that was added, changed or (with no `row`) removed. A batch has at most one per target and id. */
export interface RowChange {
  readonly target: number;
  readonly id: string;
  /** It has a non-empty `metadata.name`, and a `metadata.namespace` that is a string or absent. */
  readonly row: JsonObject | undefined;
  /** Names the first few source objects that the row came from, for messages. It holds none of their data. */
  readonly origin: () => string;
  /** All the source objects that the row came from, each as `KIND KEY`. */
  readonly sources: () => Iterable<string>;
}

export interface Dataflow {
  /**
   * Sets or removes the object of one key for the next batch. Neither the caller nor the engine may mutate it. A stub
   * is an object with only the fields of `toFilter`. It must not be put for a key that the dataflow `uses`.
   */
  put(source: number, key: string, object: JsonObject | undefined, isStub?: boolean): void;
  /** Whether the object with this key has passed the leading joins and selections (if any) since it was added. */
  uses(source: number, key: string): boolean;
  /** The keys that are used but have only a stub. Until the caller puts the whole objects, no output row changes. */
  stubsInUse(source: number): ReadonlySet<string>;
  /** Whether the last batch stopped early because of `stubsInUse`. The next batch continues it. */
  readonly isUnfinished: boolean;
  /** Makes the next batch evaluate `@now` and `@rnd` again in every row. */
  refresh(): void;
  /**
   * Runs one batch. It yields often, so that the caller can let other work run. Throws `PipelineError` when a limit on
   * the whole controller is reached, after which the dataflow can only be closed.
   */
  run(): Generator<void, RowChange[]>;
  /** The messages of the rows that currently fail, oldest first. No message contains a value from a row. */
  readonly errors: ReadonlyMap<string, string>;
  /** The bytes that it has taken from the memory budget. */
  readonly bytes: number;
  /** `rows` is what is kept now; the others only grow. `probes` counts the tuples that joins have examined. */
  readonly counts: { readonly rows: number; readonly probes: number; readonly evaluations: number };
  /** The rows after a stage, in the order of their ids. */
  rowsAfter(branch: number, stage: number): JsonObject[];
  /** Returns its bytes to the memory budget. */
  close(): void;
}
