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

export function hasReason(error: unknown, reason: string): boolean {
  return error instanceof BlockedError && error.reason === reason;
}

/** For work that can do without a stored object. The decision reports one in an unknown format. */
export function unlessUnknownFormat<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasReason(error, "UnknownFormat")) return undefined;
    throw error;
  }
}
