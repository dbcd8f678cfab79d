/** Decides the next change to a Redkey's queue of revisions. */

import { sameJson } from "../../../../formats/json.ts";
import { generationAnnotation } from "../../api/kind.ts";
import type { Phase, Revision } from "../../api/revision.ts";
import { isInMaintenance, isUnfinished, lastApplied, obsoleteRevisions, phaseOf } from "../../api/revision.ts";
import type { RevisionSpec } from "../../api/schema.ts";

export interface Queue {
  /** In the order of their sequence. */
  readonly revisions: readonly Revision[];
  readonly generation: number | undefined;
  readonly primaries: number;
  readonly isPaused: boolean;
}

export type QueueStep =
  | { readonly do: "create"; readonly sequence: number }
  | { readonly do: "mark"; readonly revision: Revision; readonly phase: Phase }
  | { readonly do: "delete"; readonly revision: Revision }
  | { readonly do: "nothing" };

export function nextQueueStep({ revisions, generation, primaries, isPaused }: Queue): QueueStep {
  const newest = revisions.at(-1);
  const isRecorded = newest
    ? newest.metadata.annotations?.[generationAnnotation] === String(generation)
    : primaries === 0;
  if (!isRecorded) return { do: "create", sequence: (newest?.spec.sequence ?? 0) + 1 };
  const unmarked = revisions.find(({ status }) => !status?.configPhase);
  if (unmarked !== undefined) return { do: "mark", revision: unmarked, phase: "Pending" };
  if (isPaused || isInMaintenance(revisions)) return { do: "nothing" };

  const applied = lastApplied(revisions);
  const [obsolete] = obsoleteRevisions(revisions);
  if (obsolete !== undefined) return { do: "delete", revision: obsolete };
  const [first, ...later] = revisions.filter(isUnfinished);
  if (first === undefined) return { do: "nothing" };
  if (isSuperseded(first, later, applied)) return { do: "mark", revision: first, phase: "Superseded" };
  return phaseOf(first) === "Pending" ? { do: "mark", revision: first, phase: "InProgress" } : { do: "nothing" };
}

function isSuperseded(first: Revision, later: readonly Revision[], applied: Revision | undefined): boolean {
  const [next] = later;
  if (next === undefined) return false;
  const zero = later.find(({ spec }) => spec.primaries === 0)?.spec;
  // A running revision may be moving slots, so it is dropped only if it is stuck, is restoring, or the data is to be deleted.
  if (phaseOf(first) === "InProgress")
    return (
      first.status?.status === "Error" ||
      first.status?.status === "Restoring" ||
      first.status?.conditions?.some(({ type, reason }) => type === "Waiting" && reason === "WaitingForRoom") ||
      (zero !== undefined && first.spec.primaries > 0 && (zero.ephemeral === true || zero.deletePVC === true))
    );
  if (zero !== undefined) return true;
  return (
    first.spec.skipIfSuperseded === true &&
    applied !== undefined &&
    [first, next].every(({ spec }) => differsOnlyInSize(spec, applied.spec))
  );
}

function differsOnlyInSize(left: RevisionSpec, right: RevisionSpec): boolean {
  const rest = (spec: RevisionSpec): object => ({
    ...spec,
    sequence: 0,
    primaries: 0,
    replicasPerPrimary: 0,
    paused: false,
    skipIfSuperseded: false,
  });
  return sameJson(rest(left), rest(right));
}
