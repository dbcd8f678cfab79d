/** A CRD's structural schema. */
import { isJsonObject, type Json } from "../../../formats/json.ts";
import { each, ownField, pathText, type SchemaPath, type ValuePath } from "./path.ts";

export interface CelRule {
  readonly rule: string;
  readonly optionalOldSelf?: boolean;
  readonly message?: string;
}

type Bound = number | bigint;

export interface Schema {
  readonly type?: string;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema | boolean;
  readonly items?: Schema;
  readonly required?: readonly string[];
  readonly default?: Json;
  readonly nullable?: boolean;
  readonly enum?: readonly Json[];
  readonly format?: string;
  readonly pattern?: string;
  readonly minimum?: Bound;
  readonly maximum?: Bound;
  readonly exclusiveMinimum?: boolean;
  readonly exclusiveMaximum?: boolean;
  readonly multipleOf?: Bound;
  readonly minLength?: Bound;
  readonly maxLength?: Bound;
  readonly minItems?: Bound;
  readonly maxItems?: Bound;
  readonly minProperties?: Bound;
  readonly maxProperties?: Bound;
  readonly allOf?: readonly Schema[];
  readonly anyOf?: readonly Schema[];
  readonly oneOf?: readonly Schema[];
  readonly not?: Schema;
  readonly "x-kubernetes-preserve-unknown-fields"?: boolean;
  readonly "x-kubernetes-embedded-resource"?: boolean;
  readonly "x-kubernetes-int-or-string"?: boolean;
  readonly "x-kubernetes-list-type"?: string;
  readonly "x-kubernetes-list-map-keys"?: readonly string[];
  readonly "x-kubernetes-map-type"?: string;
  readonly "x-kubernetes-validations"?: readonly CelRule[];
}

/** At the root and in an embedded resource, these are never pruned. */
export const resourceFields: readonly string[] = ["apiVersion", "kind", "metadata"];
export const empty: Schema = {};
const maxDepth = 200;

export function preservesUnknownFields(schema: Schema): boolean {
  return schema["x-kubernetes-preserve-unknown-fields"] === true;
}

export function isEmbedded(schema: Schema): boolean {
  return schema["x-kubernetes-embedded-resource"] === true;
}

/** `any` if the schema has no type. */
export function typeOf(schema: Schema): string {
  return schema["x-kubernetes-int-or-string"] ? "int-or-string" : schema.type || "any";
}

export function hasDefault(schema: Schema | undefined): schema is Schema & { readonly default: Json } {
  return (schema?.default ?? null) !== null;
}

export function rulesOf(schema: Schema): readonly CelRule[] {
  return schema["x-kubernetes-validations"] ?? [];
}

/** The schema of a map's values. `true` and `false` both keep the keys, and nothing beneath them. */
export function mapValuesOf({ additionalProperties }: Schema): Schema | undefined {
  return typeof additionalProperties === "boolean" ? empty : (additionalProperties ?? undefined);
}

export function childOf(schema: Schema, step: string | number): Schema | undefined {
  return typeof step === "number" ? schema.items : (ownField(schema.properties, step) ?? mapValuesOf(schema));
}

export function schemaAt(root: Schema, path: ValuePath): Schema | undefined {
  return path.reduce<Schema | undefined>((schema, step) => schema && childOf(schema, step), root);
}

export function childrenOf(schema: Schema): (readonly [step: SchemaPath[number], child: Schema])[] {
  const repeated = schema.items ?? mapValuesOf(schema);
  return [...Object.entries(schema.properties ?? {}), ...(repeated ? [[each, repeated] as const] : [])];
}

/** The keywords that hold child schemas, with `change` applied to each child. */
export function mapChildSchemas(
  { properties, items, additionalProperties }: Schema,
  change: (child: Schema) => Schema,
): Schema {
  return {
    properties: properties && Object.fromEntries(Object.entries(properties).map(([key, one]) => [key, change(one)])),
    items: items && change(items),
    additionalProperties: isJsonObject(additionalProperties) ? change(additionalProperties) : additionalProperties,
  };
}

/** Why the schema is too malformed to walk, if it is. */
export function schemaProblem(schema: Json | undefined, path: SchemaPath): string | undefined {
  const at = (problem: string): string => `the schema of ${pathText(path) || "the root"} ${problem}`;
  if (!isJsonObject(schema)) return at("must be an object");
  if (path.length > maxDepth) return `the schema is over ${maxDepth} levels deep`;
  const lists = [
    "required",
    "enum",
    "allOf",
    "anyOf",
    "oneOf",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-validations",
  ];
  const notAList = lists.find((keyword) => !Array.isArray(schema[keyword] ?? []));
  if (notAList !== undefined) return at(`must have a list as ${notAList}`);
  if (!isJsonObject(schema.properties ?? {})) return at("must have an object as properties");
  const notANumber = Object.keys(schema).find(
    (keyword) => /^(min|max|multipleOf)/.test(keyword) && !["number", "bigint"].includes(typeof (schema[keyword] ?? 0)),
  );
  if (notANumber !== undefined) return at(`must have a number as ${notANumber}`);
  const typed = schema as Schema;
  if (!rulesOf(typed).every((one) => isJsonObject(one) && typeof one.rule === "string"))
    return at("has a validation with no rule");
  const junctors = [typed.allOf, typed.anyOf, typed.oneOf, typed.not].flatMap((one) => one ?? []);
  for (const [step, child] of [...childrenOf(typed), ...junctors.map((one) => [each, one] as const)]) {
    const problem = schemaProblem(child as Json, [...path, step]);
    if (problem !== undefined) return problem;
  }
  return undefined;
}

/** The schema of a value that is kept without being declared. */
export const undeclared: Schema = { nullable: true, "x-kubernetes-preserve-unknown-fields": true };

/** Keeps every field. */
export const preservingAll: Schema = { "x-kubernetes-preserve-unknown-fields": true };
