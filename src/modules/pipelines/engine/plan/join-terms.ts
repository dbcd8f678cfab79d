/** Finds, among the conjuncts of a join's predicate, the conditions that an index can answer. */
import { canonicalJson } from "../../../../formats/json.ts";
import { isDeterministic, pathsRead } from "../expressions/syntax/analysis.ts";
import type { Expression } from "../expressions/syntax/tree.ts";

/** An expression over one side of a join. It gives each row of that side a set of keys. */
export interface Term {
  readonly side: number;
  readonly tree: Expression;
  /** One key for a `value`; one for each of a list's `elements`; the label a `selector` requires; all `labels`. */
  readonly role: "value" | "elements" | "selector" | "labels";
  /** For a key given under `index`: the input whose own object is `$`. */
  readonly object?: string;
}

/** Terms that must have a key in common for a tuple to match. */
export type Edge = readonly Term[];

export function conjunctsOf(tree: Expression): Expression[] {
  if (tree.kind === "operator" && tree.name === "@and") return tree.args.flatMap(conjunctsOf);
  return tree.kind === "literal" && tree.value === true ? [] : [tree];
}

/** Those of `names` whose objects the expression can read. */
export function namesRead(tree: Expression, names: readonly string[]): string[] {
  const paths = pathsRead(tree);
  return names.filter((name) => paths.some(([first]) => first === undefined || first === name));
}

/** The only side that the expression reads, if there is exactly one. `sides` holds each side's input names. */
export function sideOf(tree: Expression, sides: readonly (readonly string[])[]): number | undefined {
  if (!isDeterministic(tree)) return undefined;
  const read = sides.flatMap((names, side) => (namesRead(tree, names).length > 0 ? [side] : []));
  return read.length === 1 ? read[0] : undefined;
}

const roles = new Map<string, readonly [Term["role"], Term["role"]]>([
  ["@eq", ["value", "value"]],
  ["@in", ["value", "elements"]],
  ["@selector", ["selector", "labels"]],
]);

/** More keys would hardly narrow a probe, and the conjuncts left over are still checked on each tuple. */
const maxTerms = 256;

/** Equalities that share a term become one edge, which keeps one term for each side. */
export function edgesOf(conjuncts: readonly Expression[], sides: readonly (readonly string[])[]): Edge[] {
  let edges: Edge[] = [];
  for (const conjunct of conjuncts) {
    const kinds = conjunct.kind === "operator" ? roles.get(conjunct.name) : undefined;
    if (conjunct.kind !== "operator" || kinds === undefined) continue;
    const terms = conjunct.args.flatMap((tree, index): Term[] => {
      const side = sideOf(tree, sides);
      return side === undefined ? [] : [{ side, tree, role: kinds[index] ?? "value" }];
    });
    if (terms.length !== 2 || terms[0]?.side === terms[1]?.side) continue;
    const texts = isEquality(terms) ? terms.map(({ tree }) => expressionText(tree)) : [];
    const linked = edges.filter(
      (edge) => isEquality(edge) && edge.some(({ tree }) => texts.includes(expressionText(tree))),
    );
    edges = [...edges.filter((edge) => !linked.includes(edge)), [...linked.flat(), ...terms]];
    if (edges.flat().length >= maxTerms) break;
  }
  return edges.map((edge) => edge.filter((term) => edge.find(({ side }) => side === term.side) === term));
}

export function isEquality(edge: Edge): boolean {
  return edge.every(({ role }) => role === "value");
}

const expressionTexts = new WeakMap<Expression, string>();

/** Prints an expression. Two expressions print the same exactly when they differ only in their locations. */
export function expressionText(tree: Expression): string {
  const text = expressionTexts.get(tree) ?? printExpression(tree);
  expressionTexts.set(tree, text);
  return text;
}

function printExpression(tree: Expression): string {
  switch (tree.kind) {
    case "literal":
      return canonicalJson(tree.value);
    case "path": {
      const steps = tree.steps.map((step) => {
        if (step.kind === "key") return /^[\w-]+$/.test(step.key) ? `.${step.key}` : `[${JSON.stringify(step.key)}]`;
        if (step.kind === "index") return `[${step.index}]`;
        return step.kind === "wildcard" ? "[*]" : `[${canonicalJson(step)}]`;
      });
      return tree.root + steps.join("");
    }
    case "list":
      return `[${tree.items.map(printExpression).join(", ")}]`;
    case "map": {
      const entries = tree.entries.map(
        ({ key, value }) =>
          `${typeof key === "string" ? JSON.stringify(key) : printExpression(key)}: ${printExpression(value)}`,
      );
      return `{${entries.join(", ")}}`;
    }
    case "operator":
      return `${tree.name}(${tree.args.map(printExpression).join(", ")})`;
  }
}
