/** Builds conditions and their timestamps, so that a status is rewritten only when its content changes. */
import { sameJson } from "../../../formats/json.ts";
import { timestamp } from "../../../formats/time.ts";
import { datedCondition } from "../../../runtime/status/conditions.ts";
import type { RedkeyStatus, RevisionStatus } from "../api/schema.ts";

export type Condition = NonNullable<RevisionStatus["conditions"]>[number];
export type ConditionUpdate = Pick<Condition, "type" | "status" | "reason"> & { readonly message?: string };

export const emptyStatus: RevisionStatus = { status: "", substatus: { status: "", upgradingPartition: 0 }, nodes: {} };

export function condition(type: string, holds: boolean, reason: string, message?: string): ConditionUpdate {
  return { type, status: holds ? "True" : "False", reason, message };
}

/** Redkey Operator's conditions have fixed reasons, so Keelson's reason goes at the start of the message. */
export function reasonAndMessage({ reason, message }: Pick<ConditionUpdate, "reason" | "message">): string {
  return message ? `${reason}: ${message}` : `${reason}`;
}

/** `next`, with the times of `before` wherever nothing has changed. */
export function withConditions<T extends RevisionStatus | RedkeyStatus>(
  before: T | undefined,
  next: T,
  updates: readonly ConditionUpdate[],
  nowMs: number,
): T {
  const { observedGeneration } = next;
  const conditions = updates.map(({ type, status, reason, message = "" }) =>
    datedCondition(before?.conditions, { type, status, reason, message, observedGeneration }, nowMs),
  );
  const kept = { ...next, conditions, lastUpdatedAt: before?.lastUpdatedAt };
  return before !== undefined && sameJson(kept, before) ? before : { ...kept, lastUpdatedAt: timestamp(nowMs) };
}
