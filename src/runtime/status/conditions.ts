/** Status conditions: finding one, and dating it. Every module dates its conditions here. */
import { headBytes } from "../../formats/text.ts";
import { timestamp } from "../../formats/time.ts";
import type { KubeObject } from "../../kube/objects/object.ts";

export interface Condition {
  readonly type: string;
  readonly status: "True" | "False" | "Unknown";
  readonly reason: string;
  readonly message?: string;
  readonly lastTransitionTime: string;
  readonly observedGeneration?: number;
}

export interface Status {
  readonly conditions?: readonly Condition[];
  readonly observedGeneration?: number;
}

interface Update {
  readonly type: string;
  readonly status: string;
  readonly message: string;
}

type Stored = Omit<Update, "message"> & { readonly lastTransitionTime: string };

export const maxMessageBytes = 1024;

export function statusOf(object: KubeObject): Status {
  return (object as { status?: Status }).status ?? {};
}

export function findCondition(object: KubeObject, type: string): Condition | undefined {
  return statusOf(object).conditions?.find((condition) => condition.type === type);
}

/** As `findCondition`, but absent unless the status is about the present generation. */
export function currentCondition(object: KubeObject, type: string): Condition | undefined {
  return statusOf(object).observedGeneration === object.metadata.generation ? findCondition(object, type) : undefined;
}

/** Cuts a long message and sets `lastTransitionTime`, which moves only if `previous` had another status for the type. */
export function datedCondition<T extends Update>(
  previous: readonly Stored[] | undefined,
  update: T,
  nowMs: number,
): T & { lastTransitionTime: string } {
  const same = previous?.find(({ type, status }) => type === update.type && status === update.status);
  const lastTransitionTime = same?.lastTransitionTime ?? timestamp(nowMs);
  return { ...update, message: headBytes(update.message, maxMessageBytes), lastTransitionTime };
}

/**
 * The conditions to store: `updates`, dated, and then other writers' conditions unchanged. A condition of one of
 * `ownTypes` that is not among `updates` is removed.
 */
export function setConditions<T extends Update, Previous extends Stored>(
  previous: readonly Previous[] | undefined,
  updates: readonly T[],
  nowMs: number,
  ownTypes: readonly string[] = updates.map(({ type }) => type),
): ((T & { lastTransitionTime: string }) | Previous)[] {
  const others = previous?.filter(({ type }) => !ownTypes.includes(type)) ?? [];
  return [...updates.map((update) => datedCondition(previous, update, nowMs)), ...others];
}
