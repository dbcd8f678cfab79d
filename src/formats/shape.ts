/** Checks JSON against a compact table of field names and types. */
import { fitsDepth, isJsonObject, type Json, maxDepth } from "./json.ts";
import { nearest } from "./text.ts";

/**
 * Field names and types of a family of objects. A type is `string`, `integer`, `boolean`, `scalar` (string or number),
 * `any`, a key of the table, or one of those followed by `[]` (list) or `{}` (map). A field ending in `!` is required.
 */
export type Shapes = Readonly<Record<string, Readonly<Record<string, string>>>>;

/** The first way in which `value` is not of `type`, naming the field but never quoting a value. */
export function shapeProblem(shapes: Shapes, type: string, value: Json, path = ""): string | undefined {
  const here = path === "" ? "the value" : path;
  const expect = (holds: boolean, what: string): string | undefined => (holds ? undefined : `${here} must be ${what}`);
  const firstOf = (children: (readonly [type: string, value: Json, path: string])[]): string | undefined =>
    children.map((child) => shapeProblem(shapes, ...child)).find((problem) => problem !== undefined);

  if (type.endsWith("[]")) {
    if (!Array.isArray(value)) return expect(false, "a JSON array");
    return firstOf(value.map((item, index) => [type.slice(0, -2), item, `${path}[${index}]`]));
  }
  if (type === "any") return expect(fitsDepth(value, maxDepth), `nested at most ${maxDepth} levels deep`);
  if (type === "string") return expect(typeof value === "string", "a string");
  if (type === "boolean") return expect(typeof value === "boolean", "true or false");
  if (type === "integer") return expect(Number.isInteger(value) || typeof value === "bigint", "an integer");
  if (type === "scalar") return expect(["string", "number", "bigint"].includes(typeof value), "a string or a number");
  if (!isJsonObject(value)) return expect(false, "a JSON object");

  const pathTo = (key: string): string => (path === "" ? key : `${path}.${key}`);
  const entries = Object.entries(value).map(([key, child]) => [key, child ?? null] as const);
  if (type.endsWith("{}")) return firstOf(entries.map(([key, child]) => [type.slice(0, -2), child, pathTo(key)]));

  const shape = shapes[type];
  if (shape === undefined) throw new Error(`no shape is named ${type}`);
  const fields = new Map(Object.entries(shape).map(([field, fieldType]) => [field.replace(/!$/, ""), fieldType]));
  const unknown = entries.find(([key]) => !fields.has(key))?.[0];
  if (unknown !== undefined) {
    const meant = nearest(unknown, fields.keys());
    return `${pathTo(unknown)} is not a field of ${type}${meant === undefined ? "" : `; did you mean ${meant}?`}`;
  }
  const missing = [...fields.keys()].find((field) => `${field}!` in shape && (value[field] ?? null) === null);
  if (missing !== undefined) return `${pathTo(missing)} is required`;
  // As in the API server, a null field is an absent one.
  const present = entries.filter(([, child]) => child !== null);
  return firstOf(present.map(([key, child]) => [fields.get(key) ?? "any", child, pathTo(key)]));
}
