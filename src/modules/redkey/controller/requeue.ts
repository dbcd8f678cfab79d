import type { Timings } from "../api/timings.ts";
import type { Decision } from "../decide/common/decision.ts";
import type { Observed } from "../observe/observed.ts";
/** The delay before the next reconcile. It starts short while a step settles, and the spec's intervals cap it. */
export function requeueDelayMs(
  timings: Timings,
  { isApplied, isPaused, unchangedMs }: Observed,
  { is, refusal, reason, evacuation }: Decision,
  isRepeat: boolean,
): number {
  if (isPaused) return timings.idleMs;
  if (is === "done" && !isApplied && !refusal) return 0;
  if (is === "done") return refusal ? timings.afterErrorMs : evacuation ? timings.whileWaitingMs : timings.idleMs;
  if (is === "acted" && !isRepeat) return 10;
  return Math.min(
    Math.max(100, unchangedMs / 20),
    reason === "NodesUnreachable" ? timings.backOffMs : timings.whileWaitingMs,
  );
}
