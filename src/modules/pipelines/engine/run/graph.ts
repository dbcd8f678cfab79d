/** Compiles wired branches to a list of nodes, from which any number of dataflows can be started. */
import type { ControllerInput, FieldMask, SourceReads } from "../contract/types.ts";
import { compilePredicate, type Language } from "../expressions/expression.ts";
import { isDeterministic } from "../expressions/syntax/analysis.ts";
import type { Expression } from "../expressions/syntax/tree.ts";
import { type BranchPlan, nameOf, type Wiring } from "../plan/branches.ts";
import { maskAt, shapeOnly, unionMasks } from "../plan/field-mask.ts";
import { demandBefore, readsDocuments } from "../plan/fields-read.ts";
import type { JoinPlan } from "../plan/join-plan.ts";
import { locationOf, type Stage } from "../plan/stages.ts";
import { compileJoin } from "./join/join.ts";
import { groups } from "./stages/group.ts";
import { distinctRows, gathering, groupingBy } from "./stages/groupings.ts";
import { finalCheck, perRow, unionOf } from "./stages/per-row.ts";
import { assignFragments, mergeFragments } from "./stages/project.ts";
import { compileUnwind } from "./stages/unwind.ts";
import type { Operator, Site } from "./state/table.ts";

export interface Node {
  readonly location: string;
  /** Places of earlier nodes. */
  readonly inputs: readonly number[];
  /** What later nodes read of its rows. */
  readonly demand: FieldMask;
  /** Whether a refresh gives it all the rows of its inputs again. */
  readonly volatile: boolean;
  /** A source has none. */
  readonly create?: (site: Site) => Operator;
}

export interface Circuit {
  /** The sources come first, each at its own place. */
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

export function buildCircuit(
  text: ControllerInput,
  wiring: Wiring,
  joins: ReadonlyMap<BranchPlan, readonly JoinPlan[]>,
  language: Language,
): Circuit {
  const demands = demandsOf(wiring);
  const nodes: Node[] = text.sources.map((source, place) => ({
    location: `sources[${place}]`,
    inputs: [],
    demand: unionMasks(demands.sources.get(nameOf(source)) ?? []),
    volatile: false,
  }));
  const add = (node: Node): number => nodes.push(node) - 1;
  const merged = (inputs: readonly number[], location: string, demand: FieldMask): number =>
    inputs.length === 1 ? (inputs[0] ?? 0) : add({ location, inputs, demand, volatile: false, create: unionOf });

  const [ends, stages] = [new Map<BranchPlan, number>(), new Map<BranchPlan, number[]>()];
  const streams = new Map<string, number>();
  const writersOf = (name: string): BranchPlan[] => wiring.branches.filter(({ output }) => output === name);
  const written = (name: string): number => {
    const writers = writersOf(name).map((branch) => ends.get(branch) ?? 0);
    const node = streams.get(name) ?? merged(writers, "pipeline", unionMasks(demands.streams.get(name) ?? []));
    streams.set(name, node);
    return node;
  };
  const read = (name: string): number => wiring.sources.get(name) ?? written(name);

  for (const branch of wiring.order) {
    const [before = "all", ...after] = demands.branches.get(branch) ?? [];
    const plans = joins.get(branch);
    let last = plans === undefined ? merged(branch.inputs.map(read), branch.location, before) : -1;
    const places = branch.stages.map((stage, place) => {
      const [location, demand] = [locationOf(stage), after[place] ?? "all"];
      if (stage.kind !== "join") {
        last = add({ location, demand, inputs: [last], ...compileStage(stage, demand, language) });
        return last;
      }
      for (const plan of plans ?? []) {
        const trees = [...plan.conjuncts, ...plan.sides.flatMap(({ terms }) => terms.map(({ tree }) => tree))];
        last = add({
          location,
          demand: plan === plans?.at(-1) ? demand : before,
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
    stages.set(branch, places);
  }

  const targets = wiring.targets.map((name) => {
    const [writer, another] = writersOf(name);
    const stage = another === undefined ? writer?.stages.at(-1) : undefined;
    const location = stage === undefined ? `pipeline output ${name}` : locationOf(stage);
    const check = finalCheck(location, language.limits.outputBytes);
    const create = (site: Site): Operator => perRow(site, check);
    return add({ location, inputs: [written(name)], demand: "all", volatile: false, create });
  });
  return {
    nodes,
    sourceKinds: text.sources.map(({ kind }) => kind),
    reads: text.sources.map((source, place) => ({
      all: nodes[place]?.demand ?? "all",
      toFilter: demandToSelect(wiring, nameOf(source)),
    })),
    filters: new Set(wiring.branches.flatMap((branch) => stages.get(branch)?.[filtersOf(branch).length - 1] ?? [])),
    timers: wiring.timers,
    targets,
    stages: wiring.branches.map((branch) => stages.get(branch) ?? []),
  };
}

interface Demands {
  /** Those of each reader. */
  readonly sources: ReadonlyMap<string, readonly FieldMask[]>;
  readonly streams: ReadonlyMap<string, readonly FieldMask[]>;
  /** Before the first stage, and after each. */
  readonly branches: ReadonlyMap<BranchPlan, readonly FieldMask[]>;
}

function demandsOf(wiring: Wiring): Demands {
  const sources = new Map<string, FieldMask[]>();
  const streams = new Map(wiring.targets.map((name): [string, FieldMask[]] => [name, ["all"]]));
  const branches = new Map<BranchPlan, FieldMask[]>();
  for (const branch of wiring.order.toReversed()) {
    let demand = unionMasks(streams.get(branch.output) ?? []);
    const backwards = [demand];
    for (const stage of branch.stages.toReversed()) {
      demand = demandBefore(stage, demand);
      backwards.push(demand);
    }
    branches.set(branch, backwards.reverse());
    for (const name of branch.inputs) {
      const readers = wiring.sources.has(name) ? sources : streams;
      readers.set(name, [...(readers.get(name) ?? []), demandOnInput(branch, name, demand)]);
    }
  }
  return { sources, streams, branches };
}

function demandOnInput({ stages }: BranchPlan, name: string, beforeFirstStage: FieldMask): FieldMask {
  return stages[0]?.kind === "join" ? (maskAt(beforeFirstStage, [name]) ?? shapeOnly) : beforeFirstStage;
}

/** The joins and selections that a branch starts with. */
function filtersOf({ stages }: BranchPlan): readonly Stage[] {
  const other = stages.findIndex(({ kind }) => kind !== "join" && kind !== "select");
  return other < 0 ? stages : stages.slice(0, other);
}

function demandToSelect({ branches }: Wiring, source: string): FieldMask | undefined {
  const readers = branches.filter(({ inputs }) => inputs.includes(source));
  if (readers.some((branch) => filtersOf(branch).length === 0)) return undefined;
  const before = (branch: BranchPlan): FieldMask =>
    filtersOf(branch).reduceRight((after: FieldMask, stage) => demandBefore(stage, after), shapeOnly);
  return unionMasks(readers.map((branch) => demandOnInput(branch, source, before(branch))));
}

function compileStage(
  stage: Exclude<Stage, { kind: "join" }>,
  demand: FieldMask,
  language: Language,
): Pick<Node, "volatile" | "create"> {
  const using = <Part>(
    trees: readonly Expression[],
    operator: (site: Site, part: Part) => Operator,
    part: Part,
  ): Pick<Node, "volatile" | "create"> => ({
    volatile: !trees.every(isDeterministic),
    create: (site) => operator(site, part),
  });
  switch (stage.kind) {
    case "select": {
      const holds = compilePredicate(stage.predicate, language);
      return using([stage.predicate], perRow, (row, context) => (holds(row, context) ? row : undefined));
    }
    case "merge":
      return using(stage.fragments, perRow, mergeFragments(stage.fragments, language));
    case "assign":
      return using([stage.map], perRow, assignFragments(stage.map, language));
    case "unwind":
      return { volatile: false, create: compileUnwind(stage.path, language) };
    case "gather":
      return using([stage.key], groups, gathering(stage, language));
    case "groupBy":
      return using([stage.key, stage.value], groups, groupingBy(stage, readsDocuments(demand), language));
    case "distinct":
      return using([], groups, distinctRows);
  }
}
