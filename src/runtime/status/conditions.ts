import { headBytes } from "../../formats/text.ts";
import { timestamp } from "../../formats/time.ts";

interface State {
  readonly type: string;
  readonly status: string;
}

type Earlier = readonly (State & { readonly lastTransitionTime: string })[] | undefined;

export const maxMessageBytes = 1024;

/** `next` fit to be stored in the place of one of `earlier`. */
export function datedCondition<T extends State & { readonly message: string }>(
  earlier: Earlier,
  next: T,
  nowMs: number,
): T & { lastTransitionTime: string } {
  const lastTransitionTime = transitionTime(earlier, next, nowMs);
  return { ...next, message: headBytes(next.message, maxMessageBytes), lastTransitionTime };
}

/** A condition's time moves only with its status. */
export function transitionTime(earlier: Earlier, next: State, nowMs: number): string {
  const same = earlier?.find(({ type, status }) => type === next.type && status === next.status);
  return same?.lastTransitionTime ?? timestamp(nowMs);
}
