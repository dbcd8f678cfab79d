/** What a reconcile returns to the queue: whether and when its key runs again. A change always runs it again. */
export type ReconcileResult =
  | { readonly do: "rest" }
  | { readonly do: "runAgain"; readonly afterMs: number }
  | { readonly do: "retry" }
  | { readonly do: "fail"; readonly withinMs?: number };

/** The reconcile succeeded. Without `requeueAfterMs`, the next one comes with the next change. */
export function done(requeueAfterMs?: number): ReconcileResult {
  return requeueAfterMs === undefined ? { do: "rest" } : { do: "runAgain", afterMs: requeueAfterMs };
}

/** Run again after a growing delay, without counting an error. */
export function retry(): ReconcileResult {
  return { do: "retry" };
}

/** As `retry`, but counted as an error. The delay does not grow past `withinMs`. */
export function failed(withinMs?: number): ReconcileResult {
  return { do: "fail", withinMs };
}
