/** Reads and merges `spec.override`. Errors name the field by the path that the user wrote. */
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
export interface OverrideNode {
  readonly path: string;
  readonly fields: JsonObject;
}

export function overrideOf(spec: RevisionSpec, target: Target): OverrideNode {
  return { path: `spec.override.${target}`, fields: spec.override?.[target] ?? {} };
}

/** Empty if absent. */
export function nodeAt(part: OverrideNode, ...keys: string[]): OverrideNode {
  return keys.reduce(({ path, fields }, key) => asNode(`${path}.${key}`, fields[key] ?? {}), part);
}

export function listAt({ path, fields }: OverrideNode, key: string): OverrideNode[] {
  const list = fields[key] ?? [];
  if (!isList(list)) throw new Error(`${path}.${key} must be a list`);
  return list.map((item) => asNode(`${path}.${key}[]`, item));
}

export function itemsAt(part: OverrideNode, key: string): JsonObject[] {
  return listAt(part, key).map(({ fields }) => fields);
}

export function textMapAt(part: OverrideNode, key: string): Labels {
  const { path, fields } = nodeAt(part, key);
  return Object.fromEntries(
    Object.entries(withoutDirectives(fields)).map(([name, value]) => {
      if (typeof value !== "string") throw new Error(`${path}.${name} must be a string; put it in quotes`);
      return [name, value];
    }),
  );
}

function asNode(path: string, value: Json): OverrideNode {
  if (!isJsonObject(value)) throw new Error(`${path} must be a map`);
  return { path, fields: value };
}

/**
 * The `spec` of `target` after a strategic merge patch, without the nulls and directives that an apply would reject.
 */
export function patchedSpec(target: Target, spec: JsonObject, patch: JsonObject): OverrideNode {
  const path = `spec.override.${target}`;
  const schema = builtInSchema(kinds[target]);
  if (schema === undefined) throw new Error(`the merge keys of a ${kinds[target].kind} are not built in`);
  try {
    return nodeAt({ path, fields: withoutDirectives(applyStrategicPatch({ spec }, { spec: patch }, schema)) }, "spec");
  } catch (error) {
    if (!(error instanceof PatchError)) throw error;
    throw new Error(`${path} cannot be merged: ${error.message}`, { cause: error });
  }
}

function withoutDirectives(object: JsonObject): JsonObject {
  const within = (value: Json): Json =>
    isList(value) ? value.map(within) : isJsonObject(value) ? withoutDirectives(value) : value;
  return Object.fromEntries(
    Object.entries(object).flatMap(([key, value = null]) =>
      value === null || directive.test(key) ? [] : [[key, within(value)]],
    ),
  );
}

export function without(object: JsonObject, ...keys: string[]): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
}
