import type { Pacing } from "../api/timings.ts";
import type { Decision } from "../decide/common/decision.ts";
import type { Observation } from "../observe/observed.ts";
/** A step that is settling is polled closely at first. The spec's intervals are only ceilings, as events come sooner. */
export function delayAfter(
  pacing: Pacing,
  { isApplied, isHeld, stillMs }: Observation,
  { is, refusal, reason, evacuation }: Decision,
  isRepeat: boolean,
): number {
  if (isHeld) return pacing.restMs;
  if (is === "done" && !isApplied && !refusal) return 0;
  if (is === "done") return refusal ? pacing.afterErrorMs : evacuation ? pacing.whileWaitingMs : pacing.restMs;
  if (is === "acted" && !isRepeat) return 10;
  return Math.min(
    Math.max(100, stillMs / 20),
    reason === "NodesUnreachable" ? pacing.backOffMs : pacing.whileWaitingMs,
  );
}
