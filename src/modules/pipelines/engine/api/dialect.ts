/**
 * Every difference between the three dialects of Δ-controller's language: `legacy` has `@aggregate`, `classic` has one
 * `target`, and `successor` has `targets`, as in the project that followed Δ-controller.
 * Other code reads these flags, and never a dialect's name.
 */
import { isJsonObject, type Json } from "../../../../formats/json.ts";

export interface Dialect {
  readonly name: "legacy" | "classic" | "successor";

  /** `@unwind` appends `-INDEX` to `metadata.name`. */
  readonly unwindRenames: boolean;
  /** How a list of `@project` fragments combines: merged deeply with lists joined, or assigned by dotted keys. */
  readonly fragments: "merge" | "assign";

  readonly hash: "md5-base36" | "sha256-hex";
  /** `[a, b]` without `b`, or `n` for 1 to `n`. */
  readonly range: "between" | "count";
  readonly randomIncludesMax: boolean;
  /** `@div` of two integers truncates, unless one is the result of `@float`. */
  readonly truncatesIntegerDivision: boolean;
  /** Two explicit nulls are equal. A missing path equals nothing in any dialect. */
  readonly nullsAreEqual: boolean;
  /** A null operand is false, `""` or `[]`, and a predicate that reads a missing path is false. */
  readonly toleratesNull: boolean;
  /** Numbers, `"true"`, `"false"` and `""` pass as booleans. */
  readonly coercesBooleans: boolean;
  readonly ordersStrings: boolean;
  /** `@int` truncates a fraction, and `@string` takes maps and lists. */
  readonly convertsLoosely: boolean;

  /** A source Secret's `data` is decoded from base64. */
  readonly decodesSecrets: boolean;
  readonly patcherLists: "by-position" | "replaced";
  /** The fields of `metadata` that an Updater writes. */
  readonly updaterMetadata: readonly string[];
  /** `objects`: a OneShot is a view object, and a Periodic adds no row but evaluates all rows again. `rows`: each is a row. */
  readonly triggers: "objects" | "rows";
}

const classic: Dialect = {
  name: "classic",
  unwindRenames: true,
  fragments: "merge",
  hash: "md5-base36",
  range: "between",
  randomIncludesMax: false,
  truncatesIntegerDivision: false,
  nullsAreEqual: false,
  toleratesNull: false,
  coercesBooleans: false,
  ordersStrings: false,
  convertsLoosely: false,
  decodesSecrets: true,
  patcherLists: "by-position",
  updaterMetadata: ["labels", "annotations"],
  triggers: "objects",
};

const successor: Dialect = {
  name: "successor",
  unwindRenames: false,
  fragments: "assign",
  hash: "sha256-hex",
  range: "count",
  randomIncludesMax: true,
  truncatesIntegerDivision: true,
  nullsAreEqual: true,
  toleratesNull: true,
  coercesBooleans: true,
  ordersStrings: true,
  convertsLoosely: true,
  decodesSecrets: false,
  patcherLists: "replaced",
  updaterMetadata: ["labels", "annotations", "ownerReferences", "finalizers"],
  triggers: "rows",
};

export const dialects = { legacy: { ...classic, name: "legacy", decodesSecrets: false }, classic, successor } as const;

/** All three share one API version, so a controller's shape is all that tells them apart. */
export function dialectOf({ targets, pipeline }: { readonly targets?: unknown; readonly pipeline?: Json }): Dialect {
  if (targets !== undefined) return successor;
  return isJsonObject(pipeline) && Object.hasOwn(pipeline, "@aggregate") ? dialects.legacy : classic;
}
