import { openApiSchemaOf } from "../../src/kube/objects/custom-kind-crd.ts";
import { redkeyKind } from "../../src/modules/redkey/api/crds.ts";

export const redkeyValuesSchemaPath = "charts/redkey/values.schema.json";

interface Schema {
  readonly type?: string;
  readonly enum?: readonly unknown[];
  readonly items?: Schema;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema | boolean;
  readonly "x-kubernetes-preserve-unknown-fields"?: boolean;
}

/** The chart's values are a Redkey's spec. Helm catches a misspelt field, and leaves the other rules to the API server. */
export function redkeyValuesSchema(): string {
  const spec = withoutUnknownFields((openApiSchemaOf(redkeyKind) as Schema).properties?.spec ?? {});
  const own = {
    name: { type: "string" },
    keep: { type: "boolean" },
    enabled: { type: "boolean" },
    global: { type: "object" },
  };
  const head = { $schema: "http://json-schema.org/draft-07/schema#", $comment: "Written by `npm run generate`." };
  return `${JSON.stringify({ ...head, ...spec, properties: { ...own, ...spec.properties } }, undefined, 2)}\n`;
}

function withoutUnknownFields(schema: Schema): Schema {
  const { type, items, properties, additionalProperties: rest } = schema;
  if (schema["x-kubernetes-preserve-unknown-fields"]) return { type };
  return {
    type,
    enum: schema.enum,
    items: items && withoutUnknownFields(items),
    properties:
      properties &&
      Object.fromEntries(Object.entries(properties).map(([name, one]) => [name, withoutUnknownFields(one)])),
    additionalProperties: typeof rest === "object" ? withoutUnknownFields(rest) : properties && false,
  };
}
