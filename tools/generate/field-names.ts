import type { Json } from "../../src/formats/json.ts";
import { fieldNamesOf, metadataType, shortName } from "../../src/formats/patch/field-names.ts";
import { mapAt } from "../../src/formats/patch/merge-rules.ts";
import { publishedKinds, refusesStrategicMerge } from "../../src/formats/patch/schema.ts";
import type { Client } from "../../src/kube/client/client.ts";

export const fieldNamesPath = "src/modules/patches/preview/field-names.generated.ts";

const builtInPath = /^api\/v1$|^apis\/(?:[^./]+|[^/]+\.k8s\.io)\/v[^/]+$/;

/** The fields of each built-in kind, as a real API server declares them. */
export async function fieldNamesSource(client: Client): Promise<string> {
  const read = (path: string): Promise<Json> =>
    client.request({ method: "GET", path: `/openapi/v3${path}`, action: `read the schema at /openapi/v3${path}` });
  const [kinds, types] = [new Map<string, string>(), new Map<string, object>()];
  for (const path of Object.keys(mapAt(await read(""), "paths")).filter((one) => builtInPath.test(one))) {
    const document = await read(`/${path}`);
    const schemas = mapAt(mapAt(document, "components"), "schemas");
    const published = publishedKinds(document).filter(({ apiVersion }) => apiVersion === path.replace(/^apis?\//, ""));
    if (published.some((kind) => refusesStrategicMerge(document, kind))) continue;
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
