/** What the engine offers. It does no I/O: objects go in, and the differences in its output rows come out. */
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
  /** Of all that one controller keeps, in all its stages. */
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

/** Map keys from a row's root. `null` stands for every item of a list, or every key of a map. */
export type FieldPath = readonly (string | null)[];

/**
 * The parts of a value that are read. A mask with `keys` asks for those keys of a map, and for the whole of any value
 * that is not a map. `size` counts its nodes.
 */
export type FieldMask = "all" | { readonly keys: ReadonlyMap<string, FieldMask>; readonly size: number };

export interface SourceReads {
  /** Objects that agree on this give the same rows and the same errors. */
  readonly all: FieldMask;
  /** If every branch that reads the source starts by joining or selecting, what decides whether an object gets further. */
  readonly toFilter: FieldMask | undefined;
}

export interface Program {
  /** In the order written, legacy pipelines flattened. There is one unless the pipeline is a list of lists. */
  readonly branches: readonly Branch[];
  /** Such as a join that has to scan. */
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
  /** As in messages, such as `pipeline[1]`. */
  readonly location: string;
  /** Lines for a reader: for a join, its indexes, and the order of probes for a change to each source. */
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
  /** Is called when so many more bytes would not fit the budget. Returns whether it has made some room. */
  readonly makeRoom?: (bytes: number) => boolean;
}

/** A row that has come, changed or, with no `row`, gone. A batch has at most one for each target and id. */
export interface RowChange {
  readonly target: number;
  readonly id: string;
  /** It has a non-empty `metadata.name`, and a `metadata.namespace` that is a string or absent. */
  readonly row: JsonObject | undefined;
  /** Names the source objects that it came from, and holds no other data. */
  readonly origin: () => string;
  /** All of those, each as `KIND KEY`. */
  readonly sources: () => Iterable<string>;
}

export interface Dataflow {
  /**
   * Sets or removes the object of one key for the next batch. Objects are never changed, by either side. A stub has only
   * the fields of `toFilter`, and must not be put for a key that is used.
   */
  put(source: number, key: string, object: JsonObject | undefined, isStub?: boolean): void;
  /** Whether an object of this key has got past the first joins and selections, if there are any, since it came. */
  uses(source: number, key: string): boolean;
  /** The used objects that are stubs. While there is any, a batch stops short and changes no output row. */
  stubsInUse(source: number): ReadonlySet<string>;
  /** The last batch stopped short. The next one takes it up. */
  readonly isUnfinished: boolean;
  /** Has the next batch evaluate `@now` and `@rnd` again in every row. */
  refresh(): void;
  /**
   * Runs one batch. It pauses often and cheaply, so that its caller can give way by the clock. Throws `PipelineError`
   * when a limit on the whole controller is reached; the dataflow can then only be closed.
   */
  run(): Generator<void, RowChange[]>;
  /** Of the rows that fail now, oldest first. No message holds a value. */
  readonly errors: ReadonlyMap<string, string>;
  /** Its share of the budget. */
  readonly bytes: number;
  /** `rows` is what is kept now; the others only grow. `probes` counts the tuples that joins have examined. */
  readonly counts: { readonly rows: number; readonly probes: number; readonly evaluations: number };
  /** The rows after a stage, in the order of their ids. */
  rowsAfter(branch: number, stage: number): JsonObject[];
  /** Gives its share of the budget back. */
  close(): void;
}
