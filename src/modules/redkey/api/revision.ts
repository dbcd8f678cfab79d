/** A revision is a RedkeyConfig: a copy of the spec at one generation. Lists of revisions are sorted by sequence. */
import type { RedkeyConfig } from "./kind.ts";
import type { RevisionSpec } from "./schema.ts";

export type Revision = RedkeyConfig & { readonly spec: RevisionSpec };

export type Phase = "Pending" | "InProgress" | "Superseded" | "Applied";

export function phaseOf({ status }: Revision): Phase {
  return (status?.configPhase || "Pending") as Phase;
}

export function lastApplied(revisions: readonly Revision[]): Revision | undefined {
  return revisions.findLast((revision) => phaseOf(revision) === "Applied");
}

/** The revision in progress, or else the last applied one. */
export function activeRevision(revisions: readonly Revision[]): Revision | undefined {
  return revisions.find((revision) => phaseOf(revision) === "InProgress") ?? lastApplied(revisions);
}

/** The revisions before the last applied one. */
export function obsoleteRevisions(revisions: readonly Revision[]): Revision[] {
  const applied = lastApplied(revisions);
  return applied === undefined ? [] : revisions.slice(0, revisions.indexOf(applied));
}

export function isUnfinished(revision: Revision): boolean {
  return phaseOf(revision) === "Pending" || phaseOf(revision) === "InProgress";
}

export function isInMaintenance(revisions: readonly Revision[]): boolean {
  return activeRevision(revisions)?.status?.status === "Maintenance";
}
