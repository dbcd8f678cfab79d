/** Which of a preview's values may come from a Secret. */
import { stringifyJson } from "../../../formats/json.ts";
import { ownerKey } from "../api/ownership-annotation.ts";
import type { SourceSpec, TargetSpec } from "../api/schema.ts";
import type { NamedSpec } from "../spec/documents.ts";

export interface Redaction {
  /** Of the controllers whose values may come from a Secret. */
  readonly ownerKeys: readonly string[];
  /** The text of the Operators. Whatever stands in it is no secret. */
  readonly program: string;
}

/**
 * A controller is fed by a Secret if it reads one, or reads a view or a kind that such a controller writes. `operators`
 * should have both the present and the new specs, since a value that goes was written by the present one.
 */
export function redactionFor(operators: readonly NamedSpec[]): Redaction {
  // A kind may be written in any case, or as its plural, so this is only the start of its name.
  const stemOf = ({ kind }: Pick<SourceSpec | TargetSpec, "kind">): string =>
    kind.toLowerCase().replace(/[iesy]+$/, "");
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
