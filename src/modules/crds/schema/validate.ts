/** Validates a value against a schema's OpenAPI keywords, as the API server does. */
import { canonicalJson, isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { childValuesOf, ownField, type ValuePath } from "../api/path.ts";
import { childOf, isEmbedded, type Schema, typeOf } from "../api/schema.ts";
import { isValidResource } from "./embedded-resource.ts";
import { compilePattern } from "./patterns.ts";

export type Verdict = boolean | undefined;

export interface Violation {
  /** Of the value whose schema has the keyword. */
  readonly path: ValuePath;
  /** `mergeable` is not a schema keyword. It means that server-side apply cannot merge the value, valid or not. */
  readonly keyword: keyof Schema | "mergeable";
  /** For `required`, the field that is missing. */
  readonly field?: string;
  readonly verdict: false | undefined;
}

type Verdicts = Partial<Record<Violation["keyword"], Verdict>>;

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

export function hasType(value: Json, schema: Schema): boolean {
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
  return value === null || (ownField(matches, typeOf(schema)) ?? true);
}

export function conforms(value: Json, schema: Schema): Verdict {
  return allValid(violationsIn(value, schema, []).map(({ keyword, verdict }) => keyword === "mergeable" || verdict));
}

/** The violations of the value and of everything beneath it. */
export function violationsIn(value: Json, schema: Schema, path: ValuePath): Violation[] {
  const beneath = childValuesOf(value).flatMap(([step, child = null]) => {
    const of = childOf(schema, step);
    return of ? violationsIn(child, of, [...path, step]) : [];
  });
  return [...violationsAt(value, schema, path), ...beneath];
}

/** The violations of the schema's own keywords, without those of its fields or items. */
export function violationsAt(value: Json, schema: Schema, path: ValuePath): Violation[] {
  const missing = isJsonObject(value)
    ? (schema.required ?? []).filter((key) => ownField(value, key) === undefined)
    : [];
  const verdicts = Object.entries(verdictsOn(value, schema)) as [Violation["keyword"], Verdict][];
  return [
    ...verdicts.flatMap(([keyword, verdict]) => (verdict ? [] : [{ path, keyword, verdict }])),
    ...missing.map((field) => ({ path, keyword: "required", field, verdict: false }) as const),
  ];
}

function verdictsOn(value: Json, schema: Schema): Verdicts {
  // To the server a null is in no enum, even one that lists it on a nullable field.
  if (value === null)
    return { nullable: schema.nullable === true || typeOf(schema) === "any", enum: !schema.enum?.length };
  if (!hasType(value, schema)) return { type: false, mergeable: hasMergeType(value, schema) };
  const branches = (schemas: readonly Schema[] | undefined): Verdict[] =>
    (schemas ?? []).map((one) => conforms(value, one));
  const [some, one, negated] = [
    branches(schema.anyOf),
    branches(schema.oneOf),
    schema.not && conforms(value, schema.not),
  ];
  return {
    enum: !schema.enum?.length || schema.enum.some((choice) => sameJson(choice, value)),
    allOf: allValid(branches(schema.allOf)),
    anyOf: some.length === 0 || some.includes(true) || (some.includes(undefined) ? undefined : false),
    oneOf: one.length === 0 || (one.includes(undefined) ? undefined : one.filter(Boolean).length === 1),
    not: !schema.not || (negated === undefined ? undefined : !negated),
    ...verdictsByType(value, schema),
  };
}

export function allValid(verdicts: readonly Verdict[]): Verdict {
  return verdicts.includes(false) ? false : verdicts.includes(undefined) ? undefined : true;
}

/** Server-side apply has fewer types: one for all numbers, and one for any scalar, which most formats get. */
function hasMergeType(value: Json, schema: Schema): boolean {
  const type = typeOf(schema);
  if (type === "string" && schema.format && schema.format !== "byte") return typeof value !== "object";
  return type === "int-or-string" || (type === "integer" && typeof value === "number");
}

function isInRange(value: number | bigint, least: number, most: number): boolean {
  return value >= least && value <= most;
}

function verdictsByType(value: Exclude<Json, null>, schema: Schema): Verdicts {
  if (typeof value === "boolean") return {};
  if (typeof value === "string") {
    const { length } = [...value];
    return {
      minLength: length >= (schema.minLength ?? 0),
      maxLength: length <= (schema.maxLength ?? Infinity),
      pattern: matches(value, schema),
      format: hasFormat(value, schema),
    };
  }
  if (typeof value !== "object") return verdictsOnNumber(value, schema);
  if (!isJsonObject(value))
    return {
      minItems: value.length >= (schema.minItems ?? 0),
      maxItems: value.length <= (schema.maxItems ?? Infinity),
      "x-kubernetes-list-type": hasNoDuplicates(value, schema),
      mergeable: value.every((item) => isIdentifiable(item, schema)),
    };
  const keys = Object.keys(value);
  return {
    minProperties: keys.length >= (schema.minProperties ?? 0),
    maxProperties: keys.length <= (schema.maxProperties ?? Infinity),
    additionalProperties:
      schema.additionalProperties !== false || keys.every((key) => ownField(schema.properties, key)),
    "x-kubernetes-embedded-resource": !isEmbedded(schema) || isValidResource(value),
  };
}

function verdictsOnNumber(value: number | bigint, schema: Schema): Verdicts {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum, multipleOf, format } = schema;
  const isWhole = (one: number | bigint): boolean => typeof one === "bigint" || Number.isInteger(one);
  const isMultiple = (factor: number | bigint): Verdict =>
    isWhole(value) && isWhole(factor)
      ? BigInt(value) % BigInt(factor) === 0n
      : Number.isInteger(Number(value) / Number(factor)) || undefined;
  const fits =
    format === "int32"
      ? isInRange(value, -(2 ** 31), 2 ** 31 - 1)
      : format !== "float" || isInRange(value, -3.4e38, 3.4e38);
  return {
    minimum: exclusiveMinimum ? value > minimum : value >= minimum,
    maximum: exclusiveMaximum ? value < maximum : value <= maximum,
    multipleOf: !multipleOf || isMultiple(multipleOf),
    format: fits || undefined,
  };
}

function matches(text: string, { pattern }: Schema): Verdict {
  if (!pattern) return true;
  const regex = compilePattern(pattern);
  return regex instanceof Error ? undefined : regex.matcher(text).find();
}

function hasFormat(text: string, { format }: Schema): Verdict {
  const name = String(format ?? "").replaceAll("-", "");
  return (ownField(surelyValid, name)?.test(text) ?? !otherFormats.test(name)) || undefined;
}

function hasNoDuplicates(items: readonly Json[], schema: Schema): boolean {
  const [type, keys = []] = [schema["x-kubernetes-list-type"], schema["x-kubernetes-list-map-keys"]];
  if (type !== "set" && type !== "map") return true;
  const identity = (item: Json): unknown =>
    type === "map" && isJsonObject(item) ? keys.map((key) => ownField(item as JsonObject, key)) : item;
  return new Set(items.map((item) => canonicalJson(identity(item)))).size === items.length;
}

/** Whether server-side apply can tell this item from the others of a list that it merges. */
function isIdentifiable(item: Json, schema: Schema): boolean {
  const [type, keys = []] = [schema["x-kubernetes-list-type"], schema["x-kubernetes-list-map-keys"]];
  if (type === "set") return typeof item !== "object";
  return type !== "map" || (isJsonObject(item) && keys.some((key) => ownField(item, key) !== undefined));
}
