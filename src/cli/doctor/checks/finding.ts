import { messageOf } from "../../../formats/text.ts";
import { ApiError, hasCode, UnavailableError } from "../../../kube/errors.ts";

export interface Finding {
  /** `skip` means that it could not be checked, and the message says why. */
  readonly result: "ok" | "warn" | "fail" | "skip";
  readonly message: string;
  readonly fix?: string;
}

export const ok = (message: string): Finding => ({ result: "ok", message });
export const skip = (message: string): Finding => ({ result: "skip", message });
export const warn = (message: string, fix: string): Finding => ({ result: "warn", message, fix });
export const fail = (message: string, fix: string): Finding => ({ result: "fail", message, fix });

/** Turns a check's API error into a finding, so that the other checks still run. A forbidden check is skipped. */
export function errorAsFinding(error: unknown): Finding[] {
  if (hasCode(error, 403)) return [skip(messageOf(error))];
  if (error instanceof ApiError || error instanceof UnavailableError)
    return [fail(`could not be checked: ${messageOf(error)}`, "See to the API server, and check again")];
  throw error;
}

export function firstThree(names: readonly string[]): string {
  return names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
}
