/** Names the annotation and the fix. It never quotes a JSON value, which may hold a credential. */
export class InvalidAnnotation extends Error {
  override readonly name = "InvalidAnnotation";

  constructor(key: string, problem: string) {
    super(`annotation ${key}: ${problem}`);
  }
}

/** A quota would refuse a write that is still to come. */
export class QuotaFullError extends Error {
  override readonly name = "NoRoomError";
}
