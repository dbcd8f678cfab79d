/** One answer, for every module's objects, to "does this need me?". `keelson status` and the alerts both go by it. */
import type { KubeObject } from "../../kube/objects/object.ts";
import { type Condition, statusOf } from "./status.ts";

export interface Outlook {
  /** `Stuck` needs a person. Keelson keeps trying whatever is safe to repeat. */
  readonly state: "Ready" | "Progressing" | "Suspended" | "Stuck";
  /** One of few words, so it is fit for a metric's label. */
  readonly reason: string;
  readonly message: string;
  /** What to do about it. */
  readonly fix?: string;
}

export const awaitingOperator: Outlook = {
  state: "Progressing",
  reason: "AwaitingOperator",
  message: "The operator has not reported on this spec yet",
  fix: "If this lasts, run keelson doctor",
};

/** Absent unless the status is about the spec as it is now. */
export function currentCondition(object: KubeObject, type: string): Condition | undefined {
  const { observedGeneration, conditions = [] } = statusOf(object);
  return observedGeneration === object.metadata.generation ? conditions.find((one) => one.type === type) : undefined;
}
