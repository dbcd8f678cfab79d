/** Whether an object of any module needs a person's attention. `keelson status` and the alerts both report it. */

export interface Health {
  /** `Stuck` needs a person. Keelson keeps trying whatever is safe to repeat. */
  readonly state: "Ready" | "Progressing" | "Suspended" | "Stuck";
  /** One of few words, so it is fit for a metric's label. */
  readonly reason: string;
  readonly message: string;
  /** What to do about it. */
  readonly fix?: string;
}

export const awaitingOperator: Health = {
  state: "Progressing",
  reason: "AwaitingOperator",
  message: "The operator has not reported on this spec yet",
  fix: "If this lasts, run keelson doctor",
};
