/** A CEL expression is true, false or an error, so it takes two formulas to say what becomes of one. */
import { and, atomic, type Formula, not, or } from "../logic/formula.ts";

/** Where neither holds, it is an error, and the server refuses the object. */
export interface RuleOutcome {
  readonly yes: Formula;
  readonly no: Formula;
}

export function decided(isDefined: Formula, truth: Formula): RuleOutcome {
  return { yes: and(isDefined, truth), no: and(isDefined, not(truth)) };
}

/**
 * The outcome of an expression that is not understood. It is an error without `needs`, and equal texts have equal
 * outcomes.
 */
export function unknown(text: string, needs: Formula): RuleOutcome {
  return decided(and(needs, atomic({ key: `${text} is no error` })), atomic({ key: text }));
}

export function negated({ yes, no }: RuleOutcome): RuleOutcome {
  return { yes: no, no: yes };
}

/** A false operand decides, even beside an error. */
export function both(parts: readonly RuleOutcome[]): RuleOutcome {
  return { yes: and(...parts.map(({ yes }) => yes)), no: or(...parts.map(({ no }) => no)) };
}

export function chosen({ yes, no }: RuleOutcome, first: RuleOutcome, second: RuleOutcome): RuleOutcome {
  return { yes: or(and(yes, first.yes), and(no, second.yes)), no: or(and(yes, first.no), and(no, second.no)) };
}
