import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import type { Revision } from "../api/revision.ts";
import type { RevisionStatus } from "../api/schema.ts";
import type { Condition } from "./conditions.ts";

/** An Event for each step of an operation, and for each new problem. */
export function recordStatusEvents(active: Revision, status: RevisionStatus, context: ReconcileContext): void {
  for (const { type, reason = "", message = "" } of (status.conditions ?? []).filter(deservesEvent)) {
    if (active.status?.conditions?.some((one) => one.type === type && one.reason === reason)) continue;
    const isRoutine = reason === "MovingKeys" || reason === "Evictable";
    context.recordEvent({ type: isRoutine ? "Normal" : "Warning", reason, message });
    if (!isRoutine) context.log.warn({ reason, error: message }, "needs attention");
  }
  const { sequence } = active.spec;
  const partition = status.substatus.upgradingPartition;
  const step = stepOf(status);
  const isSame = step === stepOf(active.status) && partition === active.status?.substatus.upgradingPartition;
  if (step === "" || status.status === "Error" || isSame) return;
  context.recordEvent({
    type: "Normal",
    reason: step,
    message: `Revision ${sequence}: ${status.status}${status.upgrade && step !== "Applied" ? `, partition ${partition}` : ""}`,
    // A repair can happen any number of times, so its Event is not deduplicated.
    once: step === "Remediating" ? undefined : `${active.metadata.uid} ${partition}`,
  });
  context.log.info({ revision: sequence, step }, "revision moved on");
}

function deservesEvent({ type, status }: Condition): boolean {
  return status === "True"
    ? type === "Error" || type === "Evacuating"
    : type === "StorageExpanded" || type === "Writable";
}

function stepOf(status: RevisionStatus | undefined): string {
  if (status?.configPhase === "Applied" && !status.substatus.status) return "Applied";
  return status?.substatus.status || status?.status || "";
}
