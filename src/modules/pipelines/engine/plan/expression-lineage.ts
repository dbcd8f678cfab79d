/** Which parts of an expression's value may be copies from a source, and which may depend on the time or on chance. */
import type { FieldPath } from "../contract/types.ts";
import { isDeterministic } from "../expressions/syntax/analysis.ts";
import type { Expression, Filter, MapExpression, Operation, Path, Step } from "../expressions/syntax/tree.ts";

/** Holds for the field `at` and for all below it. With no `copies`, it says that the field is volatile. */
export interface Fact {
  readonly at: FieldPath;
  readonly copies?: { readonly source: number; readonly path: FieldPath };
}

export type Lineage = readonly Fact[];

export interface Scope {
  readonly row: Lineage;
  readonly element: Lineage;
  /** Is told of every path that is read, with the lineage of what it starts from and of what it gives. */
  readonly onRead: (path: Path, root: Lineage, value: Lineage) => void;
}

const volatile: Lineage = [{ at: [] }];
const maxFacts = 1024;

function isVolatile(lineage: Lineage): boolean {
  return lineage.some(({ copies }) => copies === undefined);
}

/** The lineage of a value that is computed from these, and copies nothing. */
export function computedFrom(lineage: Lineage): Lineage {
  return isVolatile(lineage) ? volatile : [];
}

/** Drops repeats. Stages can multiply facts, so too many are summed up in one. */
export function bounded(lineage: Lineage): Lineage {
  const unique = [...new Map(lineage.map((fact) => [JSON.stringify([fact.at, fact.copies]), fact])).values()];
  return unique.length > maxFacts ? computedFrom(unique) : unique;
}

export function placed(path: FieldPath, lineage: Lineage): Lineage {
  return lineage.map((fact) => ({ ...fact, at: [...path, ...fact.at] }));
}

export function partOf(lineage: Lineage, path: FieldPath): Lineage {
  return lineage.flatMap(({ at, copies }): Fact[] => {
    if (at.some((key, depth) => key !== null && (path[depth] ?? key) !== key)) return [];
    const rest = at.slice(path.length);
    if (copies === undefined) return [{ at: rest }];
    return [{ at: rest, copies: { source: copies.source, path: [...copies.path, ...path.slice(at.length)] } }];
  });
}

/** After `value` is written at `path`. Only a write to a certain place is sure to replace what was there. */
export function written(lineage: Lineage, path: FieldPath, value: Lineage): Lineage {
  const replaced = ({ at }: Fact): boolean => path.every((key, depth) => key !== null && at[depth] === key);
  return [...lineage.filter((fact) => !replaced(fact)), ...placed(path, value)];
}

export function fieldOf(steps: readonly Step[]): FieldPath {
  return steps.map((step) => (step.kind === "key" ? step.key : null));
}

export function lineageOf(tree: Expression, scope: Scope): Lineage {
  switch (tree.kind) {
    case "literal":
      return [];
    case "path":
      return ofPath(tree, scope);
    case "list": {
      const items = tree.items.flatMap((item) => lineageOf(item, scope));
      const only = tree.items.length === 1 ? tree.items[0]?.kind : undefined;
      if (only === "list") return items;
      return bounded(
        only === undefined || only === "map" ? placed([null], items) : [...items, ...placed([null], items)],
      );
    }
    case "map":
      return bounded(ofMap(tree, scope));
    case "operator":
      return bounded(ofOperation(tree, scope));
  }
}

function ofPath(path: Path, scope: Scope): Lineage {
  const root = path.root === "$" ? scope.row : scope.element;
  const value = follow(root, path.steps, scope.row);
  scope.onRead(path, root, value);
  return value;
}

function follow(root: Lineage, steps: readonly Step[], row: Lineage): Lineage {
  let value = root;
  for (const step of steps) {
    if (step.kind === "descend") return computedFrom(value);
    value = partOf(value, fieldOf([step]));
    if (step.kind === "filter" && isVolatile(ofFilter(step.test, value, row))) return volatile;
  }
  return value;
}

function ofFilter(test: Filter, candidate: Lineage, row: Lineage): Lineage {
  switch (test.kind) {
    case "constant":
      return [];
    case "read":
      return follow(test.root === "@" ? candidate : row, test.steps, row);
    case "not":
      return ofFilter(test.test, candidate, row);
    case "compare":
      return [test.left, test.right].flatMap((operand) => ofFilter(operand, candidate, row));
    case "and":
    case "or":
      return test.tests.flatMap((inner) => ofFilter(inner, candidate, row));
  }
}

function ofMap({ entries }: MapExpression, scope: Scope): Lineage {
  return entries.reduce<Lineage>((built, { key, value }) => {
    const path = typeof key === "string" ? [key] : fieldOf(key.steps);
    const lineage = lineageOf(value, scope);
    const next = path.length === 0 ? built.concat(lineage) : written(built, path, lineage);
    return next.length > maxFacts ? bounded(next) : next;
  }, []);
}

function ofOperation(tree: Operation, scope: Scope): Lineage {
  const { name, args } = tree;
  const of = (arg: Expression | undefined, inner = scope): Lineage => (arg === undefined ? [] : lineageOf(arg, inner));
  const [first, second] = args;
  switch (name) {
    case "@cond":
      return args.flatMap((arg, place) => (place === 0 ? computedFrom(of(arg)) : of(arg)));
    case "@switch":
      return args.flatMap((arg, place) => (place % 2 === 0 ? computedFrom(of(arg)) : of(arg)));
    case "@definedOr":
    case "@list":
    case "@dict":
      return args.flatMap((arg) => of(arg));
    case "@enumerate":
      return placed([null, "value"], partOf(of(first), [null]));
    case "@setField":
      if (first?.kind !== "path") return [];
      return written(first.root === "$" ? scope.row : scope.element, fieldOf(first.steps), of(second));
    case "@map":
    case "@filter":
    case "@sortBy":
    case "@any":
    case "@all":
    case "@none": {
      const list = of(second);
      const item = partOf(list, [null]);
      const element = name === "@sortBy" ? [...placed(["a"], item), ...placed(["b"], item)] : item;
      const result = of(first, { ...scope, element });
      const length = computedFrom(list.filter(({ at }) => at.length === 0));
      if (name === "@map") return [...length, ...placed([null], result)];
      return [...(name === "@filter" || name === "@sortBy" ? list : length), ...computedFrom(result)];
    }
    default: {
      const operands = args.flatMap((arg) => of(arg));
      return isDeterministic(tree) ? computedFrom(operands) : volatile;
    }
  }
}
