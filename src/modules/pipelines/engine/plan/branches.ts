/** Parses a pipeline of any shape into branches, and connects them to sources, targets and each other. */
import { isJsonObject, isList, type Json } from "../../../../formats/json.ts";
import { PipelineError } from "../api/errors.ts";
import type { ControllerInput, Language, SourceInput } from "../api/types.ts";
import { locationOf, parseNames, parseRawStage, parseStage, type RawStage, type Stage } from "./stages.ts";
import { suggest } from "./suggest.ts";

export interface BranchPlan {
  readonly location: string;
  /** Without a `@join`, their rows are unioned. */
  readonly inputs: readonly string[];
  readonly output: string;
  readonly stages: readonly Stage[];
}

export interface BranchGraph {
  /** In the order written. */
  readonly branches: readonly BranchPlan[];
  /** In dependency order: each branch comes after those that write its inputs. */
  readonly order: readonly BranchPlan[];
  /** Each source's index, by name. An input with such a name is the source, even if a target has the same kind. */
  readonly sources: ReadonlyMap<string, number>;
  readonly targets: readonly string[];
  /** Periodic sources that no branch reads. Each of their ticks refreshes the other rows. */
  readonly timers: ReadonlySet<number>;
  readonly warnings: readonly string[];
}

/** Planning blocks the event loop and is partly quadratic, so its input is limited. */
const maxStages = 1000;

export function nameOf(source: SourceInput): string {
  return source.as ?? source.kind;
}

export function planBranches(controller: ControllerInput, language: Language): BranchGraph {
  const sources = sourcesByName(controller);
  const targets = controller.targets.map(({ kind }) => kind);
  const written = parseRawBranches(controller.pipeline);
  if (written.flatMap(({ stages }) => stages).length > maxStages)
    throw new PipelineError("pipeline", `has more than ${maxStages} stages; split it into controllers linked by views`);
  const branches = written.map((branch) => parseBranch(branch, written.length === 1, controller, sources, language));
  const read = new Set(branches.flatMap(({ inputs }) => inputs));
  const outputs = [...new Set(branches.map(({ output }) => output))];
  const streams = [...new Set([...sources.keys(), ...outputs])];
  const warnings: string[] = [];

  for (const { location, inputs } of branches) {
    const unknown = inputs.find((name) => !streams.includes(name));
    if (unknown !== undefined)
      throw new PipelineError(location, `there is no stream "${unknown}" to read; ${suggest(unknown, streams)}`);
    if (inputs.length === 0) warnings.push(`${location}: a Periodic source adds no rows, so there is no output`);
  }
  const unwritten = targets.filter((kind) => !outputs.includes(kind));
  for (const { location, output } of branches) {
    if (targets.includes(output)) continue;
    if (sources.has(output))
      throw new PipelineError(location, `"${output}" is a source, which no branch can write; rename the @output`);
    if (read.has(output)) continue;
    const problem = `"${output}" is no target, and no branch reads it; ${suggest(output, targets)}`;
    if (unwritten.length > 0) throw new PipelineError(location, problem);
    warnings.push(`${location}: ${problem}`);
  }
  if (unwritten.length > 0)
    throw new PipelineError("pipeline", `nothing writes target "${unwritten[0]}"; add a branch with that @output`);

  const timers = controller.sources.flatMap((source, index) =>
    source.type === "Periodic" && !read.has(nameOf(source)) ? [index] : [],
  );
  return { branches, order: inOrder(branches, sources), sources, targets, timers: new Set(timers), warnings };
}

export function mayHaveRows(
  { order, sources, targets }: BranchGraph,
  target: number,
  isEmpty: (source: number) => boolean,
): boolean {
  const written = new Set<string | undefined>();
  const hasRows = (name: string): boolean => {
    const source = sources.get(name);
    return source === undefined ? written.has(name) : !isEmpty(source);
  };
  for (const { inputs, output, stages } of order) {
    const [first] = stages;
    const yields =
      first?.kind === "join"
        ? inputs.every((name) => first.soft.includes(name) || hasRows(name))
        : inputs.some(hasRows);
    if (yields) written.add(output);
  }
  return written.has(targets[target]);
}

function sourcesByName({ sources, dialect }: ControllerInput): Map<string, number> {
  const indexes = new Map<string, number>();
  for (const [index, source] of sources.entries()) {
    if (source.type === "Periodic" && dialect.triggers === "objects") continue;
    const name = nameOf(source);
    if (indexes.has(name))
      throw new PipelineError(`sources[${index}]`, `two sources are named "${name}"; rename one with "as"`);
    indexes.set(name, index);
  }
  return indexes;
}

interface RawBranch {
  readonly location: string;
  readonly stages: readonly RawStage[];
}

function parseRawBranches(pipeline: Json): RawBranch[] {
  const location = "pipeline";
  if (isList(pipeline) && pipeline.some(isList)) {
    return pipeline.map((branch, index) => {
      const at = `${location}[${index}]`;
      if (!isList(branch)) throw new PipelineError(at, "in a list of branches, each is a list of stages");
      return { location: at, stages: parseRawStages(branch, at) };
    });
  }
  if (!isJsonObject(pipeline) || !Object.hasOwn(pipeline, "@aggregate"))
    return [{ location, stages: parseRawStages(pipeline, location) }];
  const { "@join": predicate, "@aggregate": aggregate, ...others } = pipeline;
  const [other] = Object.keys(others);
  if (other !== undefined)
    throw new PipelineError(location, `only @join may stand beside @aggregate; move "${other}" into its list`);
  const join = predicate == null ? [] : [{ name: "@join", location, argument: predicate }];
  return [{ location, stages: [...join, ...parseRawStages(aggregate ?? [], `${location}.@aggregate`)] }];
}

function parseRawStages(json: Json, at: string): RawStage[] {
  return isList(json) ? json.map((stage, index) => parseRawStage(stage, `${at}[${index}]`)) : [parseRawStage(json, at)];
}

function parseBranch(
  branch: RawBranch,
  alone: boolean,
  controller: ControllerInput,
  sources: ReadonlyMap<string, number>,
  language: Language,
): BranchPlan {
  const { location } = branch;
  const directive = (name: string): RawStage | undefined => {
    const [first, second] = branch.stages.filter((stage) => stage.name === name);
    if (second !== undefined) throw new PipelineError(second.location, `a branch has only one ${name}`);
    if (first === undefined && !alone) throw new PipelineError(location, `each of several branches needs ${name}`);
    return first;
  };
  const [reads, writes] = [directive("@inputs"), directive("@output")];
  const stages = branch.stages
    .filter((stage) => stage !== reads && stage !== writes)
    .map((stage) => parseStage(stage, language));
  const late = stages.slice(1).find(({ kind }) => kind === "join");
  if (late !== undefined) throw new PipelineError(late.location, "@join must be the first stage of its branch");

  const output = writes === undefined ? controller.targets[0]?.kind : writes.argument;
  if (typeof output !== "string" || output === "")
    throw new PipelineError(writes ? locationOf(writes) : location, "the output must be the name of a stream");

  const offered = reads === undefined ? [...sources.keys()] : parseNames(reads.argument, locationOf(reads));
  if (reads !== undefined && offered.length === 0) throw new PipelineError(locationOf(reads), "names no stream");
  const [first] = stages;
  if (first?.kind === "join") {
    const inputs = first.inputs ?? offered;
    requireAmong(inputs, offered, `${locationOf(first)}[1].inputs`);
    requireAmong(first.soft, inputs, `${locationOf(first)}[1].soft`);
    requireAmong([...first.index.keys()], inputs, `${locationOf(first)}[1].index`);
    return { location, inputs, output, stages };
  }
  const watched = offered.filter((name) => controller.sources[sources.get(name) ?? -1]?.type !== "Periodic");
  if (watched.length > 1)
    throw new PipelineError(location, `with several inputs (${watched.join(", ")}), the first stage must be @join`);
  return { location, inputs: watched.length === 1 ? watched : offered, output, stages };
}

function requireAmong(names: readonly string[], known: readonly string[], at: string): void {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new PipelineError(at, `there is no input "${unknown}"; ${suggest(unknown, known)}`);
}

function inOrder(branches: readonly BranchPlan[], sources: ReadonlyMap<string, number>): BranchPlan[] {
  const order: BranchPlan[] = [];
  for (let waiting = branches; waiting.length > 0; ) {
    const unfinished = new Set(waiting.map(({ output }) => output).filter((name) => !sources.has(name)));
    const blocked = ({ inputs }: BranchPlan): boolean => inputs.some((name) => unfinished.has(name));
    if (waiting.every(blocked)) {
      const names = [...unfinished].filter((name) => waiting.some(({ inputs }) => inputs.includes(name)));
      throw new PipelineError("pipeline", `the branches form a cycle through ${names.join(", ")}`);
    }
    order.push(...waiting.filter((branch) => !blocked(branch)));
    waiting = waiting.filter(blocked);
  }
  return order;
}
