import { hasCode } from "../errors.ts";

/**
 * Runs `write` again while it is answered with 409, `attempts` times in all. A repeat must read the object again, or
 * it would get the same conflict.
 */
export async function retryingConflicts<T>(attempts: number, write: (isRepeat: boolean) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt += 1) {
    try {
      return await write(attempt > 1);
    } catch (error) {
      if (!hasCode(error, 409) || attempt >= attempts) throw error;
    }
  }
}
