/** Compiles a controller's pipeline: `plan/` decides what to do without touching a row, and `run/` does it. */

import { PipelineError } from "./contract/errors.ts";
import { type CompileOptions, type ControllerInput, defaultLimits, type Program } from "./contract/types.ts";
import type { Language } from "./expressions/expression.ts";
import { type BranchPlan, mayHaveRows, nameOf, wire } from "./plan/branches.ts";
import { describeJoin, scanWarnings, strayPathWarnings } from "./plan/join-explain.ts";
import { type JoinPlan, planJoin } from "./plan/join-plan.ts";
import { copiedFields, readsManagedFields, volatileFields } from "./plan/pipeline-lineage.ts";
import { locationOf } from "./plan/stages.ts";
import { RunningCircuit } from "./run/dataflow.ts";
import { buildCircuit } from "./run/graph.ts";
import { Meter } from "./run/state/meter.ts";

/** Throws `PipelineError`. Every error and warning, then and later, starts with `controller "NAME", `. */
export function compileController(text: ControllerInput, options: CompileOptions = {}): Program {
  const owner = `controller ${JSON.stringify(text.name)}`;
  const limits = { ...defaultLimits, ...options.limits };
  try {
    return compile(text, owner, { dialect: text.dialect, limits, operators: options.operators });
  } catch (error) {
    if (!(error instanceof PipelineError)) throw error;
    const { location, message } = error;
    const problem = location === "" ? message : message.slice(`${location}: `.length);
    throw new PipelineError(`${owner}, ${location || "pipeline"}`, problem, { cause: error });
  }
}

function compile(text: ControllerInput, owner: string, language: Language): Program {
  const wiring = wire(text, language);
  const triggers = new Set(text.sources.filter(({ type }) => type !== "Watcher").map(nameOf));
  const warnings = [...wiring.warnings];
  const joins = new Map<BranchPlan, JoinPlan[]>();
  for (const branch of wiring.branches) {
    const [stage] = branch.stages;
    if (stage?.kind !== "join") continue;
    const plans = planJoin(stage, branch.inputs, locationOf(stage));
    joins.set(branch, plans);
    warnings.push(...strayPathWarnings(stage, branch.inputs));
    warnings.push(...plans.flatMap((plan) => scanWarnings(plan, triggers, locationOf(stage))));
  }
  const circuit = buildCircuit(text, wiring, joins, language);
  return {
    branches: wiring.branches.map((branch) => ({
      inputs: branch.inputs,
      output: branch.output,
      stages: branch.stages.map(({ kind, name, location }) => ({
        name,
        location,
        plan: kind === "join" ? (joins.get(branch) ?? []).flatMap(describeJoin) : [],
      })),
    })),
    warnings: warnings.map((warning) => `${owner}, ${warning}`),
    reads: (source) => circuit.reads[source] ?? { all: "all", toFilter: undefined },
    readsManagedFields: (source) => readsManagedFields(wiring, source),
    volatileFields: (ofSources) => volatileFields(wiring, ofSources),
    copiedFields: (target, source) => copiedFields(wiring, target, source),
    mayHaveRows: (target, isEmpty) => mayHaveRows(wiring, target, isEmpty),
    start: (environment) => new RunningCircuit(circuit, new Meter(owner, language.limits, environment)),
  };
}
