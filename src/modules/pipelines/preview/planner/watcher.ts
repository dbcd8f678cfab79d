import { stringifyJson } from "../../../../formats/json.ts";
import { plannedObjectOf } from "../../../../runtime/plan/ledger.ts";
import type { Watcher } from "../../../../runtime/plan/watchers.ts";
import type { Operator } from "../../api/kind.ts";
import { parseControllers } from "../../spec/parse.ts";

/** Views count as kinds, so that a Secret's value is followed through them. */
export function watcherOf(operator: Operator): Watcher {
  const controllers = parseControllers(operator.metadata.name, operator.spec.controllers);
  const sources = controllers.flatMap(({ sources }) => sources.filter(({ type }) => type === "Watcher"));
  const kinds = [...controllers.flatMap(({ targets }) => targets), ...(operator.status?.written ?? [])];
  return {
    object: plannedObjectOf(operator),
    reads: sources.map(({ kind, namespace, labelSelector }) => ({ kind, namespace, labelSelector })),
    writes: kinds.map(({ kind }) => ({ kind })),
    makesNames: true,
    text: stringifyJson(operator.spec),
  };
}
