/** A version's schema, extended with what the API server requires and keeps whatever the schema says. */
import { type Crd, schemaOf, type Version } from "../api/crd.ts";
import { ownField } from "../api/path.ts";
import { isEmbedded, preservesUnknownFields, type Schema } from "../api/schema.ts";

const text = { type: "string" };
const label = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const objectName = { pattern: `^${label}(\\.${label})*$`, maxLength: 253 };
const replicas = { minimum: 0, maximum: 2 ** 31 - 1 };

export function effectiveSchema({ spec }: Crd, version: Version): Schema {
  const root = spelledOut({ ...schemaOf(version), "x-kubernetes-embedded-resource": true }, false, spec);
  const { specReplicasPath, statusReplicasPath } = version.subresources?.scale ?? {};
  const constraints: (readonly [readonly string[], Schema])[] = [
    [["apiVersion"], { enum: [`${spec.group}/${version.name}`] }],
    [["kind"], { enum: [spec.names.kind] }],
    [["metadata", "name"], objectName],
    ...[specReplicasPath, statusReplicasPath].flatMap((path) =>
      typeof path === "string" ? [[path.split(".").slice(1), replicas] as const] : [],
    ),
  ];
  const named = edited(requiring(root, "metadata"), ["metadata"], (metadata) => requiring(metadata, "name"));
  return constraints.reduce(
    (schema, [path, constraint]) => edited(schema, path, (node) => constrainedBy(node, constraint)),
    named,
  );
}

function requiring(schema: Schema, ...names: string[]): Schema {
  return { ...schema, required: [...new Set([...names, ...(schema.required ?? [])])] };
}

function constrainedBy(schema: Schema, constraint: Schema): Schema {
  return { ...schema, allOf: [...(schema.allOf ?? []), constraint] };
}

function edited(schema: Schema, [name, ...rest]: readonly string[], edit: (node: Schema) => Schema): Schema {
  if (name === undefined) return edit(schema);
  const field = ownField(schema.properties, name);
  return field ? { ...schema, properties: { ...schema.properties, [name]: edited(field, rest, edit) } } : schema;
}

/** A list passes preservation to its items, and a resource has three fields that need no declaration. */
function spelledOut(schema: Schema, isItemOfKept: boolean, spec: Crd["spec"]): Schema {
  const { items, properties, additionalProperties: values } = schema;
  const keeps = isItemOfKept || preservesUnknownFields(schema) || spec.preserveUnknownFields === true;
  const fields = Object.entries(properties ?? {}).map(([name, field]) => [name, spelledOut(field, false, spec)]);
  const node: Schema = {
    ...schema,
    "x-kubernetes-preserve-unknown-fields": keeps,
    items: items && spelledOut(items, keeps, spec),
    properties: fields.length > 0 ? Object.fromEntries(fields) : undefined,
    additionalProperties: values && values !== true ? spelledOut(values, false, spec) : values,
  };
  return isEmbedded(schema) ? asResource(node) : node;
}

function asResource(schema: Schema): Schema {
  const { apiVersion = text, kind = text, metadata = { type: "object" } } = schema.properties ?? {};
  const properties = {
    ...schema.properties,
    apiVersion: constrainedBy(apiVersion, { minLength: 1, pattern: "^[^/]*/?[^/]*$" }),
    kind: constrainedBy(kind, { maxLength: 63, pattern: "(?i)^[a-z]([-a-z0-9]*[a-z0-9])?$" }),
    metadata: {
      ...(metadata as Schema),
      "x-kubernetes-preserve-unknown-fields": true,
      properties: { name: text, generateName: text, ...(metadata as Schema).properties },
    },
  };
  return requiring({ ...schema, properties }, "apiVersion", "kind");
}
