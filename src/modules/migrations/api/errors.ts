/** Names the annotation and the fix. It never quotes a JSON value, which may hold a credential. */
export class InvalidAnnotation extends Error {
  override readonly name = "InvalidAnnotation";

  constructor(key: string, problem: string) {
    super(`annotation ${key}: ${problem}`);
  }
}

/** A ResourceQuota has no room for the ConfigMaps that a migration will need. */
export class QuotaFullError extends Error {
  override readonly name = "QuotaFullError";
}
