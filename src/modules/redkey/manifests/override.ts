import { isJsonObject, isList, type Json, type JsonObject } from "../../../formats/json.ts";
import { builtInSchema } from "../../../formats/patch/built-in.ts";
import { PatchError } from "../../../formats/patch/errors.ts";
import { applyStrategicPatch } from "../../../formats/patch/strategic/apply.ts";
import type { Labels } from "../../../formats/selector.ts";
import type { RevisionSpec } from "../api/schema.ts";

const kinds = {
  statefulSet: { apiVersion: "apps/v1", kind: "StatefulSet" },
  service: { apiVersion: "v1", kind: "Service" },
};

export type Target = keyof typeof kinds;

const directive = /^\$(patch$|retainKeys$|setElementOrder\/|deleteFromPrimitiveList\/)/;

/** A map in an override, or in the result of one, with the path by which the user knows it. */
export interface Part {
  readonly path: string;
  readonly fields: JsonObject;
}

export function overrideOf(spec: RevisionSpec, target: Target): Part {
  return { path: `spec.override.${target}`, fields: spec.override?.[target] ?? {} };
}

/** Empty if absent. */
export function partAt(part: Part, ...keys: string[]): Part {
  return keys.reduce(({ path, fields }, key) => asPart(`${path}.${key}`, fields[key] ?? {}), part);
}

export function listAt({ path, fields }: Part, key: string): Part[] {
  const list = fields[key] ?? [];
  if (!isList(list)) throw new Error(`${path}.${key} must be a list`);
  return list.map((item) => asPart(`${path}.${key}[]`, item));
}

export function itemsAt(part: Part, key: string): JsonObject[] {
  return listAt(part, key).map(({ fields }) => fields);
}

export function textMapAt(part: Part, key: string): Labels {
  const { path, fields } = partAt(part, key);
  return Object.fromEntries(
    Object.entries(plain(fields)).map(([name, value]) => {
      if (typeof value !== "string") throw new Error(`${path}.${name} must be a string; put it in quotes`);
      return [name, value];
    }),
  );
}

function asPart(path: string, value: Json): Part {
  if (!isJsonObject(value)) throw new Error(`${path} must be a map`);
  return { path, fields: value };
}

/** The `spec` of a `target` after a strategic merge patch, with no null or directive left for an apply to trip on. */
export function patchedSpec(target: Target, spec: JsonObject, patch: JsonObject): Part {
  const path = `spec.override.${target}`;
  const schema = builtInSchema(kinds[target]);
  if (schema === undefined) throw new Error(`the merge keys of a ${kinds[target].kind} are not built in`);
  try {
    return partAt({ path, fields: plain(applyStrategicPatch({ spec }, { spec: patch }, schema)) }, "spec");
  } catch (error) {
    if (!(error instanceof PatchError)) throw error;
    throw new Error(`${path} cannot be merged: ${error.message}`, { cause: error });
  }
}

function plain(object: JsonObject): JsonObject {
  const within = (value: Json): Json =>
    isList(value) ? value.map(within) : isJsonObject(value) ? plain(value) : value;
  return Object.fromEntries(
    Object.entries(object).flatMap(([key, value = null]) =>
      value === null || directive.test(key) ? [] : [[key, within(value)]],
    ),
  );
}

export function without(object: JsonObject, ...keys: string[]): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
}
