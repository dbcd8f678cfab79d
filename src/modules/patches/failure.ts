/** In the order in which they are shown: the first that applies is the Patch's reason. */
export const reasons = [
  "InvalidSpec",
  "ServiceAccountNotFound",
  "Suspended",
  "RevertBlocked",
  "KindNotFound",
  "Forbidden",
  "TargetNotFound",
  "SourceNotFound",
  "RenderFailed",
  "PatchRejected",
  "NotIdempotent",
  "Contested",
  "ApiUnavailable",
] as const;
export type Reason = (typeof reasons)[number];

/** Why a target is not in sync. `message` holds no value read from an object, so it is fit for status and logs. */
export class Failure extends Error {
  override readonly name = "Failure";
  readonly reason: Reason;
  /** The message without the reason before it. */
  readonly text: string;
  /** The same with the values, for a terminal whose user has asked to see them. */
  readonly detail: string;

  constructor(reason: Reason, text: string, detail = text) {
    super(`${reason}: ${text}`);
    this.reason = reason;
    this.text = text;
    this.detail = `${reason}: ${detail}`;
  }

  /** The same failure, said to have happened in `place`. */
  within(place: string, reason = this.reason): Failure {
    return new Failure(reason, `${place}: ${this.text}`, `${place}: ${this.detail.slice(this.reason.length + 2)}`);
  }
}

/** For `.catch`: resolves to the failure, and passes on every other error. */
export function asResult(error: unknown): Failure {
  if (error instanceof Failure) return error;
  throw error;
}
