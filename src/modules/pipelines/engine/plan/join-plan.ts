/**
 * Plans a `@join` as one inner join of its required inputs, followed by one left join for each soft input. For a change
 * to any side, a plan says in what order, and by which index, the other sides are probed.
 */
import { PipelineError } from "../api/errors.ts";
import type { Expression } from "../expressions/syntax/tree.ts";
import { conjunctsOf, type Edge, edgesOf, isEquality, namesRead, sideOf, type Term } from "./join-terms.ts";
import type { JoinStage } from "./stages.ts";

export interface JoinPlan {
  /** In a left join, side 0 is the previous join's output. Its rows that match nothing are kept, padded with a null. */
  readonly kind: "inner" | "left";
  readonly sides: readonly Side[];
  /** The ANDed parts of the predicate. All are checked on every tuple that the indexes find. */
  readonly conjuncts: readonly Expression[];
}

export interface Side {
  readonly names: readonly string[];
  /** The conjuncts that read this side alone. A row that fails one is in no index. */
  readonly filters: readonly Expression[];
  readonly terms: readonly Term[];
  /** The terms that form each index's key. An index with no terms holds all rows. */
  readonly indexes: readonly (readonly Term[])[];
  readonly probes: readonly Probe[];
}

export interface Probe {
  readonly side: number;
  readonly index: number;
  /** The lookup key: for each term of the index, a term of a side that was probed earlier. */
  readonly by: readonly Term[];
}

const maxInputs = 64;

export function planJoin(stage: JoinStage, inputs: readonly string[], location: string): JoinPlan[] {
  const { soft } = stage;
  const required = inputs.filter((name) => !soft.includes(name));
  if (required.length === 0) throw new PipelineError(location, "needs an input with rows that is not soft");
  if (inputs.length > maxInputs) throw new PipelineError(location, `takes at most ${maxInputs} inputs`);

  const conjuncts = conjunctsOf(stage.predicate).map((tree) => {
    const read = namesRead(tree, inputs);
    const lastSoft = soft.findLast((name) => read.includes(name));
    // As in SQL's ON clause, a condition on a required input alone decides what matches it, not whether it is kept.
    const inner = soft.length === 0 || (lastSoft === undefined && read.length > 1);
    return { tree, inner, decides: lastSoft === undefined ? soft : [lastSoft] };
  });
  const declared = (name: string | undefined, side: number): Term[] => {
    const tree = name === undefined ? undefined : stage.index.get(name);
    return name === undefined || tree === undefined ? [] : [{ side, tree, role: "value", object: name }];
  };

  const first = planSides(
    "inner",
    required.map((name) => [name]),
    conjuncts.filter(({ inner }) => inner).map(({ tree }) => tree),
    required.flatMap(declared),
  );
  const others = soft.map((name, position) => {
    const joined = [...required, ...soft.slice(0, position)];
    const partner = joined.find((other) => stage.index.has(other));
    return planSides(
      "left",
      [joined, [name]],
      conjuncts.filter(({ inner, decides }) => !inner && decides.includes(name)).map(({ tree }) => tree),
      [...declared(partner, 0), ...declared(name, 1)],
    );
  });
  return [first, ...others];
}

function planSides(
  kind: JoinPlan["kind"],
  names: readonly (readonly string[])[],
  conjuncts: readonly Expression[],
  declared: Edge,
): JoinPlan {
  const edges = [...(declared.length > 1 ? [declared] : []), ...edgesOf(conjuncts, names)];
  const indexes = names.map((): (readonly Term[])[] => []);
  const probes = names.map((_, start) =>
    orderFrom(start, names.length, edges).map(({ side, key, by }): Probe => {
      const known = indexes[side] ?? [];
      const found = known.findIndex(
        (other) => other.length === key.length && other.every((term, at) => term === key[at]),
      );
      return { side, index: found >= 0 ? found : known.push(key) - 1, by };
    }),
  );
  const used = new Set([...indexes.flat(2), ...probes.flat().flatMap(({ by }) => by)]);
  const filteredSides = conjuncts.map((tree) => sideOf(tree, names));
  const sides = names.map((own, side) => ({
    names: own,
    filters: conjuncts.filter((_, position) => filteredSides[position] === side),
    terms: [...used].filter((term) => term.side === side),
    indexes: indexes[side] ?? [],
    probes: probes[side] ?? [],
  }));
  return { kind, sides, conjuncts };
}

interface Lookup {
  readonly side: number;
  readonly key: readonly Term[];
  readonly by: readonly Term[];
}

/** Orders the probes greedily: next is the side whose key should match the fewest rows. */
function orderFrom(start: number, count: number, edges: readonly Edge[]): Lookup[] {
  const bound = new Set([start]);
  const order: Lookup[] = [];
  while (bound.size < count) {
    const best = Array.from({ length: count }, (_, side) => side)
      .filter((side) => !bound.has(side))
      .map((side) => lookupOf(side, bound, edges))
      .reduce((most, other) => (selectivity(other) > selectivity(most) ? other : most));
    bound.add(best.side);
    order.push(best);
  }
  return order;
}

/** Uses every equality with a bound side, but at most one multi-key edge, since two would multiply their keys. */
function lookupOf(side: number, bound: ReadonlySet<number>, edges: readonly Edge[]): Lookup {
  const usable = edges.flatMap((edge) => {
    const own = edge.find((term) => term.side === side);
    const other = edge.find((term) => bound.has(term.side));
    return own === undefined || other === undefined ? [] : [{ own, other, single: isEquality(edge) }];
  });
  const chosen = [...usable.filter(({ single }) => single), ...usable.filter(({ single }) => !single).slice(0, 1)];
  return { side, key: chosen.map(({ own }) => own), by: chosen.map(({ other }) => other) };
}

/** Many objects share a namespace, so it is less selective than any other key. */
function selectivity({ key }: Lookup): number {
  const isNamespace = ({ tree }: Term): boolean => {
    const last = tree.kind === "path" ? tree.steps.at(-1) : undefined;
    return last?.kind === "key" && last.key === "namespace";
  };
  return key.reduce((sum, term) => sum + (isNamespace(term) ? 1 : 4), 0);
}
