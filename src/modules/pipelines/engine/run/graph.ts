/** Compiles the planned branches to a graph of nodes, from which any number of dataflows can be started. */
import type { ControllerInput, FieldMask, Language, SourceReads } from "../api/types.ts";
import { compilePredicate } from "../expressions/expression.ts";
import { isDeterministic } from "../expressions/syntax/analysis.ts";
import type { Expression } from "../expressions/syntax/tree.ts";
import { type BranchGraph, type BranchPlan, nameOf } from "../plan/branches.ts";
import { maskAt, shapeOnly, unionMasks } from "../plan/field-mask.ts";
import { fieldsReadBefore, readsDocuments } from "../plan/fields-read.ts";
import type { JoinPlan } from "../plan/join-plan.ts";
import { locationOf, type Stage } from "../plan/stages.ts";
import { compileJoin } from "./join/join.ts";
import { groupOperator } from "./stages/group.ts";
import { distinctGrouping, gatherGrouping, groupByGrouping } from "./stages/groupings.ts";
import { checkOutputRow, perRow, unionOf } from "./stages/per-row.ts";
import { assignFragments, mergeFragments } from "./stages/project.ts";
import { compileUnwind } from "./stages/unwind.ts";
import type { NodeContext, NodeOperator } from "./state/table.ts";

export interface Node {
  readonly location: string;
  /** Indexes of earlier nodes. */
  readonly inputs: readonly number[];
  /** What later nodes read of its rows. */
  readonly mask: FieldMask;
  /** Whether a refresh gives it all the rows of its inputs again. */
  readonly volatile: boolean;
  /** It is absent for a source node. */
  readonly create?: (node: NodeContext) => NodeOperator;
}

export interface Graph {
  /** In dependency order. The sources come first, so a source's index is also that of its node. */
  readonly nodes: readonly Node[];
  readonly sourceKinds: readonly string[];
  readonly reads: readonly SourceReads[];
  /** For each branch that starts with joins or selections, the last node of those. */
  readonly filters: ReadonlySet<number>;
  readonly timers: ReadonlySet<number>;
  /** The node of each target. */
  readonly targets: readonly number[];
  /** The last node of each stage of each branch. */
  readonly stages: readonly (readonly number[])[];
}

export function buildGraph(
  controller: ControllerInput,
  branchGraph: BranchGraph,
  joins: ReadonlyMap<BranchPlan, readonly JoinPlan[]>,
  language: Language,
): Graph {
  const masks = masksOf(branchGraph);
  const nodes: Node[] = controller.sources.map((source, index) => ({
    location: `sources[${index}]`,
    inputs: [],
    mask: unionMasks(masks.sources.get(nameOf(source)) ?? []),
    volatile: false,
  }));
  const add = (node: Node): number => nodes.push(node) - 1;
  const merged = (inputs: readonly number[], location: string, mask: FieldMask): number =>
    inputs.length === 1 ? (inputs[0] ?? 0) : add({ location, inputs, mask, volatile: false, create: unionOf });

  const [ends, stages] = [new Map<BranchPlan, number>(), new Map<BranchPlan, number[]>()];
  const streams = new Map<string, number>();
  const writersOf = (name: string): BranchPlan[] => branchGraph.branches.filter(({ output }) => output === name);
  const written = (name: string): number => {
    const writers = writersOf(name).map((branch) => ends.get(branch) ?? 0);
    const node = streams.get(name) ?? merged(writers, "pipeline", unionMasks(masks.streams.get(name) ?? []));
    streams.set(name, node);
    return node;
  };
  const read = (name: string): number => branchGraph.sources.get(name) ?? written(name);

  for (const branch of branchGraph.order) {
    const [before = "all", ...after] = masks.branches.get(branch) ?? [];
    const plans = joins.get(branch);
    let last = plans === undefined ? merged(branch.inputs.map(read), branch.location, before) : -1;
    const lastNodes = branch.stages.map((stage, index) => {
      const [location, mask] = [locationOf(stage), after[index] ?? "all"];
      if (stage.kind !== "join") {
        last = add({ location, mask, inputs: [last], ...compileStage(stage, mask, language) });
        return last;
      }
      for (const plan of plans ?? []) {
        const trees = [...plan.conjuncts, ...plan.sides.flatMap(({ terms }) => terms.map(({ tree }) => tree))];
        last = add({
          location,
          mask: plan === plans?.at(-1) ? mask : before,
          inputs: plan.sides.map(({ names }, side) =>
            plan.kind === "left" && side === 0 ? last : read(names[0] ?? ""),
          ),
          volatile: !trees.every(isDeterministic),
          create: compileJoin(plan, language),
        });
      }
      return last;
    });
    ends.set(branch, last);
    stages.set(branch, lastNodes);
  }

  const targets = branchGraph.targets.map((name) => {
    const [writer, another] = writersOf(name);
    const stage = another === undefined ? writer?.stages.at(-1) : undefined;
    const location = stage === undefined ? `pipeline output ${name}` : locationOf(stage);
    const check = checkOutputRow(location, language.limits.outputBytes);
    const create = (node: NodeContext): NodeOperator => perRow(node, check);
    return add({ location, inputs: [written(name)], mask: "all", volatile: false, create });
  });
  return {
    nodes,
    sourceKinds: controller.sources.map(({ kind }) => kind),
    reads: controller.sources.map((source, index) => ({
      all: nodes[index]?.mask ?? "all",
      toFilter: fieldsReadToFilter(branchGraph, nameOf(source)),
    })),
    filters: new Set(
      branchGraph.branches.flatMap((branch) => stages.get(branch)?.[filtersOf(branch).length - 1] ?? []),
    ),
    timers: branchGraph.timers,
    targets,
    stages: branchGraph.branches.map((branch) => stages.get(branch) ?? []),
  };
}

interface Masks {
  /** For each name, the mask of each branch that reads it. */
  readonly sources: ReadonlyMap<string, readonly FieldMask[]>;
  readonly streams: ReadonlyMap<string, readonly FieldMask[]>;
  /** Before the first stage, and after each. */
  readonly branches: ReadonlyMap<BranchPlan, readonly FieldMask[]>;
}

function masksOf(branchGraph: BranchGraph): Masks {
  const sources = new Map<string, FieldMask[]>();
  const streams = new Map(branchGraph.targets.map((name): [string, FieldMask[]] => [name, ["all"]]));
  const branches = new Map<BranchPlan, FieldMask[]>();
  for (const branch of branchGraph.order.toReversed()) {
    let mask = unionMasks(streams.get(branch.output) ?? []);
    const backwards = [mask];
    for (const stage of branch.stages.toReversed()) {
      mask = fieldsReadBefore(stage, mask);
      backwards.push(mask);
    }
    branches.set(branch, backwards.reverse());
    for (const name of branch.inputs) {
      const readers = branchGraph.sources.has(name) ? sources : streams;
      readers.set(name, [...(readers.get(name) ?? []), maskOfInput(branch, name, mask)]);
    }
  }
  return { sources, streams, branches };
}

function maskOfInput({ stages }: BranchPlan, name: string, beforeFirstStage: FieldMask): FieldMask {
  return stages[0]?.kind === "join" ? (maskAt(beforeFirstStage, [name]) ?? shapeOnly) : beforeFirstStage;
}

/** The joins and selections that a branch starts with. */
function filtersOf({ stages }: BranchPlan): readonly Stage[] {
  const other = stages.findIndex(({ kind }) => kind !== "join" && kind !== "select");
  return other < 0 ? stages : stages.slice(0, other);
}

function fieldsReadToFilter({ branches }: BranchGraph, source: string): FieldMask | undefined {
  const readers = branches.filter(({ inputs }) => inputs.includes(source));
  if (readers.some((branch) => filtersOf(branch).length === 0)) return undefined;
  const before = (branch: BranchPlan): FieldMask =>
    filtersOf(branch).reduceRight((after: FieldMask, stage) => fieldsReadBefore(stage, after), shapeOnly);
  return unionMasks(readers.map((branch) => maskOfInput(branch, source, before(branch))));
}

function compileStage(
  stage: Exclude<Stage, { kind: "join" }>,
  mask: FieldMask,
  language: Language,
): Pick<Node, "volatile" | "create"> {
  const stageNode = <Part>(
    trees: readonly Expression[],
    operator: (node: NodeContext, part: Part) => NodeOperator,
    part: Part,
  ): Pick<Node, "volatile" | "create"> => ({
    volatile: !trees.every(isDeterministic),
    create: (node) => operator(node, part),
  });
  switch (stage.kind) {
    case "select": {
      const holds = compilePredicate(stage.predicate, language);
      return stageNode([stage.predicate], perRow, (row, context) => (holds(row, context) ? row : undefined));
    }
    case "merge":
      return stageNode(stage.fragments, perRow, mergeFragments(stage.fragments, language));
    case "assign":
      return stageNode([stage.map], perRow, assignFragments(stage.map, language));
    case "unwind":
      return { volatile: false, create: compileUnwind(stage.path, language) };
    case "gather":
      return stageNode([stage.key], groupOperator, gatherGrouping(stage, language));
    case "groupBy":
      return stageNode([stage.key, stage.value], groupOperator, groupByGrouping(stage, readsDocuments(mask), language));
    case "distinct":
      return stageNode([], groupOperator, distinctGrouping);
  }
}
