import { isJsonObject, isList, type Json } from "../../src/formats/json.ts";
import { mapAt } from "../../src/formats/patch/merge-rules.ts";
import { publishedKinds, refusesStrategicMerge } from "../../src/formats/patch/schema.ts";
import type { Client } from "../../src/kube/client.ts";

export const fieldNamesPath = "src/modules/patches/preview/field-names.generated.ts";

const builtInPath = /^api\/v1$|^apis\/(?:[^./]+|[^/]+\.k8s\.io)\/v[^/]+$/;

/** The fields of each built-in kind, as a real API server declares them. */
export async function fieldNamesSource(client: Client): Promise<string> {
  const read = (path: string): Promise<Json> =>
    client.request({ method: "GET", path: `/openapi/v3${path}`, action: `read the schema at /openapi/v3${path}` });
  const [kinds, types] = [new Map<string, string>(), new Map<string, Record<string, string>>()];
  for (const path of Object.keys(mapAt(await read(""), "paths")).filter((one) => builtInPath.test(one))) {
    const document = await read(`/${path}`);
    const schemas = mapAt(mapAt(document, "components"), "schemas");
    const published = publishedKinds(document).filter(({ apiVersion }) => apiVersion === path.replace(/^apis?\//, ""));
    if (published.some((kind) => refusesStrategicMerge(document, kind))) continue;
    const typeOf = (schema: Json | undefined): string => {
      if (!isJsonObject(schema)) return "";
      if (isList(schema.allOf)) return typeOf(schema.allOf[0]);
      return typeof schema.$ref === "string" ? named(schema.$ref.split("/").at(-1) ?? "") : typeOf(schema.items);
    };
    const named = (fullName: string): string => {
      const fields = Object.entries(mapAt(schemas[fullName], "properties"));
      if (fields.length === 0) return "";
      const name = fullName.split(".").slice(-3).join(".");
      if (types.has(name)) return name;
      types.set(name, {});
      // No patch writes a status, so what is inside one does not matter.
      types.set(name, Object.fromEntries(fields.map(([key, child]) => [key, key === "status" ? "" : typeOf(child)])));
      return name;
    };
    for (const { apiVersion, kind, type } of published)
      if (typeOf(mapAt(schemas[type], "properties").metadata) === "meta.v1.ObjectMeta")
        kinds.set(`${apiVersion} ${kind}`, named(type));
  }
  const rows = (table: ReadonlyMap<string, unknown>): string[] =>
    [...table.keys()].sort().map((name) => `  "${name}": ${JSON.stringify(table.get(name))},`);
  return [
    "// Written by `npm run generate`.",
    "export const typesOfKinds: Readonly<Record<string, string>> = {",
    ...rows(kinds),
    "};",
    "",
    "/** The type of each field, or of its items. It is empty where there are no fields to check. */",
    "export const fieldsOfTypes: Readonly<Record<string, Readonly<Record<string, string>>>> = {",
    ...rows(types),
    "};",
    "",
  ].join("\n");
}
