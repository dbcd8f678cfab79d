import { stringifyJson } from "../../src/formats/json.ts";
import { builtInRules } from "../../src/formats/patch/merge-rules.ts";
import type { Client } from "../../src/kube/client/client.ts";
import { builtInSchemas } from "./openapi.ts";

export const mergeKeysPath = "src/formats/patch/merge-keys.generated.ts";

/** How each built-in kind merges, as a real API server declares it. */
export async function mergeKeysSource(client: Client): Promise<string> {
  const kinds = new Map<string, string>();
  const types = new Map<string, string>();
  for await (const { apiVersion, published, schemas } of builtInSchemas(client)) {
    const roots = published.map(({ type }) => type);
    const rules = builtInRules(schemas, roots);
    // Lists and options are kinds too, but only objects have the metadata that merges.
    const objects = published.filter(({ type }) => rules[type]?.fields?.metadata !== undefined);
    kinds.set(apiVersion, stringifyJson(Object.fromEntries(objects.map(({ kind, type }) => [kind, type]))));
    const used = builtInRules(
      schemas,
      objects.map(({ type }) => type),
    );
    for (const [name, rule] of Object.entries(used)) types.set(name, stringifyJson(rule));
  }
  return [
    "// Written by `npm run generate`.",
    'import type { NamedRules } from "./merge-rules.ts";',
    "",
    "export const builtInKinds: Readonly<Record<string, Readonly<Record<string, string>>>> = {",
    ...rows(kinds),
    "};",
    "",
    "export const builtInTypes: NamedRules = {",
    ...rows(types),
    "};",
    "",
  ].join("\n");
}

/** Type names lose their common prefixes. */
function rows(table: ReadonlyMap<string, string>): string[] {
  return [...table.keys()]
    .sort()
    .map((name) => `  "${name}": ${table.get(name)},`.replace(/"io\.k8s\.(?:api\.|apimachinery\.pkg\.apis\.)?/g, '"'));
}
