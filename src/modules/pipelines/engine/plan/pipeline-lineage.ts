/** Carries lineage forwards, from the sources through every stage to the targets. */
import type { FieldPath } from "../api/types.ts";
import type { Expression } from "../expressions/syntax/tree.ts";
import type { BranchGraph } from "./branches.ts";
import {
  afterWrite,
  computedFrom,
  deduplicated,
  fieldOf,
  type Lineage,
  lineageAt,
  lineageOf,
  lineageUnder,
  type Scope,
} from "./expression-lineage.ts";
import type { Stage } from "./stages.ts";

export function volatileFields(branchGraph: BranchGraph, ofSources: readonly (readonly FieldPath[])[]): FieldPath[][] {
  const seed = (source: number): Lineage => (ofSources[source] ?? []).map((at) => ({ at }));
  return trace(branchGraph, seed).map((lineage) => outermost(lineage.map(({ at }) => at)));
}

export function copiedFields(branchGraph: BranchGraph, target: number, source: number): FieldPath[] {
  const inPlace = (trace(branchGraph, copyOf(source))[target] ?? []).filter(
    ({ at, copies }) => copies?.path.length === at.length && at.every((key, depth) => key === copies.path[depth]),
  );
  return outermost(inPlace.map(({ at }) => at));
}

export function readsManagedFields(branchGraph: BranchGraph, source: number): boolean {
  let named = false;
  trace(branchGraph, copyOf(source), ({ steps }, root, value) => {
    const searched = steps.some(({ kind }) => kind === "descend") && fieldOf(steps).includes("managedFields");
    named ||= (searched ? root : value).some(({ copies }) => {
      if (copies === undefined) return false;
      return searched || ((copies.path[0] ?? "metadata") === "metadata" && copies.path[1] === "managedFields");
    });
  });
  return named;
}

function copyOf(source: number): (other: number) => Lineage {
  return (other) => (other === source ? [{ at: [], copies: { source, path: [] } }] : []);
}

function outermost(paths: readonly FieldPath[]): FieldPath[] {
  const covers = (outer: FieldPath, inner: FieldPath): boolean =>
    outer.length <= inner.length && outer.every((key, depth) => key === null || key === inner[depth]);
  return paths.filter((path) => !paths.some((other) => other !== path && covers(other, path)));
}

/** Tracing blocks the event loop, so a huge pipeline gets a coarse answer instead of a slow one. */
const maxKeysTraced = 50_000;

function trace(
  branchGraph: BranchGraph,
  seed: (source: number) => Lineage,
  onRead: Scope["onRead"] = () => {},
): Lineage[] {
  let keysLeft = maxKeysTraced;
  const streams = new Map<string, Lineage>();
  const read = (name: string): Lineage => {
    const source = branchGraph.sources.get(name);
    return source === undefined ? (streams.get(name) ?? []) : seed(source);
  };
  for (const { inputs, output, stages } of branchGraph.order) {
    const joined = stages[0]?.kind === "join";
    const before: Lineage = inputs.flatMap((name) => lineageUnder(joined ? [name] : [], read(name)));
    const after = stages.reduce((row, stage) => {
      keysLeft -= row.reduce((sum, { at, copies }) => sum + 1 + at.length + (copies?.path.length ?? 0), 0);
      return deduplicated(lineageAfter(stage, { row: keysLeft < 0 ? computedFrom(row) : row, element: [], onRead }));
    }, before);
    streams.set(output, deduplicated([...(streams.get(output) ?? []), ...after]));
  }
  return branchGraph.targets.map((name) => streams.get(name) ?? []);
}

/** Predicates and keys add nothing to a row. They are traced for what they read. */
function lineageAfter(stage: Stage, scope: Scope): Lineage {
  const { row } = scope;
  const of = (tree: Expression): Lineage => lineageOf(tree, scope);
  switch (stage.kind) {
    case "join":
      for (const [name, key] of stage.index) lineageOf(key, { ...scope, row: lineageAt(row, [name]) });
      of(stage.predicate);
      return row;
    case "select":
      of(stage.predicate);
      return row;
    case "merge":
      return stage.fragments.flatMap(of);
    case "assign":
      return of(stage.map);
    case "unwind":
      return afterWrite(row, fieldOf(stage.path.steps), lineageAt(of(stage.path), [null]));
    case "gather":
      of(stage.key);
      return afterWrite(row, fieldOf(stage.path.steps), lineageUnder([null], of(stage.path)));
    case "groupBy":
      return [
        ...lineageUnder(["key"], of(stage.key)),
        ...lineageUnder(["values", null], of(stage.value)),
        ...lineageUnder(["documents", null], row),
      ];
    case "distinct":
      return row;
  }
}
