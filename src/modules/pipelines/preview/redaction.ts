/** Which of a preview's values may come from a Secret. */
import { stringifyJson } from "../../../formats/json.ts";
import { ownerKey } from "../api/ownership-annotation.ts";
import type { NamedSpec } from "../spec/documents.ts";

export interface Redaction {
  /** The owner keys of the controllers whose values may come from a Secret. */
  readonly ownerKeys: readonly string[];
  /** The Operators' text. Words that appear in it are not secret. */
  readonly program: string;
}

/**
 * Finds the controllers that read a Secret, directly or through views and objects that such controllers write. Pass
 * both the old and the new specs, since a removed value was written by the old one.
 */
export function redactionFor(operators: readonly NamedSpec[]): Redaction {
  // A kind may be spelt in any case or as its plural, so compare stems.
  const stemOf = ({ kind }: { readonly kind: string }): string => kind.toLowerCase().replace(/[iesy]+$/, "");
  const controllers = operators.flatMap(({ name, spec }) =>
    spec.controllers.map((one) => ({ ...one, operator: name })),
  );
  const kinds = new Set([stemOf({ kind: "Secret" })]);
  const ownerKeys = new Set<string>();
  for (const kind of kinds) {
    for (const { operator, name, sources, target, targets = [] } of controllers) {
      if (!sources.some((source) => stemOf(source) === kind)) continue;
      ownerKeys.add(ownerKey(operator, name));
      for (const one of target ? [target] : targets) kinds.add(stemOf(one));
    }
  }
  return { ownerKeys: [...ownerKeys], program: stringifyJson(operators.map(({ spec }) => spec)) };
}
