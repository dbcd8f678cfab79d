/** The CRD that a custom kind's schema stands for. */
import * as z from "zod/mini";
import type { JsonObject } from "../../formats/json.ts";
import type { CustomKind } from "./custom-kind.ts";
import { groupOf } from "./object.ts";

export function openApiSchemaOf({ schema }: CustomKind): JsonObject {
  const { properties, ...root } = z.toJSONSchema(schema, {
    target: "openapi-3.0",
    override: ({ jsonSchema }) => {
      // A CRD may not forbid unknown fields, and JavaScript's integer range is not Kubernetes'.
      if (jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
      // A schema for additional fields, even an empty one, would have the API server prune inside them.
      if (jsonSchema["x-kubernetes-preserve-unknown-fields"]) {
        delete jsonSchema.additionalProperties;
        if (Object.keys(jsonSchema.properties ?? {}).length === 0) delete jsonSchema.properties;
      }
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  const envelope = { apiVersion: { type: "string" }, kind: { type: "string" }, metadata: { type: "object" } };
  return { ...root, properties: { ...envelope, ...properties } } as unknown as JsonObject;
}

export function crdOf(custom: CustomKind): JsonObject {
  const { apiVersion, kind, plural, namespaced } = custom.resource;
  const group = groupOf(custom.resource);
  const version = {
    name: apiVersion.slice(group.length + 1),
    served: true,
    storage: true,
    subresources: { status: {}, ...(custom.scale && { scale: custom.scale }) },
    additionalPrinterColumns: custom.columns,
    schema: { openAPIV3Schema: openApiSchemaOf(custom) },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), ...custom.names },
      scope: namespaced ? "Namespaced" : "Cluster",
      versions: [version],
    },
  };
}
