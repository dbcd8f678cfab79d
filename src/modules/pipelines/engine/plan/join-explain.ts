/** Describes a join's plan, and warns of scans and misspelled inputs. */
import { pathsRead } from "../expressions/syntax/analysis.ts";
import type { JoinPlan } from "./join-plan.ts";
import { conjunctsOf, expressionText, type Term } from "./join-terms.ts";
import type { JoinStage } from "./stages.ts";
import { suggest } from "./suggest.ts";

export function describeJoin({ kind, sides }: JoinPlan): string[] {
  const nameOf = (side: number): string => sides[side]?.names.join("+") ?? "";
  const keyOf = (terms: readonly Term[]): string => terms.map(describeTerm).join(", ");
  const lines = kind === "left" ? [`keep ${nameOf(0)} with a null where no ${nameOf(1)} matches`] : [];
  for (const [side, { filters, indexes }] of sides.entries()) {
    lines.push(...filters.map((tree) => `filter ${nameOf(side)} by ${expressionText(tree)}`));
    lines.push(...indexes.filter((key) => key.length > 0).map((key) => `index ${nameOf(side)} by ${keyOf(key)}`));
  }
  for (const [start, { probes }] of sides.entries()) {
    const steps = probes.map(({ side, by }) =>
      by.length === 0 ? `scan ${nameOf(side)}` : `probe ${nameOf(side)} with ${keyOf(by)}`,
    );
    if (steps.length > 0) lines.push(`when ${nameOf(start)} changes: ${steps.join("; then ")}`);
  }
  return lines;
}

function describeTerm({ tree, role, object }: Term): string {
  const text = object === undefined ? expressionText(tree) : `${expressionText(tree)} of ${object}`;
  return (
    { value: "", elements: "each item of ", selector: "a label required by ", labels: "each label of " }[role] + text
  );
}

/** `triggers` are the inputs that have only one row, so scanning them is cheap. */
export function scanWarnings({ sides }: JoinPlan, triggers: ReadonlySet<string>, location: string): string[] {
  const large = (side: number): string[] => sides[side]?.names.filter((name) => !triggers.has(name)) ?? [];
  const start = sides.findIndex((_, side) => large(side).length > 0);
  return (sides[start]?.probes ?? [])
    .filter(({ side, by }) => by.length === 0 && large(side).length > 0)
    .map(
      ({ side }) =>
        `${location}: no @eq, @in or @selector links ${large(start).join("+")} to ${large(side).join("+")}, ` +
        "so a change to one scans every row of the other",
    );
}

export function unknownInputWarnings({ predicate }: JoinStage, inputs: readonly string[]): string[] {
  return conjunctsOf(predicate).flatMap((tree) =>
    [...new Set(pathsRead(tree).flatMap((path) => path.slice(0, 1)))]
      .filter((name) => !inputs.includes(name))
      .map((name) => `${tree.location}: a path starts with "${name}", which is no input; ${suggest(name, inputs)}`),
  );
}
