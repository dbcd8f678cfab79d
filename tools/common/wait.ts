import { messageOf } from "../../src/formats/text.ts";
import { pause } from "../../src/kube/async/timing.ts";

export interface WaitOptions {
  readonly timeoutMs?: number;
  readonly everyMs?: number;
  readonly signal?: AbortSignal;
}

type Falsy = undefined | null | false | "" | 0;

/** Polls until `probe` gives something truthy. A throw counts as "not yet", and is quoted if time runs out. */
export async function until<T>(
  what: string,
  probe: () => T | Falsy | Promise<T | Falsy>,
  options: WaitOptions = {},
): Promise<T> {
  const { timeoutMs = 90_000, everyMs = 150, signal } = options;
  const deadlineMs = performance.now() + timeoutMs;
  for (;;) {
    signal?.throwIfAborted();
    let problem = "";
    try {
      const found = await probe();
      if (found) return found;
    } catch (error) {
      problem = `: ${messageOf(error)}`;
    }
    if (performance.now() > deadlineMs) throw new Error(`gave up waiting for ${what}${problem}`);
    await pause(everyMs, signal);
  }
}
