import type { VNode } from "preact";
import { spaced } from "./format.ts";

export type Tone = "good" | "busy" | "warn" | "bad" | "plain";

const wordsByTone: Readonly<Record<Exclude<Tone, "plain">, readonly string[]>> = {
  good: ["Ready", "Succeeded", "InSync", "Applied", "Complete", "Safe", "ok", "up"],
  busy: ["Progressing", "Running", "Pending", "InProgress", "Copying", "Verifying", "Change"],
  warn: ["Unconfirmed", "Unreported", "Unverified", "Attention", "Cancelled", "NotStarted", "Held", "warn"],
  bad: ["Stuck", "Failed", "Failing", "NotReady", "Missing", "DataLoss", "Refused", "Unsafe", "fail", "down"],
};

/** Each tone has its own sign, so that no state is told by colour alone. */
const signs: Readonly<Record<Tone, string>> = {
  good: "M3 8.5l3.2 3L13 4.5",
  busy: "M13 8a5 5 0 1 1-1.6-3.7M12 1.8v3H9",
  warn: "M8 3v6M8 12.6v.1",
  bad: "M4 4l8 8M12 4l-8 8",
  plain: "M4 8h8",
};

export function toneOf(word: string): Tone {
  return (["good", "busy", "warn", "bad"] as const).find((tone) => wordsByTone[tone].includes(word)) ?? "plain";
}

export function Sign({ tone }: { readonly tone: Tone }): VNode {
  return (
    <svg class="sign" viewBox="0 0 16 16" aria-hidden="true">
      <path d={signs[tone]} />
    </svg>
  );
}

export function Badge({ word, label = spaced(word) }: { readonly word: string; readonly label?: string }): VNode {
  return (
    <span class={`badge ${toneOf(word)}`}>
      <Sign tone={toneOf(word)} />
      {label}
    </span>
  );
}
