import type { Shapes } from "../../src/formats/shape.ts";
import type { Client } from "../../src/kube/client/client.ts";

interface Schema {
  readonly $ref?: string;
  readonly allOf?: readonly Schema[];
  readonly oneOf?: readonly Schema[];
  readonly type?: string;
  readonly items?: Schema;
  readonly additionalProperties?: Schema;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
}

export const podShapesPath = "src/modules/migrations/api/annotations/pod-shapes.generated.ts";

/** The field names and types of containers, volumes and affinities, as a real API server declares them. */
export async function podShapesSource(client: Client): Promise<string> {
  const document = await client.request({
    method: "GET",
    path: "/openapi/v3/api/v1",
    action: "read the core API's schema",
  });
  const { schemas } = (document as unknown as { components: { schemas: Record<string, Schema> } }).components;
  const shapes: Record<string, Shapes[string]> = {};

  const typeOf = (schema: Schema): string => {
    const reference = (schema.allOf?.[0] ?? schema).$ref?.split("/").at(-1);
    if (reference !== undefined) return named(reference);
    if (schema.items) return `${typeOf(schema.items)}[]`;
    if (schema.additionalProperties) return `${typeOf(schema.additionalProperties)}{}`;
    if (schema.oneOf) return "scalar";
    return schema.type === undefined || schema.type === "object" ? "any" : schema.type;
  };
  const named = (fullName: string): string => {
    const schema = schemas[fullName] ?? {};
    const name = fullName.split(".").at(-1) ?? fullName;
    if (schema.properties === undefined) return typeOf(schema);
    if (name in shapes) return name;
    shapes[name] = {};
    const fields = Object.entries(schema.properties);
    shapes[name] = Object.fromEntries(
      fields.map(([field, child]) => [schema.required?.includes(field) ? `${field}!` : field, typeOf(child)]),
    );
    return name;
  };
  for (const root of ["Container", "Volume", "Affinity"]) named(`io.k8s.api.core.v1.${root}`);

  const rows = Object.keys(shapes)
    .sort()
    .map((name) => `  ${name}: ${JSON.stringify(shapes[name])},`);
  const head = ["// Written by `npm run generate`.", 'import type { Shapes } from "../../../../formats/shape.ts";', ""];
  return [...head, "export const podShapes: Shapes = {", ...rows, "};", ""].join("\n");
}
