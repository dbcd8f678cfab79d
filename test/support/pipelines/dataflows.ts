/** Runs a pipeline through the real engine on frozen objects, and adds up the changes that come out. */
import { canonicalJson, deepFreeze, type Json, type JsonObject } from "../../../src/formats/json.ts";
import { dialects } from "../../../src/modules/pipelines/engine/api/dialect.ts";
import type {
  CompileOptions,
  ControllerInput,
  Dataflow,
  MemoryBudget,
  Program,
  RowChange,
  SourceInput,
} from "../../../src/modules/pipelines/engine/api/types.ts";
import { compileController } from "../../../src/modules/pipelines/engine/compile.ts";

export interface TestOptions extends CompileOptions {
  readonly dialect?: keyof typeof dialects;
  /** A string is the kind of a Watcher. By default there is one, `A`. */
  readonly sources?: readonly (string | SourceInput)[];
  /** By default, `Out`. */
  readonly targets?: readonly string[];
  readonly budget?: MemoryBudget;
}

export const twoSources: TestOptions = { sources: ["A", "B"] };
/** The `@project` fragment that copies the whole row. */
export const copy = { "$.": "$." };
export const eq = (left: Json, right: Json): Json => ({ "@eq": [left, right] });

function controllerInput(
  pipeline: Json,
  { dialect = "classic", sources = ["A"], targets = ["Out"] }: TestOptions,
): ControllerInput {
  return {
    name: "test",
    dialect: dialects[dialect],
    pipeline,
    sources: sources.map((source) => (typeof source === "string" ? { kind: source, type: "Watcher" } : source)),
    targets: targets.map((kind) => ({ kind })),
  };
}

export function programOf(pipeline: Json, options: TestOptions = {}): Program {
  return compileController(controllerInput(pipeline, options), options);
}

export function named(name: string, fields: JsonObject = {}): JsonObject {
  return { metadata: { name }, ...fields };
}

/** Named `n0`, `n1` and so on. */
export function many(count: number, fields: (index: number) => JsonObject = () => ({})): JsonObject[] {
  return Array.from({ length: count }, (_, index) => named(`n${index}`, fields(index)));
}

export class PipelineTester {
  readonly dataflow: Dataflow;
  readonly budget: MemoryBudget;
  nowMs = 0;
  readonly #names: readonly string[];
  readonly #rows: readonly Map<string, JsonObject>[];

  constructor(pipeline: Json, options: TestOptions = {}) {
    const { sources, targets } = controllerInput(pipeline, options);
    this.#names = sources.map((source) => source.as ?? source.kind);
    this.#rows = targets.map(() => new Map());
    this.budget = options.budget ?? { maxBytes: Number.POSITIVE_INFINITY, usedBytes: 0 };
    this.dataflow = programOf(pipeline, options).start({
      nowMs: () => this.nowMs,
      random: () => 0,
      budget: this.budget,
    });
  }

  /** The key of an object is its name. */
  put(source: string, ...objects: readonly JsonObject[]): this {
    for (const object of objects)
      this.dataflow.put(this.#names.indexOf(source), String((object.metadata as JsonObject).name), deepFreeze(object));
    return this;
  }

  remove(source: string, ...keys: readonly string[]): this {
    for (const key of keys) this.dataflow.put(this.#names.indexOf(source), key, undefined);
    return this;
  }

  /** Throws unless every change is a real one, and the only one for its row. */
  run(): RowChange[] {
    const batch = this.dataflow.run();
    let step = batch.next();
    while (!step.done) step = batch.next();
    const changes = step.value;
    if (new Set(changes.map(({ target, id }) => `${target} ${id}`)).size < changes.length)
      throw new Error("a batch has two changes to one row");
    for (const { target, id, row } of changes) {
      const rows = this.#rows[target];
      if (canonicalJson(rows?.get(id)) === canonicalJson(row)) throw new Error("a change changes nothing");
      if (row === undefined) rows?.delete(id);
      else rows?.set(id, deepFreeze(row));
    }
    return changes;
  }

  /** Runs a batch, and gives all rows of a target in the order of their ids. */
  rows(target = 0): JsonObject[] {
    this.run();
    return [...(this.#rows[target] ?? [])].sort(([left], [right]) => (left < right ? -1 : 1)).map(([, row]) => row);
  }

  get errors(): string[] {
    return [...this.dataflow.errors.values()];
  }
}
