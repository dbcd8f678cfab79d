import { customKinds } from "../../src/cli/manifests/custom-kinds.ts";
import { toYaml } from "../../src/formats/yaml/to-yaml.ts";
import type { CustomKind } from "../../src/kube/objects/custom-kind.ts";
import { crdOf, openApiSchemaOf } from "../../src/kube/objects/custom-kind-crd.ts";
import { code, page, table } from "./markdown.ts";

interface Schema {
  readonly type?: string;
  readonly description?: string;
  readonly enum?: readonly string[];
  readonly items?: Schema;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema;
}

/** For each custom kind: the CRD that the chart ships, and its page of the manual. */
export function crdFiles(): Record<string, string> {
  const files = Object.entries(customKinds).flatMap(([module, kinds]) =>
    kinds.flatMap((kind) => [
      [
        `charts/keelson-crds/files/${module}/${kind.resource.plural}.generated.yaml`,
        `# Written by \`npm run generate\`.\n${toYaml(crdOf(kind))}`,
      ],
      [`docs/reference/${kind.resource.kind.toLowerCase()}.generated.md`, referencePage(kind)],
    ]),
  );
  return Object.fromEntries(files);
}

function referencePage(custom: CustomKind): string {
  const { apiVersion, kind, namespaced } = custom.resource;
  const root = openApiSchemaOf(custom) as Schema;
  const section = (name: string): string =>
    `## ${name}\n\n${table(["Field", "Type", "Meaning"], rowsOf(root.properties?.[name] ?? {}, ""))}`;
  const scope = namespaced ? "namespaced" : "cluster-scoped";
  return page(kind, `${code(apiVersion)}, ${scope}. ${root.description}`, section("spec"), section("status"));
}

/** Fields without a description, such as those of a condition, are as everywhere in Kubernetes. */
function rowsOf({ items, additionalProperties, properties = {} }: Schema, path: string): string[][] {
  if (items) return rowsOf(items, `${path}[]`);
  if (additionalProperties) return rowsOf(additionalProperties, `${path}.*`);
  return Object.entries(properties).flatMap(([name, field]) => {
    const here = path === "" ? name : `${path}.${name}`;
    if (field.description === undefined) return [];
    return [
      [code(here), typeOf(field), field.description],
      ...(name.endsWith("Selector") || name === "targets" ? [] : rowsOf(field, here)),
    ];
  });
}

function typeOf({ type = "any", enum: choices, additionalProperties }: Schema): string {
  if (choices) return choices.map((choice) => `\`${choice}\``).join(", ");
  return additionalProperties ? "map" : type === "array" ? "list" : type;
}
