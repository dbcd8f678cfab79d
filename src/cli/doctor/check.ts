import { messageOf } from "../../formats/text.ts";
import { ApiError, UnavailableError } from "../../kube/errors.ts";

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

/** For `.catch`: a check that the server refuses is skipped, and the others still run. */
export function asSkip(error: unknown): Finding[] {
  if (error instanceof ApiError || error instanceof UnavailableError) return [skip(messageOf(error))];
  throw error;
}
