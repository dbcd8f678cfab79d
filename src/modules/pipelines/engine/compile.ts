/** Compiles a controller's pipeline to a `Program`, and a target's `createWhen` to a `Condition`. */

import { type Json, type JsonObject, withoutNulls } from "../../../formats/json.ts";
import type { Dialect } from "./api/dialect.ts";
import { PipelineError } from "./api/errors.ts";
import {
  type CompileOptions,
  type ControllerInput,
  defaultLimits,
  type Environment,
  type FieldPath,
  type Language,
  type Program,
} from "./api/types.ts";
import { compilePredicate, parseExpression } from "./expressions/expression.ts";
import { pathsRead } from "./expressions/syntax/analysis.ts";
import { createContext } from "./expressions/values/context.ts";
import { type BranchPlan, mayHaveRows, nameOf, planBranches } from "./plan/branches.ts";
import { describeJoin, scanWarnings, unknownInputWarnings } from "./plan/join-explain.ts";
import { type JoinPlan, planJoin } from "./plan/join-plan.ts";
import { copiedFields, readsManagedFields, volatileFields } from "./plan/pipeline-lineage.ts";
import { locationOf } from "./plan/stages.ts";
import { RunningDataflow } from "./run/dataflow.ts";
import { buildGraph } from "./run/graph.ts";
import { Meter } from "./run/state/meter.ts";

/** Throws `PipelineError`. Every error and warning, at compile time or later, starts with `controller "NAME", `. */
export function compileController(controller: ControllerInput, options: CompileOptions = {}): Program {
  const messagePrefix = `controller ${JSON.stringify(controller.name)}`;
  const limits = { ...defaultLimits, ...options.limits };
  try {
    return compile(controller, messagePrefix, { dialect: controller.dialect, limits, operators: options.operators });
  } catch (error) {
    if (!(error instanceof PipelineError)) throw error;
    const { location, message } = error;
    const problem = location === "" ? message : message.slice(`${location}: `.length);
    throw new PipelineError(`${messagePrefix}, ${location || "pipeline"}`, problem, { cause: error });
  }
}

function compile(controller: ControllerInput, messagePrefix: string, language: Language): Program {
  const branchGraph = planBranches(controller, language);
  const triggers = new Set(controller.sources.filter(({ type }) => type !== "Watcher").map(nameOf));
  const warnings = [...branchGraph.warnings];
  const joins = new Map<BranchPlan, JoinPlan[]>();
  for (const branch of branchGraph.branches) {
    const [stage] = branch.stages;
    if (stage?.kind !== "join") continue;
    const plans = planJoin(stage, branch.inputs, locationOf(stage));
    joins.set(branch, plans);
    warnings.push(...unknownInputWarnings(stage, branch.inputs));
    warnings.push(...plans.flatMap((plan) => scanWarnings(plan, triggers, locationOf(stage))));
  }
  const graph = buildGraph(controller, branchGraph, joins, language);
  return {
    branches: branchGraph.branches.map((branch) => ({
      inputs: branch.inputs,
      output: branch.output,
      stages: branch.stages.map(({ kind, name, location }) => ({
        name,
        location,
        plan: kind === "join" ? (joins.get(branch) ?? []).flatMap(describeJoin) : [],
      })),
    })),
    warnings: warnings.map((warning) => `${messagePrefix}, ${warning}`),
    reads: (source) => graph.reads[source] ?? { all: "all", toFilter: undefined },
    readsManagedFields: (source) => readsManagedFields(branchGraph, source),
    volatileFields: (ofSources) => volatileFields(branchGraph, ofSources),
    copiedFields: (target, source) => copiedFields(branchGraph, target, source),
    mayHaveRows: (target, isEmpty) => mayHaveRows(branchGraph, target, isEmpty),
    start: (environment) => new RunningDataflow(graph, new Meter(messagePrefix, language.limits, environment)),
  };
}

/** A predicate on an output row, such as a target's `createWhen`. */
export interface Condition {
  readonly reads: readonly FieldPath[];
  /** Throws `EvaluationError`. */
  holds(row: JsonObject, environment: Environment): boolean;
}

/** In every dialect it is false while a field that it reads is missing. Throws `PipelineError`. */
export function compileCondition(json: Json, location: string, dialect: Dialect, options?: CompileOptions): Condition {
  const limits = { ...defaultLimits, ...options?.limits };
  const language = { dialect: { ...dialect, toleratesNull: true }, limits, operators: options?.operators };
  const tree = parseExpression(json, location, language);
  const test = compilePredicate(tree, language);
  return {
    reads: pathsRead(tree),
    // A path that was missing from a source is null in the row.
    holds: (row, environment) => test(withoutNulls(row), createContext(environment, limits)),
  };
}
