/** In order of precedence: the first that applies becomes the reason of the Patch's Ready condition. */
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

/** Why a target is not in sync. `message` holds no value read from an object, so it is safe in a status or a log. */
export class Failure extends Error {
  override readonly name = "Failure";
  readonly reason: Reason;
  /** The message without the reason before it. */
  readonly text: string;
  /** The message with the values, for a command whose user has asked to see them. */
  readonly detail: string;

  constructor(reason: Reason, text: string, detail = text) {
    const kept = shortCopy(text);
    super(`${reason}: ${kept}`);
    this.reason = reason;
    this.text = kept;
    this.detail = `${reason}: ${shortCopy(detail)}`;
    // One is kept for every failing target, and the frames of a stack would keep a whole render in memory.
    this.stack = this.message;
  }

  /** A copy whose text begins with `place`. */
  within(place: string, reason = this.reason): Failure {
    return new Failure(reason, `${place}: ${this.text}`, `${place}: ${this.detail.slice(this.reason.length + 2)}`);
  }
}

const maxTextLength = 8192;

/** The server's message may quote a whole object before its reason. A slice, unlike a copy, would keep it all in memory. */
function shortCopy(text: string): string {
  const half = maxTextLength / 2;
  return Buffer.from(text.length > maxTextLength ? `${text.slice(0, half)}...${text.slice(-half)}` : text).toString();
}

/** For `.catch`: resolves to the failure, and passes on every other error. */
export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  throw error;
}

export function asRevertFailure(failure: Failure): Failure {
  return failure.reason === "RevertBlocked" ? failure : failure.within("cannot restore it", "RevertBlocked");
}
