import { lastApplied, phaseOf } from "../api/revision.ts";
import type { Observed, Snapshot } from "./observed.ts";
import { podsOf } from "./pods.ts";
export function observedFrom(snapshot: Snapshot): Observed {
  const { revisions, active } = snapshot;
  const applied = lastApplied(revisions);
  const isApplied = applied === active;
  return {
    ...snapshot,
    ...podsOf(snapshot),
    spec: active.spec,
    applied,
    isApplied,
    previousSpec: isApplied || applied?.spec.primaries === 0 ? undefined : applied?.spec,
    abandoned: revisions.filter((one) => phaseOf(one) === "Superseded" && one.status?.pinned),
    unchangedMs: 0,
  };
}
