import { lastApplied, phaseOf } from "../api/revision.ts";
import type { Observation, Snapshot } from "./observed.ts";
import { podsOf } from "./pods.ts";
export function observationOf(snapshot: Snapshot): Observation {
  const { revisions, active } = snapshot;
  const applied = lastApplied(revisions);
  const isApplied = applied === active;
  return {
    ...snapshot,
    ...podsOf(snapshot),
    spec: active.spec,
    applied,
    isApplied,
    before: isApplied || applied?.spec.primaries === 0 ? undefined : applied?.spec,
    abandoned: revisions.filter((one) => phaseOf(one) === "Superseded" && one.status?.pinned),
    stillMs: 0,
  };
}
