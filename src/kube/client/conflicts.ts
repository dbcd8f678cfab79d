import { hasCode } from "../errors.ts";

export interface RetryOptions {
  /** For a caller with its own error for a conflict. By default it is a 409. */
  readonly isConflict?: (error: unknown) => boolean;
  /** Called with each conflict that is followed by a repeat. */
  readonly onRetry?: (error: unknown) => void;
}

/**
 * Runs `write` again while it is answered with 409, `attempts` times in all. A repeat must read the object again, or
 * it would get the same conflict.
 */
export async function retryingConflicts<T>(
  attempts: number,
  write: (isRepeat: boolean) => Promise<T>,
  { isConflict = (error) => hasCode(error, 409), onRetry }: RetryOptions = {},
): Promise<T> {
  for (let attempt = 1; ; attempt += 1) {
    try {
      return await write(attempt > 1);
    } catch (error) {
      if (!isConflict(error) || attempt >= attempts) throw error;
      onRetry?.(error);
    }
  }
}
