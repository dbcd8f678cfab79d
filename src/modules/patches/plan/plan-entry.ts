/**
 * Works out the write that one entry needs on one target. This is not pure: a template looks objects up while it runs,
 * so its reads cannot be gathered first. They go through an `ObjectReader`. Nothing here stores anything.
 */
import { sameJson } from "../../../formats/json.ts";
import type { Entry } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import type { RenderedPatch } from "../api/patch-types.ts";
import { checkBodyType, checkIdentity } from "../decide/apply-in-memory.ts";
import { isEmpty, sameContent } from "../decide/content.ts";
import { isOutOfScope, outOfScopeFailure } from "../decide/secret-scope.ts";
import { type ObjectReader, withObjectReplaced } from "../observe/object-reader.ts";
import type { OutputReservation } from "./output-budget.ts";
import { predict } from "./predict.ts";
import { renderPatch } from "./run-template.ts";
import { readSource } from "./sources.ts";

export interface PlanContext {
  readonly reader: ObjectReader;
  readonly reservation: OutputReservation;
  /** Asks the server for a dry run of a server-side apply. Without it, the result is approximated in memory. */
  readonly dryRunApply?: (patch: RenderedPatch) => Promise<Unstructured>;
}

export interface Plan {
  readonly patch: RenderedPatch;
  readonly predicted: Unstructured;
}

const maxRounds = 5;

export async function renderEntry(
  entry: Entry,
  target: Unstructured,
  { reader, reservation }: PlanContext,
): Promise<RenderedPatch> {
  const { text, type, targets } = entry;
  let leaks = false;
  const sourceReader = withObjectReplaced(target, {
    ...reader,
    read: async (read) => {
      const found = await reader.read(read);
      leaks ||= found.some((source) => isOutOfScope(source, target, targets));
      return found;
    },
  });
  const sources = [];
  // One at a time, so that of several missing sources it is always the first that is reported.
  for (const source of entry.sources) sources.push(await readSource(source, target, sourceReader));
  const patch = await renderPatch({ text, type, target, dot: [target, ...sources] }, sourceReader, reservation);
  if (leaks && !isEmpty(patch.body)) throw outOfScopeFailure(target);
  return patch;
}

/** The write that `entry` wants, or `undefined` if the target is in sync. Throws `Failure`. */
export async function planEntry(entry: Entry, target: Unstructured, context: PlanContext): Promise<Plan | undefined> {
  const { reader, dryRunApply } = context;
  const outcomeOf = async (object: Unstructured, patch: RenderedPatch): Promise<Unstructured> => {
    if (patch.type !== "apply" || dryRunApply === undefined || isEmpty(patch.body))
      return predict(object, patch, reader);
    checkBodyType(patch);
    return dryRunApply(patch);
  };
  const patch = await renderEntry(entry, target, context);
  const predicted = await outcomeOf(target, patch);
  if (sameContent(target, predicted)) return undefined;
  checkIdentity(target, predicted);

  let last = patch;
  const again = async (object: Unstructured): Promise<Unstructured> => {
    const next = await renderEntry(entry, object, context);
    // Sending the same apply twice changes nothing, so it needs no second dry run.
    if (next.type === "apply" && sameJson(next.body, last.body)) return object;
    last = next;
    return outcomeOf(object, next);
  };
  if (await converges(predicted, again)) return { patch, predicted };
  throw new Failure(
    "NotIdempotent",
    `the patch still changes the target after ${maxRounds} rounds, so nothing is written; guard an append, a counter or a generated value with an if`,
  );
}

/** Whether repeating a patch on its `first` result stops changing the object. A round that fails changes nothing. */
export async function converges(
  first: Unstructured,
  again: (object: Unstructured) => Promise<Unstructured>,
): Promise<boolean> {
  let current = first;
  for (let round = 2; round <= maxRounds; round += 1) {
    const next = await again(current).catch((error: unknown) => {
      // An outage says nothing about the template.
      if (!(error instanceof Failure) || error.reason === "ApiUnavailable") throw error;
      return current;
    });
    if (sameContent(current, next)) return true;
    current = next;
  }
  return false;
}
