/** Carries a demand backwards through a stage. Whatever could make the stage fail is demanded too. */

import type { FieldMask } from "../contract/types.ts";
import { pathsRead } from "../expressions/syntax/analysis.ts";
import type { Expression, MapExpression, Path } from "../expressions/syntax/tree.ts";
import { maskAt, maskUnder, shapeOnly, unionMasks } from "./field-mask.ts";
import type { Stage } from "./stages.ts";

/** For a join, the demand is on the joined row. */
export function demandBefore(stage: Stage, after: FieldMask): FieldMask {
  switch (stage.kind) {
    case "join":
      return unionMasks([
        after,
        demandOf(stage.predicate, "all"),
        ...[...stage.index].map(([name, key]) => maskUnder([name], demandOf(key, "all"))),
      ]);
    case "select":
      return unionMasks([after, demandOf(stage.predicate, "all")]);
    case "merge":
      return unionMasks(stage.fragments.map((fragment) => demandOf(fragment, after)));
    case "assign":
      return demandOf(stage.map, after);
    case "unwind":
      return unionMasks([after, demandOf(stage.path, "all")]);
    case "gather":
      return unionMasks([after, demandOf(stage.key, "all"), demandOf(stage.path, "all")]);
    case "groupBy":
      return readsDocuments(after) ? "all" : unionMasks([demandOf(stage.key, "all"), demandOf(stage.value, "all")]);
    case "distinct":
      return "all";
  }
}

export function readsDocuments(after: FieldMask): boolean {
  return maskAt(after, ["documents"]) !== undefined;
}

/** The keys of a path that consists of nothing else. */
export function plainKeys({ steps }: Path): string[] | undefined {
  const keys = steps.flatMap((step) => (step.kind === "key" ? [step.key] : []));
  return keys.length === steps.length ? keys : undefined;
}

function demandOf(tree: Expression, wanted: FieldMask): FieldMask {
  if (tree.kind === "map") return demandOfMap(tree, wanted);
  const keys = tree.kind === "path" ? plainKeys(tree) : undefined;
  return keys === undefined
    ? unionMasks(pathsRead(tree).map((path) => maskUnder(path, "all")))
    : maskUnder(keys, wanted);
}

function demandOfMap(tree: MapExpression, wanted: FieldMask): FieldMask {
  const places = tree.entries.map(({ key }) => (typeof key === "string" ? [key] : plainKeys(key)));
  // What a filter, index or wildcard writes depends on the rest of the map.
  if (places.includes(undefined)) return unionMasks(pathsRead(tree).map((path) => maskUnder(path, "all")));
  // A write fails on a parent that is not a map.
  const built = unionMasks([wanted, ...places.map((keys = []) => maskUnder(keys.slice(0, -1), shapeOnly))]);
  return unionMasks(
    tree.entries.map(({ value }, place) => {
      const part = maskAt(built, places[place] ?? []);
      const unread = part === undefined && value.kind === "path" && plainKeys(value) !== undefined;
      return unread ? shapeOnly : demandOf(value, part ?? shapeOnly);
    }),
  );
}
