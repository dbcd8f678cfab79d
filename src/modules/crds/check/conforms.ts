/** The OpenAPI keywords of a schema, judged as the API server judges them. `undefined` is "only a server can tell". */
import { RE2JS } from "re2js";
import { canonicalJson, isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { own } from "../path.ts";
import { childOf, type Schema, typeOf } from "../schema.ts";

export type Verdict = boolean | undefined;

/** The server ignores any other format. A value that matches is surely valid, and one that does not may still be. */
const surelyValid: Readonly<Record<string, RegExp>> = {
  datetime: /^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/,
  date: /^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])$/,
  duration: /^(\d{1,5}(ms|s|m|h))+$/,
  byte: /^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{4})$/,
  uuid: /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/,
  ipv4: /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)$/,
  password: /(?:)/,
};
const otherFormats =
  /^(bsonobjectid|uri|email|hostname|ipv6|cidr|mac|uuid[345]|isbn(10|13)?|creditcard|ssn|hexcolor|rgbcolor|k8s(short|long)name)$/;
const patterns = new Map<string, RE2JS | undefined>();

function hasType(value: Json, schema: Schema): boolean {
  const isInteger = Number.isInteger(value) || typeof value === "bigint";
  const matches: Readonly<Record<string, boolean>> = {
    object: isJsonObject(value),
    array: Array.isArray(value),
    string: typeof value === "string",
    boolean: typeof value === "boolean",
    integer: isInteger,
    number: isInteger || typeof value === "number",
    "int-or-string": isInteger || typeof value === "string",
  };
  return value === null || (own(matches, typeOf(schema)) ?? true);
}

/** Whether the value and all beneath it have their types. One that has not stops every server-side apply. */
export function isWellTyped(value: Json, schema: Schema): boolean {
  return hasType(value, schema) && childrenIn(value, schema).every(([child, of]) => isWellTyped(child, of));
}

/** To the server a null is in no enum, even one that lists it on a nullable field. */
export function enumRefusesNull(schema: Schema | undefined): boolean {
  return Boolean(schema?.enum?.length);
}

export function conforms(value: Json, schema: Schema): Verdict {
  if (value === null) return (schema.nullable === true || typeOf(schema) === "any") && !enumRefusesNull(schema);
  if (!hasType(value, schema)) return false;
  const branches = (schemas: readonly Schema[] | undefined): Verdict[] =>
    (schemas ?? []).map((one) => conforms(value, one));
  const [some, one, negated] = [
    branches(schema.anyOf),
    branches(schema.oneOf),
    schema.not && conforms(value, schema.not),
  ];
  return all([
    !schema.enum?.length || schema.enum.some((choice) => sameJson(choice, value)),
    fitsItsType(value, schema),
    ...childrenIn(value, schema).map(([child, of]) => conforms(child, of)),
    ...branches(schema.allOf),
    some.length === 0 || some.includes(true) || (some.includes(undefined) ? undefined : false),
    one.length === 0 || (one.includes(undefined) ? undefined : one.filter(Boolean).length === 1),
    !schema.not || (negated === undefined ? undefined : !negated),
  ]);
}

function all(verdicts: readonly Verdict[]): Verdict {
  return verdicts.includes(false) ? false : verdicts.includes(undefined) ? undefined : true;
}

function childrenIn(value: Json, schema: Schema): (readonly [Json, Schema])[] {
  const entries = Array.isArray(value) ? [...value.entries()] : isJsonObject(value) ? Object.entries(value) : [];
  return entries.flatMap(([step, child = null]) => {
    const of = childOf(schema, step);
    return of ? [[child, of] as const] : [];
  });
}

function within(size: number | bigint, least: Schema["minimum"], most: Schema["maximum"]): boolean {
  return size >= (least ?? -Infinity) && size <= (most ?? Infinity);
}

function fitsItsType(value: Exclude<Json, null>, schema: Schema): Verdict {
  if (typeof value === "boolean") return true;
  if (typeof value === "string")
    return all([
      within([...value].length, schema.minLength, schema.maxLength),
      matches(value, schema),
      hasFormat(value, schema),
    ]);
  if (typeof value !== "object") return fitsNumber(value, schema);
  if (!isJsonObject(value)) return within(value.length, schema.minItems, schema.maxItems) && hasNoTwins(value, schema);
  const keys = Object.keys(value);
  return (
    within(keys.length, schema.minProperties, schema.maxProperties) &&
    (schema.required ?? []).every((key) => own(value, key) !== undefined) &&
    (schema.additionalProperties !== false || keys.every((key) => own(schema.properties, key)))
  );
}

function fitsNumber(value: number | bigint, schema: Schema): Verdict {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum, multipleOf, format } = schema;
  const isWhole = (one: number | bigint): boolean => typeof one === "bigint" || Number.isInteger(one);
  const isMultiple = (factor: number | bigint): Verdict =>
    isWhole(value) && isWhole(factor)
      ? BigInt(value) % BigInt(factor) === 0n
      : Number.isInteger(Number(value) / Number(factor)) || undefined;
  return all([
    within(value, minimum, maximum),
    !(exclusiveMinimum && value <= minimum) && !(exclusiveMaximum && value >= maximum),
    !multipleOf || isMultiple(multipleOf),
    format !== "int32" || within(value, -(2 ** 31), 2 ** 31 - 1) || undefined,
    format !== "float" || within(value, -3.4e38, 3.4e38) || undefined,
  ]);
}

function matches(text: string, { pattern }: Schema): Verdict {
  if (!pattern) return true;
  if (!patterns.has(pattern)) patterns.set(pattern, compiled(pattern));
  return patterns.get(pattern)?.matcher(text).find();
}

function compiled(pattern: string): RE2JS | undefined {
  try {
    return RE2JS.compile(pattern);
  } catch {
    return undefined;
  }
}

function hasFormat(text: string, { format }: Schema): Verdict {
  const name = String(format ?? "").replaceAll("-", "");
  return (own(surelyValid, name)?.test(text) ?? !otherFormats.test(name)) || undefined;
}

function hasNoTwins(items: readonly Json[], schema: Schema): boolean {
  const [type, keys = []] = [schema["x-kubernetes-list-type"], schema["x-kubernetes-list-map-keys"]];
  if (type !== "set" && type !== "map") return true;
  const identity = (item: Json): unknown =>
    type === "map" && isJsonObject(item) ? keys.map((key) => own(item as JsonObject, key)) : item;
  return new Set(items.map((item) => canonicalJson(identity(item)))).size === items.length;
}
