import { partsOf } from "./analysis.ts";
import type { Expression } from "./tree.ts";

const plainStepsPerStep = 4;

/**
 * The steps that one pass over an expression costs, whichever branches it takes. Charging them at once keeps counting
 * out of the closures, which charge only for work that grows with the data.
 */
export function weightOf(tree: Expression): number {
  const own = tree.kind === "path" ? 1 + Math.floor(tree.steps.length / plainStepsPerStep) : 1;
  return partsOf(tree).reduce((sum, part) => sum + weightOf(part), own);
}
