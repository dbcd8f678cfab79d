/** Finds the fields that a stage reads, given those read after it. Fields that could make it fail are included. */

import type { FieldMask } from "../api/types.ts";
import { pathsRead } from "../expressions/syntax/analysis.ts";
import type { Expression, MapExpression, Path } from "../expressions/syntax/tree.ts";
import { maskAt, maskUnder, shapeOnly, unionMasks } from "./field-mask.ts";
import type { Stage } from "./stages.ts";

/** For a join, the result is a mask of the joined row. */
export function fieldsReadBefore(stage: Stage, after: FieldMask): FieldMask {
  switch (stage.kind) {
    case "join":
      return unionMasks([
        after,
        fieldsReadBy(stage.predicate, "all"),
        ...[...stage.index].map(([name, key]) => maskUnder([name], fieldsReadBy(key, "all"))),
      ]);
    case "select":
      return unionMasks([after, fieldsReadBy(stage.predicate, "all")]);
    case "merge":
      return unionMasks(stage.fragments.map((fragment) => fieldsReadBy(fragment, after)));
    case "assign":
      return fieldsReadBy(stage.map, after);
    case "unwind":
      return unionMasks([after, fieldsReadBy(stage.path, "all")]);
    case "gather":
      return unionMasks([after, fieldsReadBy(stage.key, "all"), fieldsReadBy(stage.path, "all")]);
    case "groupBy":
      return readsDocuments(after)
        ? "all"
        : unionMasks([fieldsReadBy(stage.key, "all"), fieldsReadBy(stage.value, "all")]);
    case "distinct":
      return "all";
  }
}

export function readsDocuments(after: FieldMask): boolean {
  return maskAt(after, ["documents"]) !== undefined;
}

/** The keys of a path, or `undefined` if it has any other kind of step. */
export function plainKeys({ steps }: Path): string[] | undefined {
  const keys = steps.flatMap((step) => (step.kind === "key" ? [step.key] : []));
  return keys.length === steps.length ? keys : undefined;
}

function fieldsReadBy(tree: Expression, wanted: FieldMask): FieldMask {
  if (tree.kind === "map") return fieldsReadByMap(tree, wanted);
  const keys = tree.kind === "path" ? plainKeys(tree) : undefined;
  return keys === undefined
    ? unionMasks(pathsRead(tree).map((path) => maskUnder(path, "all")))
    : maskUnder(keys, wanted);
}

function fieldsReadByMap(tree: MapExpression, wanted: FieldMask): FieldMask {
  const paths = tree.entries.map(({ key }) => (typeof key === "string" ? [key] : plainKeys(key)));
  // What a filter, index or wildcard writes depends on the rest of the map.
  if (paths.includes(undefined)) return unionMasks(pathsRead(tree).map((path) => maskUnder(path, "all")));
  // A write fails on a parent that is not a map.
  const built = unionMasks([wanted, ...paths.map((keys = []) => maskUnder(keys.slice(0, -1), shapeOnly))]);
  return unionMasks(
    tree.entries.map(({ value }, index) => {
      const part = maskAt(built, paths[index] ?? []);
      const unread = part === undefined && value.kind === "path" && plainKeys(value) !== undefined;
      return unread ? shapeOnly : fieldsReadBy(value, part ?? shapeOnly);
    }),
  );
}
