/**
 * Lineage of an expression: which parts of its value may be copied from a source, and which are volatile (depend on
 * `@now` or `@rnd`).
 */
import type { FieldPath } from "../api/types.ts";
import { isDeterministic } from "../expressions/syntax/analysis.ts";
import type { Expression, Filter, MapExpression, Operation, Path, Step } from "../expressions/syntax/tree.ts";

/** Applies to the field `at` and everything below it. Without `copies`, it means that the field is volatile. */
export interface FieldFact {
  readonly at: FieldPath;
  readonly copies?: { readonly source: number; readonly path: FieldPath };
}

export type Lineage = readonly FieldFact[];

export interface Scope {
  readonly row: Lineage;
  readonly element: Lineage;
  /** Called for every path that is read, with the lineage of its root and of its value. */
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

/** Stages can multiply facts, so more than `maxFacts` collapse into one. */
export function deduplicated(lineage: Lineage): Lineage {
  const unique = [...new Map(lineage.map((fact) => [JSON.stringify([fact.at, fact.copies]), fact])).values()];
  return unique.length > maxFacts ? computedFrom(unique) : unique;
}

export function lineageUnder(path: FieldPath, lineage: Lineage): Lineage {
  return lineage.map((fact) => ({ ...fact, at: [...path, ...fact.at] }));
}

export function lineageAt(lineage: Lineage, path: FieldPath): Lineage {
  return lineage.flatMap(({ at, copies }): FieldFact[] => {
    if (at.some((key, depth) => key !== null && (path[depth] ?? key) !== key)) return [];
    const rest = at.slice(path.length);
    if (copies === undefined) return [{ at: rest }];
    return [{ at: rest, copies: { source: copies.source, path: [...copies.path, ...path.slice(at.length)] } }];
  });
}

/** The lineage after `value` is written at `path`. Only a path of plain keys is sure to replace what was there. */
export function afterWrite(lineage: Lineage, path: FieldPath, value: Lineage): Lineage {
  const replaced = ({ at }: FieldFact): boolean => path.every((key, depth) => key !== null && at[depth] === key);
  return [...lineage.filter((fact) => !replaced(fact)), ...lineageUnder(path, value)];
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
      return deduplicated(
        only === undefined || only === "map" ? lineageUnder([null], items) : [...items, ...lineageUnder([null], items)],
      );
    }
    case "map":
      return deduplicated(ofMap(tree, scope));
    case "operator":
      return deduplicated(ofOperation(tree, scope));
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
    value = lineageAt(value, fieldOf([step]));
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
    const next = path.length === 0 ? built.concat(lineage) : afterWrite(built, path, lineage);
    return next.length > maxFacts ? deduplicated(next) : next;
  }, []);
}

function ofOperation(tree: Operation, scope: Scope): Lineage {
  const { name, args } = tree;
  const of = (arg: Expression | undefined, inner = scope): Lineage => (arg === undefined ? [] : lineageOf(arg, inner));
  const [first, second] = args;
  switch (name) {
    case "@cond":
      return args.flatMap((arg, index) => (index === 0 ? computedFrom(of(arg)) : of(arg)));
    case "@switch":
      return args.flatMap((arg, index) => (index % 2 === 0 ? computedFrom(of(arg)) : of(arg)));
    case "@definedOr":
    case "@list":
    case "@dict":
      return args.flatMap((arg) => of(arg));
    case "@enumerate":
      return lineageUnder([null, "value"], lineageAt(of(first), [null]));
    case "@setField":
      if (first?.kind !== "path") return [];
      return afterWrite(first.root === "$" ? scope.row : scope.element, fieldOf(first.steps), of(second));
    case "@map":
    case "@filter":
    case "@sortBy":
    case "@any":
    case "@all":
    case "@none": {
      const list = of(second);
      const item = lineageAt(list, [null]);
      const element = name === "@sortBy" ? [...lineageUnder(["a"], item), ...lineageUnder(["b"], item)] : item;
      const result = of(first, { ...scope, element });
      const length = computedFrom(list.filter(({ at }) => at.length === 0));
      if (name === "@map") return [...length, ...lineageUnder([null], result)];
      return [...(name === "@filter" || name === "@sortBy" ? list : length), ...computedFrom(result)];
    }
    default: {
      const operands = args.flatMap((arg) => of(arg));
      return isDeterministic(tree) ? computedFrom(operands) : volatile;
    }
  }
}
