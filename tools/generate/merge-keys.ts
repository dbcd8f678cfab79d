import { type Json, stringifyJson } from "../../src/formats/json.ts";
import { builtInRules, mapAt } from "../../src/formats/patch/merge-rules.ts";
import { publishedKinds, refusesStrategicMerge } from "../../src/formats/patch/schema.ts";
import type { Client } from "../../src/kube/client/client.ts";

export const mergeKeysPath = "src/formats/patch/merge-keys.generated.ts";

/** Groups that the API server itself serves have no dot, or end like this. */
const builtInPath = /^api\/v1$|^apis\/(?:[^./]+|[^/]+\.k8s\.io)\/v[^/]+$/;

/** How each built-in kind merges, as a real API server declares it. Installed CRDs make no difference. */
export async function mergeKeysSource(client: Client): Promise<string> {
  const read = (path: string): Promise<Json> =>
    client.request({ method: "GET", path: `/openapi/v3${path}`, action: `read the schema at /openapi/v3${path}` });
  const paths = Object.keys(mapAt(await read(""), "paths")).filter((path) => builtInPath.test(path));
  const kinds = new Map<string, string>();
  const types = new Map<string, string>();
  for (const path of paths) {
    const document = await read(`/${path}`);
    const apiVersion = path.replace(/^apis?\//, "");
    const published = publishedKinds(document).filter((kind) => kind.apiVersion === apiVersion);
    if (published.some((kind) => refusesStrategicMerge(document, kind))) continue;
    const roots = published.map(({ type }) => type);
    const schemas = mapAt(mapAt(document, "components"), "schemas");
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
