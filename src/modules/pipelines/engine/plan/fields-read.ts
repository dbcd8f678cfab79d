/** Carries a demand backwards through a stage. Whatever could make the stage fail is demanded too. */
import { pathsRead } from "../expressions/syntax/analysis.ts";
import type { Expression, MapExpression, Path } from "../expressions/syntax/tree.ts";
import { type Demand, shapeOnly, under, union, within } from "./field-mask.ts";
import type { Stage } from "./stages.ts";

/** For a join, the demand is on the joined row. */
export function demandBefore(stage: Stage, after: Demand): Demand {
  switch (stage.kind) {
    case "join":
      return union([
        after,
        demandOf(stage.predicate, "all"),
        ...[...stage.index].map(([name, key]) => under([name], demandOf(key, "all"))),
      ]);
    case "select":
      return union([after, demandOf(stage.predicate, "all")]);
    case "merge":
      return union(stage.fragments.map((fragment) => demandOf(fragment, after)));
    case "assign":
      return demandOf(stage.map, after);
    case "unwind":
      return union([after, demandOf(stage.path, "all")]);
    case "gather":
      return union([after, demandOf(stage.key, "all"), demandOf(stage.path, "all")]);
    case "groupBy":
      return readsDocuments(after) ? "all" : union([demandOf(stage.key, "all"), demandOf(stage.value, "all")]);
    case "distinct":
      return "all";
  }
}

export function readsDocuments(after: Demand): boolean {
  return within(after, ["documents"]) !== undefined;
}

/** The keys of a path that consists of nothing else. */
export function plainKeys({ steps }: Path): string[] | undefined {
  const keys = steps.flatMap((step) => (step.kind === "key" ? [step.key] : []));
  return keys.length === steps.length ? keys : undefined;
}

function demandOf(tree: Expression, wanted: Demand): Demand {
  if (tree.kind === "map") return demandOfMap(tree, wanted);
  const keys = tree.kind === "path" ? plainKeys(tree) : undefined;
  return keys === undefined ? union(pathsRead(tree).map((path) => under(path, "all"))) : under(keys, wanted);
}

function demandOfMap(tree: MapExpression, wanted: Demand): Demand {
  const places = tree.entries.map(({ key }) => (typeof key === "string" ? [key] : plainKeys(key)));
  // What a filter, index or wildcard writes depends on the rest of the map.
  if (places.includes(undefined)) return union(pathsRead(tree).map((path) => under(path, "all")));
  // A write fails on a parent that is not a map.
  const built = union([wanted, ...places.map((keys = []) => under(keys.slice(0, -1), shapeOnly))]);
  return union(
    tree.entries.map(({ value }, place) => {
      const part = within(built, places[place] ?? []);
      const unread = part === undefined && value.kind === "path" && plainKeys(value) !== undefined;
      return unread ? shapeOnly : demandOf(value, part ?? shapeOnly);
    }),
  );
}
