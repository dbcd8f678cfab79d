/** Decides what one entry wants of one target. It reads through a `World`, and writes nothing. */
import { sameJson } from "../../../formats/json.ts";
import type { Entry } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import { checkForm, checkIdentity, type Draft, isEmpty, predict, sameContent } from "../decide/apply-in-memory.ts";
import { isOutOfScope, outOfScope } from "../decide/secret-scope.ts";
import { type Subject, supposing, type World } from "../observe/object-reader.ts";
import type { OutputShare } from "./output-budget.ts";
import { renderDraft } from "./render-patch.ts";
import { readSource } from "./sources.ts";

export interface Planning {
  readonly world: World;
  readonly share: OutputShare;
  /** The server's dry run of an apply. Without it, an apply is predicted here, as nearly as can be. */
  readonly rehearseApply?: (draft: Draft) => Promise<Subject>;
}

export interface Plan {
  readonly draft: Draft;
  readonly predicted: Subject;
}

const maxRounds = 5;

export async function draftFor(entry: Entry, target: Subject, { world, share }: Planning): Promise<Draft> {
  let leaks = false;
  const seen = supposing(target, {
    ...world,
    read: async (read) => {
      const found = await world.read(read);
      leaks ||= found.some((source) => isOutOfScope(source, target, entry.targets));
      return found;
    },
  });
  const sources = [];
  // One at a time, so that of several missing sources it is always the first that is reported.
  for (const source of entry.sources) sources.push(await readSource(source, target, seen));
  const draft = await renderDraft(
    { text: entry.text, type: entry.type, target, dot: [target, ...sources] },
    seen,
    share,
  );
  if (leaks && !isEmpty(draft.body)) throw outOfScope(target);
  return draft;
}

/** The write that `entry` wants, or `undefined` if the target is in sync. Throws `Failure`. */
export async function planEntry(entry: Entry, target: Subject, planning: Planning): Promise<Plan | undefined> {
  const { world, rehearseApply } = planning;
  const outcomeOf = async (object: Subject, draft: Draft): Promise<Subject> => {
    if (draft.type !== "apply" || rehearseApply === undefined || isEmpty(draft.body))
      return predict(object, draft, world);
    checkForm(draft);
    return rehearseApply(draft);
  };
  const draft = await draftFor(entry, target, planning);
  const predicted = await outcomeOf(target, draft);
  if (sameContent(target, predicted)) return undefined;
  checkIdentity(target, predicted);

  let last = draft;
  const again = async (object: Subject): Promise<Subject> => {
    const next = await draftFor(entry, object, planning);
    // An apply states the outcome, so the same one again changes nothing.
    if (next.type === "apply" && sameJson(next.body, last.body)) return object;
    last = next;
    return outcomeOf(object, next);
  };
  if (await settles(predicted, again)) return { draft, predicted };
  throw new Failure(
    "NotIdempotent",
    `the patch still changes the target after ${maxRounds} rounds, so nothing is written; guard an append, a counter or a generated value with an if`,
  );
}

/** Whether patching the result of a first round again and again comes to rest. A round that fails has come to rest. */
export async function settles(first: Subject, again: (object: Subject) => Promise<Subject>): Promise<boolean> {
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
