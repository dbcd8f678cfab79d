import type { Step } from "./types.ts";
export function waitStep(reason: string, what: string): Extract<Step, { do: "wait" }> {
  return { do: "wait", reason, message: `Waiting for ${what}` };
}
