/** Carries lineage forwards, from the sources through every stage to the targets. */
import type { FieldPath } from "../contract/types.ts";
import type { Expression } from "../expressions/syntax/tree.ts";
import type { Wiring } from "./branches.ts";
import {
  bounded,
  computedFrom,
  fieldOf,
  type Lineage,
  lineageOf,
  partOf,
  placed,
  type Scope,
  written,
} from "./expression-lineage.ts";
import type { Stage } from "./stages.ts";

export function volatileFields(wiring: Wiring, ofSources: readonly (readonly FieldPath[])[]): FieldPath[][] {
  const seed = (source: number): Lineage => (ofSources[source] ?? []).map((at) => ({ at }));
  return trace(wiring, seed).map((lineage) => outermost(lineage.map(({ at }) => at)));
}

export function copiedFields(wiring: Wiring, target: number, source: number): FieldPath[] {
  const inPlace = (trace(wiring, copyOf(source))[target] ?? []).filter(
    ({ at, copies }) => copies?.path.length === at.length && at.every((key, depth) => key === copies.path[depth]),
  );
  return outermost(inPlace.map(({ at }) => at));
}

export function readsManagedFields(wiring: Wiring, source: number): boolean {
  let named = false;
  trace(wiring, copyOf(source), ({ steps }, root, value) => {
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

/** Tracing cannot pause, so a pipeline far beyond any real one gets a coarse answer instead of a slow one. */
const maxKeysTraced = 50_000;

function trace(wiring: Wiring, seed: (source: number) => Lineage, onRead: Scope["onRead"] = () => {}): Lineage[] {
  let keysLeft = maxKeysTraced;
  const streams = new Map<string, Lineage>();
  const read = (name: string): Lineage => {
    const source = wiring.sources.get(name);
    return source === undefined ? (streams.get(name) ?? []) : seed(source);
  };
  for (const { inputs, output, stages } of wiring.order) {
    const joined = stages[0]?.kind === "join";
    const before: Lineage = inputs.flatMap((name) => placed(joined ? [name] : [], read(name)));
    const after = stages.reduce((row, stage) => {
      keysLeft -= row.reduce((sum, { at, copies }) => sum + 1 + at.length + (copies?.path.length ?? 0), 0);
      return bounded(lineageAfter(stage, { row: keysLeft < 0 ? computedFrom(row) : row, element: [], onRead }));
    }, before);
    streams.set(output, bounded([...(streams.get(output) ?? []), ...after]));
  }
  return wiring.targets.map((name) => streams.get(name) ?? []);
}

/** Predicates and keys add nothing to a row. They are traced for what they read. */
function lineageAfter(stage: Stage, scope: Scope): Lineage {
  const { row } = scope;
  const of = (tree: Expression): Lineage => lineageOf(tree, scope);
  switch (stage.kind) {
    case "join":
      for (const [name, key] of stage.index) lineageOf(key, { ...scope, row: partOf(row, [name]) });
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
      return written(row, fieldOf(stage.path.steps), partOf(of(stage.path), [null]));
    case "gather":
      of(stage.key);
      return written(row, fieldOf(stage.path.steps), placed([null], of(stage.path)));
    case "groupBy":
      return [
        ...placed(["key"], of(stage.key)),
        ...placed(["values", null], of(stage.value)),
        ...placed(["documents", null], row),
      ];
    case "distinct":
      return row;
  }
}
