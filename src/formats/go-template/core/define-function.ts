/**
 * How a template function is declared.
 *
 * ```ts
 * export const textFunctions: FunctionTable = {
 *   repeat: define([param.int, param.string], ([count, text], { budget }) => {
 *     if (count < 0) throw fault`the count ${count} is negative`;
 *     budget.reserveString(count * text.length);
 *     return text.repeat(count);
 *   }),
 * };
 * ```
 *
 * The executor checks the number and the types of the arguments as Go does, so declare the parameters that the Go
 * function has. A function fails by throwing a `fault`, to which the executor adds the position and the function's
 * name. The message of any other exception is taken to hold data, and is kept for `TemplateError.detail` alone.
 * A function may return a promise; the time until it settles is not counted as computing.
 */
import type { Bytes } from "./bytes.ts";
import {
  anyType,
  type CallContext,
  GoMap,
  Integer,
  type Parameter,
  Slice,
  type TemplateFunction,
  type Value,
} from "./values.ts";

export type FunctionTable = Readonly<Record<string, TemplateFunction>>;

function parameter<T>(type: string, accept: (value: Value) => T | undefined): Parameter<T> {
  return { type, accept };
}

function integerParameter(type: string): Parameter<number> {
  return parameter(type, (value) =>
    value instanceof Integer && value.type === type ? Number(value.value) : undefined,
  );
}

export const param = {
  any: parameter<Value>(anyType, (value) => value),
  string: parameter<Bytes>("string", (value) => (typeof value === "string" ? value : undefined)),
  bool: parameter<boolean>("bool", (value) => (typeof value === "boolean" ? value : undefined)),
  /** Rounded beyond 2^53. An int64 from the data is refused, as in Go. */
  int: integerParameter("int"),
  uint32: integerParameter("uint32"),
  int64: parameter<bigint>("int64", (value) => (typeof value === "bigint" ? value : undefined)),
  float64: parameter<number>("float64", (value) => (typeof value === "number" ? value : undefined)),
  /** Nil arrives as a nil map. */
  map: parameter<GoMap>(`map[string]${anyType}`, (value) =>
    value === null ? new GoMap(null) : value instanceof GoMap && value.itemType === anyType ? value : undefined,
  ),
  /** Nil arrives as a nil slice. A `[]string` is refused, as in Go. */
  list: parameter<Slice>(`[]${anyType}`, (value) =>
    value === null ? new Slice(null) : value instanceof Slice && value.itemType === anyType ? value : undefined,
  ),
  /** `param.opaque("time.Time", Time)` */
  opaque: <T>(type: string, kind: abstract new (...args: never[]) => T): Parameter<T> =>
    parameter(type, (value) => (value instanceof kind ? value : undefined)),
} as const;

type Arguments<P> = { -readonly [K in keyof P]: P[K] extends Parameter<infer T> ? T : never };

export function define<const P extends readonly Parameter<unknown>[]>(
  parameters: P,
  run: (args: Arguments<P>, context: CallContext) => Value | Promise<Value>,
): TemplateFunction {
  return { parameters, run: (args, context) => run(args as Arguments<P>, context) };
}

/** A function whose last parameter is Go's `...T`. */
export function variadic<const P extends readonly Parameter<unknown>[], R>(
  parameters: P,
  rest: Parameter<R>,
  run: (args: [...Arguments<P>, ...R[]], context: CallContext) => Value | Promise<Value>,
): TemplateFunction {
  return { parameters, rest, run: (args, context) => run(args as [...Arguments<P>, ...R[]], context) };
}

export function returningArgument(definition: TemplateFunction): TemplateFunction {
  return { ...definition, returnsArgument: true };
}

/** Adds `mustFirst` beside `first`, and so on: for functions that fail in the same way under either name. */
export function withMustVariants(table: FunctionTable): FunctionTable {
  const variants = Object.entries(table).map(([name, definition]) => [
    `must${name.replace(/./, (c) => c.toUpperCase())}`,
    definition,
  ]);
  return { ...table, ...Object.fromEntries(variants) };
}
