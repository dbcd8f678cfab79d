import { fitsDepth, type Json, maxDepth } from "../json.ts";

/**
 * - `malformed`: the patch breaks the rules of its format, or a limit.
 * - `test-failed`: a JSON Patch `test` is false.
 * - `absent`: an operation needs a path that is not there.
 * - `conflict`: the patch does not fit the shape of this object.
 */
export type PatchErrorKind = "malformed" | "test-failed" | "absent" | "conflict";

/** The message names operations and fields but never a value, since the object or the patch may hold a Secret. */
export class PatchError extends Error {
  override readonly name = "PatchError";
  readonly kind: PatchErrorKind;

  constructor(kind: PatchErrorKind, message: string) {
    super(message);
    this.kind = kind;
  }
}

export function checkDepth(value: Json, what: string): void {
  if (!fitsDepth(value, maxDepth)) {
    throw new PatchError("malformed", `${what} is nested more than ${maxDepth} levels deep`);
  }
}
