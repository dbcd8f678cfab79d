/** Why a revision cannot go on. The message never holds a password. */
export interface BlockedReason {
  readonly reason: string;
  readonly message: string;
}

/** Blocks the revision until the user removes the cause or edits the Redkey. The message never holds a password. */
export class BlockedError extends Error {
  override readonly name = "BlockedError";
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}
