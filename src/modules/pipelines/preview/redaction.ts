/** Which of a preview's values may come from a Secret. */
import { stringifyJson } from "../../../formats/json.ts";
import { kindStem } from "../../../kube/objects/known-kinds.ts";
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
  const controllers = operators.flatMap(({ name, spec }) =>
    spec.controllers.map((one) => ({ ...one, operator: name })),
  );
  const kinds = new Set([kindStem("Secret")]);
  const ownerKeys = new Set<string>();
  for (const kind of kinds) {
    for (const { operator, name, sources, target, targets = [] } of controllers) {
      if (!sources.some((source) => kindStem(source.kind) === kind)) continue;
      ownerKeys.add(ownerKey(operator, name));
      for (const one of target ? [target] : targets) kinds.add(kindStem(one.kind));
    }
  }
  return { ownerKeys: [...ownerKeys], program: stringifyJson(operators.map(({ spec }) => spec)) };
}
