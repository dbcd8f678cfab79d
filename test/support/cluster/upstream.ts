import { join } from "node:path";
import { readManifests } from "../../../src/cli/input/files.ts";
import type { JsonObject } from "../../../src/formats/json.ts";

/** Within the folder given to `npm run test:compat`. */
export function upstreamPath(path: string): string {
  const folder = process.env.KEELSON_UPSTREAM;
  if (folder === undefined) throw new Error("no folder of manifests was given; use npm run test:compat -- FOLDER");
  return join(folder, path);
}

/** The objects of one file. A missing file is an error. */
export async function upstream(path: string): Promise<JsonObject[]> {
  return (await readManifests([upstreamPath(path)])).map(({ object }) => object);
}

/** The paths of all fields that a CRD's first version declares, each with its type. */
export function fieldsOf(crd: JsonObject): string[] {
  interface Schema {
    readonly type?: string;
    readonly items?: Schema;
    readonly properties?: Record<string, Schema>;
    readonly additionalProperties?: Schema;
  }
  const walk = ({ type, items, properties = {}, additionalProperties }: Schema, path: string): string[] => [
    `${path}: ${type}`,
    ...(items ? walk(items, `${path}[]`) : []),
    ...(additionalProperties ? walk(additionalProperties, `${path}.*`) : []),
    ...Object.entries(properties).flatMap(([name, field]) => walk(field, `${path}.${name}`)),
  ];
  const { versions } = crd.spec as unknown as { versions: { schema: { openAPIV3Schema: Schema } }[] };
  return walk(versions[0]?.schema.openAPIV3Schema ?? {}, "");
}
