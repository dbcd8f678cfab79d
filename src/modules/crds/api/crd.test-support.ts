import type { Crd, Version } from "./crd.ts";
import type { Schema } from "./schema.ts";

export const [text, integer] = [{ type: "string" }, { type: "integer" }];
export const kept = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

export function object(properties: Record<string, Schema>, more: Schema = {}): Schema {
  return { type: "object", properties, ...more };
}

export function ruled(schema: Schema, ...rules: string[]): Schema {
  return { ...schema, "x-kubernetes-validations": rules.map((rule) => ({ rule })) };
}

/** `fields` are those of the spec. */
export function version(
  name: string,
  fields: Record<string, Schema>,
  more: Partial<Version> = {},
  status = kept as Schema,
): Version {
  return {
    name,
    served: true,
    storage: true,
    schema: { openAPIV3Schema: object({ spec: object(fields), status }) },
    ...more,
  };
}

export function crdWith(versions: readonly Version[], more: Partial<Crd["spec"]> = {}, group = "example.com"): Crd {
  const names = { kind: "Widget", plural: "widgets", ...more.names };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${names.plural}.${group}` },
    spec: { group, scope: "Namespaced", versions, ...more, names },
  };
}
