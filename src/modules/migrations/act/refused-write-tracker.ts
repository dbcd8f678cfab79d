/** Decides when a write that the API server keeps refusing is reported on the workload, and in which words. */

import type { Json } from "../../../formats/json.ts";
import { escapeControls, headBytes } from "../../../formats/text.ts";
import { backoffMs } from "../../../kube/async/timing.ts";
import { summarizeError } from "../../../kube/client/error-summary.ts";
import { ApiError } from "../../../kube/errors.ts";
import { denialReason, NotStoredError } from "../../../runtime/status/write-errors.ts";
import { refusedReason } from "../api/conditions.ts";
import { QuotaFullError } from "../api/errors.ts";
import { newReport, type Report } from "../api/report.ts";
import { backoff } from "../api/settings.ts";
import type { Observed } from "../observe/observe.ts";

/** A part of the API server's message that names a field and no value. */
const unknownField = /unknown field "[\w.[\]]{1,200}"/;

/**
 * The error without the values that the server quoted, since a refusal can hold a whole pod spec. `specs` are the
 * user's data in the request. Errors that are not refusals are returned unchanged.
 */
export function redactApiError<T>(error: T, specs: readonly unknown[]): T | ApiError {
  if (!(error instanceof ApiError) || reportAfterMs(error) === undefined) return error;
  const { code, reason, causes } = error;
  const { answer, fields, deniedBy } = summarizeError(error);
  const why =
    denialReason(error, specs as readonly Json[]) ||
    fields ||
    (deniedBy ? "the right to do so is missing" : unknownField.exec(error.message)?.[0]);
  const [action = ""] = error.message.split(": ");
  return new ApiError(action, code, { message: why ? `${answer}: ${why}` : answer, reason, details: { causes } });
}

/** How long such an error must last to be reported, or `undefined` if it is no refusal. */
function reportAfterMs(error: unknown): number | undefined {
  if (error instanceof NotStoredError) return 0;
  // The count of records still to be written can be too high for a moment.
  if (error instanceof QuotaFullError) return 1000;
  if (!(error instanceof ApiError)) return undefined;
  // A new quota refuses everything until its usage has been counted.
  if ([400, 403, 413, 422].includes(error.code)) return 1000;
  // Such as from a webhook that does not answer.
  return error.code >= 500 ? 30_000 : undefined;
}

/** The refusals of one workload's writes since one last went through. */
export class RefusedWriteTracker {
  #first: { readonly atMs: number; count: number } | undefined;
  #reported: { readonly atMs: number; readonly message: string } | undefined;
  #heldUntilMs = 0;

  /** The report, if the error is a refusal that has lasted. `specs` are as for `redactApiError`. */
  note(error: unknown, nowMs: number, specs: readonly unknown[] = []): Report | undefined {
    const delayMs = reportAfterMs(error);
    if (delayMs === undefined) return undefined;
    this.#first ??= { atMs: nowMs, count: 0 };
    if (error instanceof NotStoredError) this.#heldUntilMs = nowMs + backoffMs(backoff, this.#first.count++);
    if (nowMs - this.#first.atMs < delayMs) return undefined;
    // Keeps one wording for a minute. A new one would change the state, requeue the workload and defeat its back-off.
    if (this.#reported === undefined || nowMs - this.#reported.atMs >= backoff.maxMs) {
      const why = escapeControls(redactApiError(error as Error, specs).message);
      this.#reported = { atMs: nowMs, message: headBytes(`Keelson cannot ${why}`, 1024) };
    }
    return newReport("Blocked", refusedReason, this.#reported.message);
  }

  clear(): void {
    this.#first = undefined;
    this.#reported = undefined;
  }

  /** The rest of the back-off after a write that a webhook altered. Such a write requeues the workload at once. */
  holdMs(nowMs: number): number {
    return this.#heldUntilMs - nowMs;
  }
}

/** The user's data that a Job is built from, and that a refusal may therefore quote. */
export function specsOf({ workload }: Observed): unknown[] {
  return [workload.spec.template, workload.metadata.annotations];
}
