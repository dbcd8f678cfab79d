import { fieldNamesOf, metadataType, shortName } from "../../src/formats/patch/field-names.ts";
import type { Client } from "../../src/kube/client/client.ts";
import { builtInSchemas } from "./openapi.ts";

export const fieldNamesPath = "src/modules/patches/preview/field-names.generated.ts";

/** The fields of each built-in kind, as a real API server declares them. */
export async function fieldNamesSource(client: Client): Promise<string> {
  const [kinds, types] = [new Map<string, string>(), new Map<string, object>()];
  for await (const { published, schemas } of builtInSchemas(client)) {
    for (const { apiVersion, kind, type } of published) {
      const names = fieldNamesOf(schemas[type], shortName(type), schemas);
      if (names.types[names.root]?.metadata !== metadataType) continue;
      kinds.set(`${apiVersion} ${kind}`, names.root);
      for (const [name, fields] of Object.entries(names.types)) types.set(name, fields);
    }
  }
  const rows = (table: ReadonlyMap<string, unknown>): string[] =>
    [...table.keys()].sort().map((name) => `  "${name}": ${JSON.stringify(table.get(name))},`);
  return [
    "// Written by `npm run generate`.",
    'import type { FieldTypes } from "../../../formats/patch/field-names.ts";',
    "",
    "export const typesOfKinds: Readonly<Record<string, string>> = {",
    ...rows(kinds),
    "};",
    "",
    "export const builtInFieldTypes: FieldTypes = {",
    ...rows(types),
    "};",
    "",
  ].join("\n");
}
