/** Static analysis of an expression: the paths that it reads, whether it is deterministic, and what it costs. */
import type { Expression, Filter, Step } from "./tree.ts";

/** The expressions directly inside one. The keys of a map are not among them. */
export function partsOf(tree: Expression): readonly Expression[] {
  switch (tree.kind) {
    case "literal":
    case "path":
      return [];
    case "list":
      return tree.items;
    case "map":
      return tree.entries.map(({ value }) => value);
    case "operator":
      return tree.args;
  }
}

/**
 * The leading map keys of each `$` path, where `[]` is the whole row. Rows that are equal at and below all of these
 * give the same result. Paths in filters are included, and `@setField` reads its whole root.
 */
export function pathsRead(tree: Expression): string[][] {
  const inParts = partsOf(tree).flatMap(pathsRead);
  if (tree.kind === "path") return [...(tree.root === "$" ? [prefixOf(tree.steps)] : []), ...inSteps(tree.steps)];
  if (tree.kind === "map") {
    return [...inParts, ...tree.entries.flatMap(({ key }) => (typeof key === "string" ? [] : inSteps(key.steps)))];
  }
  const written = tree.kind === "operator" && tree.name === "@setField" ? tree.args[0] : undefined;
  return written?.kind === "path" && written.root === "$" ? [[], ...inParts] : inParts;
}

function prefixOf(steps: readonly Step[]): string[] {
  const keys: string[] = [];
  for (const step of steps) {
    if (step.kind !== "key") break;
    keys.push(step.key);
  }
  return keys;
}

function inSteps(steps: readonly Step[]): string[][] {
  return steps.flatMap((step) => (step.kind === "filter" ? inFilter(step.test) : []));
}

function inFilter(test: Filter): string[][] {
  switch (test.kind) {
    case "constant":
      return [];
    case "read":
      return [...(test.root === "$" ? [prefixOf(test.steps)] : []), ...inSteps(test.steps)];
    case "not":
      return inFilter(test.test);
    case "and":
    case "or":
      return test.tests.flatMap(inFilter);
    case "compare":
      return [...inFilter(test.left), ...inFilter(test.right)];
  }
}

/** Whether it is free of `@now` and `@rnd`. */
export function isDeterministic(tree: Expression): boolean {
  if (tree.kind === "operator" && (tree.name === "@now" || tree.name === "@rnd")) return false;
  return partsOf(tree).every(isDeterministic);
}

const plainStepsPerStep = 4;

/**
 * The steps that one pass over an expression costs, whichever branches it takes. Charging them at once keeps counting
 * out of the closures, which charge only for work that grows with the data.
 */
export function stepCost(tree: Expression): number {
  const own = tree.kind === "path" ? 1 + Math.floor(tree.steps.length / plainStepsPerStep) : 1;
  return partsOf(tree).reduce((sum, part) => sum + stepCost(part), own);
}
