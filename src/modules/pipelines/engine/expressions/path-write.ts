import type { Json } from "../../../../formats/json.ts";
import type { Context } from "./context.ts";
import type { Path } from "./syntax.ts";

/**
 * A copy of `target` with `value` at `path`, sharing all that is off the path. Missing or null parents are created and
 * lists padded with nulls; filters and wildcards write every match. A parent of the wrong type is an `EvaluationError`.
 * `row` is what `$` means in a filter, by default `target`. For dotted keys, give steps of the kind `key`.
 */
export declare function setAt(
  target: Json,
  path: Pick<Path, "steps" | "location">,
  value: Json,
  context: Context,
  row?: Json,
): Json;
