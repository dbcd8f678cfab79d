/** A status changes only when what it says does. */
import { sameJson } from "../../../formats/json.ts";
import { headBytes } from "../../../formats/text.ts";
import { timestamp } from "../../../formats/time.ts";
import type { RedkeyStatus, RevisionStatus } from "../api/schema.ts";

export type Condition = NonNullable<RevisionStatus["conditions"]>[number];
export type Finding = Pick<Condition, "type" | "status" | "reason"> & { readonly message?: string };

export const blankStatus: RevisionStatus = { status: "", substatus: { status: "", upgradingPartition: 0 }, nodes: {} };

export function finding(type: string, holds: boolean, reason: string, message?: string): Finding {
  return { type, status: holds ? "True" : "False", reason, message };
}

/** Upstream's conditions have fixed reasons, so ours leads the message. */
export function told({ reason, message }: Pick<Finding, "reason" | "message">): string {
  return message ? `${reason}: ${message}` : `${reason}`;
}

/** `next`, with the times of `before` wherever nothing has changed. */
export function dated<T extends RevisionStatus | RedkeyStatus>(
  before: T | undefined,
  next: T,
  findings: readonly Finding[],
  nowMs: number,
): T {
  const conditions = findings.map(({ type, status, reason, message = "" }) => {
    const same = before?.conditions?.find((one) => one.type === type && one.status === status);
    const lastTransitionTime = same?.lastTransitionTime ?? timestamp(nowMs);
    return {
      type,
      status,
      reason,
      message: headBytes(message, 1024),
      lastTransitionTime,
      observedGeneration: next.observedGeneration,
    };
  });
  const kept = { ...next, conditions, lastUpdatedAt: before?.lastUpdatedAt };
  return before !== undefined && sameJson(kept, before) ? before : { ...kept, lastUpdatedAt: timestamp(nowMs) };
}
