import { headBytes } from "../formats/text.ts";
import { timestamp } from "../formats/time.ts";

interface Undated {
  readonly type: string;
  readonly status: string;
  readonly message: string;
}

export const maxMessageBytes = 1024;

/** `next` fit to be stored in the place of one of `earlier`: its time moves only with its status. */
export function datedCondition<T extends Undated>(
  earlier: readonly (Undated & { readonly lastTransitionTime: string })[] | undefined,
  next: T,
  nowMs: number,
): T & { lastTransitionTime: string } {
  const same = earlier?.find(({ type, status }) => type === next.type && status === next.status);
  const lastTransitionTime = same?.lastTransitionTime ?? timestamp(nowMs);
  return { ...next, message: headBytes(next.message, maxMessageBytes), lastTransitionTime };
}
