/** Equality, keys and order of values. Each charges its work to the context, and throws `RowLimitError` at `location`. */
import type { Json } from "../../../../formats/json.ts";
import type { Dialect } from "../dialect.ts";
import type { Context } from "./context.ts";

/** Key order does not count, numbers are compared by value, and null equals null. Shared parts are not walked. */
export declare function deepEqual(left: Json, right: Json, context: Context, location: string): boolean;

/** The same for two values exactly when they are `deepEqual`. A string is nearly always its own key. */
export declare function valueKey(value: Json, context: Context, location: string): string;

/** The same for two values exactly when `@eq` holds, and `@in` likewise. `undefined` for one that equals nothing. */
export declare function indexKey(
  value: Json | undefined,
  dialect: Dialect,
  context: Context,
  location: string,
): string | undefined;

/** A total order: numbers by value, then strings by code point, then all else by canonical JSON. Stable. */
export declare function sortValues(values: readonly Json[], context: Context, location: string): Json[];
