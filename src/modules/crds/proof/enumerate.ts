/** Proves a rule by running it on every value, where the old schema allows only a few. */

import type { Json, JsonObject } from "../../../formats/json.ts";
import { each } from "../api/path.ts";
import type { CelRule, Schema } from "../api/schema.ts";
import { isTransition } from "../schema/cel/tokens.ts";
import { readAs, verdictOfRule, verdictOn } from "./accepts.ts";
import type { SchemaPair } from "./goal.ts";
import { schemaUnder } from "./logic/locations.ts";

const maxValues = 256;

export function holdsForAll(rule: CelRule, { old, next }: SchemaPair): boolean {
  const passes = (written: Json): boolean => {
    const [before = null, after = null] = [old, next].map((schema) => readAs(written, schema).value);
    return verdictOn(before, old) === false || verdictOfRule(rule, after, next) === true;
  };
  return !isTransition(rule) && domainOf(old)?.every(passes) === true;
}

/** Every value that may be valid, or `undefined` if there are many. */
function domainOf(schema: Schema): readonly Json[] | undefined {
  const { type, minimum, maximum } = schema;
  if (type === "boolean") return [false, true];
  if (type === "object") return objectsOf(schema);
  if (type !== "string" && type !== "integer") return undefined;
  if (schema.enum?.length) return schema.enum.length <= maxValues ? schema.enum : undefined;
  const [least, most] = [Number(minimum ?? -Infinity), Number(maximum ?? Infinity)];
  if (type === "string" || ![least, most].every(Number.isSafeInteger) || most - least >= maxValues) return undefined;
  return Array.from({ length: most - least + 1 }, (_, index) => least + index);
}

function objectsOf(schema: Schema): JsonObject[] | undefined {
  if (schemaUnder(schema, each)) return undefined;
  let objects: JsonObject[] = [{}];
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    const values = domainOf(field);
    if (!values || objects.length * (values.length + 2) > maxValues) return undefined;
    objects = objects.flatMap((one) => [one, ...[null, ...values].map((value) => ({ ...one, [name]: value }))]);
  }
  return objects;
}
