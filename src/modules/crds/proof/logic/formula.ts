/** Propositional formulas about one object, and a search for their models. */
import type { Json } from "../../../../formats/json.ts";
import type { Verdict } from "../../schema/validate.ts";
import type { Test } from "./fits.ts";
import { type Constraint, solve } from "./solver.ts";

/** A statement with no parts. Two that have one key are one. */
export interface Atom {
  readonly key: string;
  /** Set if the atom says that the value at some location passes a test. */
  readonly about?: { readonly location: string; readonly type: string; readonly test: Test };
  /** Its truth for a given object, if that can be told. */
  readonly on?: (root: Json) => Verdict;
}

interface Literal {
  readonly atom: Atom;
  readonly is: boolean;
}

interface Junction {
  readonly needsAll: boolean;
  readonly parts: readonly Formula[];
}

export type Formula = boolean | Literal | Junction;

/** The atoms that make a formula true whatever the others are, by key. */
export type Model = ReadonlyMap<string, Literal>;

/** A search that leaves `work` above zero was complete. */
export interface Budget {
  work: number;
}

export function atomic(atom: Atom): Formula {
  return { atom, is: true };
}

function junction(needsAll: boolean, all: readonly Formula[]): Formula {
  const parts: Formula[] = [];
  for (const part of all) {
    if (part === !needsAll) return part;
    if (typeof part === "boolean") continue;
    if ("parts" in part && part.needsAll === needsAll) parts.push(...part.parts);
    else parts.push(part);
  }
  return parts.length > 1 ? { needsAll, parts } : (parts[0] ?? needsAll);
}

export function and(...parts: readonly Formula[]): Formula {
  return junction(true, parts);
}

export function or(...parts: readonly Formula[]): Formula {
  return junction(false, parts);
}

export function not(formula: Formula): Formula {
  if (typeof formula === "boolean") return !formula;
  return "atom" in formula
    ? { atom: formula.atom, is: !formula.is }
    : { needsAll: !formula.needsAll, parts: formula.parts.map(not) };
}

export function sizeOf(formula: Formula): number {
  return typeof formula === "object" && "parts" in formula
    ? formula.parts.reduce<number>((sum, part) => sum + sizeOf(part), 0)
    : 1;
}

/** What is left to decide. A part that the known atoms do not touch stays the same object. */
export function reduced(formula: Formula, truthOf: (atom: Atom) => Verdict): Formula {
  if (typeof formula === "boolean") return formula;
  if ("atom" in formula) {
    const truth = truthOf(formula.atom);
    return truth === undefined ? formula : truth === formula.is;
  }
  const parts = formula.parts.map((part) => reduced(part, truthOf));
  return parts.every((part, index) => part === formula.parts[index]) ? formula : junction(formula.needsAll, parts);
}

export function isTrueIn(model: Model, formula: Formula): boolean {
  return reduced(formula, ({ key }) => model.get(key)?.is) === true;
}

export function constraintsOn(location: string, model: Model): Constraint[] {
  const constraints: Constraint[] = [];
  for (const { atom, is } of model.values())
    if (atom.about?.location === location) constraints.push({ test: atom.about.test, passes: is });
  return constraints;
}

function partsOf(formula: Formula): readonly Formula[] {
  return typeof formula === "object" && "parts" in formula && formula.needsAll ? formula.parts : [formula];
}

function firstLiteral(formula: Formula): Literal {
  const node = formula as Literal | Junction;
  return "atom" in node ? node : firstLiteral(node.parts[0] as Formula);
}

/** Splits cases, leftmost first, and drops each that asks the impossible of one value. */
export function* modelsOf(formula: Formula, budget: Budget, model: Model = new Map()): Generator<Model> {
  if (formula === true) yield model;
  if (typeof formula === "boolean") return;
  const parts = partsOf(formula);
  const forced = parts.filter((part) => typeof part === "object" && "atom" in part);
  const { atom, is } = firstLiteral(formula);
  for (const literals of forced.length > 0 ? [forced] : [[{ atom, is }], [{ atom, is: !is }]]) {
    if (budget.work <= 0) return;
    const wider = new Map(model);
    for (const literal of literals) wider.set(literal.atom.key, literal);
    budget.work -= wider.size;
    const tested = new Map(literals.flatMap(({ atom: { about } }) => (about ? [[about.location, about.type]] : [])));
    if ([...tested].some(([location, type]) => !solve(type, constraintsOn(location, wider)))) continue;
    const left = parts.map((part) =>
      reduced(part, ({ key }) => {
        budget.work -= 1;
        return wider.get(key)?.is;
      }),
    );
    // What has just been touched comes first, so that a contradiction is met before unrelated cases multiply.
    const isTouched = (part: Formula, index: number): boolean => part !== parts[index];
    const rest = and(...left.filter(isTouched), ...left.filter((part, index) => !isTouched(part, index)));
    yield* modelsOf(rest, budget, wider);
  }
}
