/** Paths into an object, and paths into a schema. */
import { valueAt } from "../../../formats/field-path.ts";
import { isJsonObject, isList, type Json } from "../../../formats/json.ts";

/** In a schema's path, every item of a list or value of a map. */
export const each = Symbol("each");

export type ValuePath = readonly (string | number)[];
export type SchemaPath = readonly (string | typeof each)[];

/** As in `spec.l[0].m["a.b"]` and `spec.l[*]`. */
export function pathText(path: ValuePath | SchemaPath): string {
  const words = path.map((step) => {
    if (typeof step !== "string") return `[${step === each ? "*" : step}]`;
    return /^[A-Za-z0-9_-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
  });
  return words.join("").replace(/^\./, "");
}

export function isUnder(path: ValuePath, top: SchemaPath | ValuePath): boolean {
  return top.length <= path.length && top.every((step, index) => step === each || step === path[index]);
}

/** Reads own properties only, so `__proto__` and `constructor` are keys like any other. */
export function ownField<T>(fields: Readonly<Record<string, T | undefined>> | undefined, key: string): T | undefined {
  return fields && Object.hasOwn(fields, key) ? fields[key] : undefined;
}

export function valuesAt(root: Json, path: SchemaPath): { value: Json; path: ValuePath }[] {
  let found: { value: Json; path: ValuePath }[] = [{ value: root, path: [] }];
  for (const step of path) {
    found = found.flatMap(({ value, path: above }) => {
      const all = Array.isArray(value) ? [...value.keys()] : isJsonObject(value) ? Object.keys(value) : [];
      return (step === each ? all : [step]).flatMap((key) => {
        const child = valueAt(value, [key]);
        return child === undefined ? [] : [{ value: child, path: [...above, key] }];
      });
    });
  }
  return found;
}

/** The items of a list or the fields of an object, each with its step. Empty for a scalar. */
export function childValuesOf(value: Json): [step: string | number, child: Json | undefined][] {
  return isList(value) ? [...value.entries()] : isJsonObject(value) ? Object.entries(value) : [];
}
