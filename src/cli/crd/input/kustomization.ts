/** Finds which CRDs a kustomization includes or could change, without building it. */

import { existsSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { isJsonObject, isList, type Json } from "../../../formats/json.ts";
import { Crd } from "../../../modules/crds/commands.ts";
import { crdKind } from "../../input/detect-manifests.ts";
import { type Kustomization, kustomizationNames, readKustomization } from "../../input/kustomize.ts";
import { throwUnreadable } from "../../input/source.ts";

/**
 * The files with CRDs among the resources of a kustomization and its bases. `isComplete` is false if there could be
 * more.
 */
export async function crdFilesOf(folder: string): Promise<{ files: string[]; isComplete: boolean }> {
  const files: string[] = [];
  const paths = new Set([resolve(folder)]);
  let isComplete = true;
  for (const path of paths) {
    const stats = await stat(path).catch(() => undefined);
    if (stats === undefined) isComplete &&= isMissingOtherKind(relative(resolve(folder, ".."), path));
    else if (!stats.isDirectory()) files.push(...((await holdsCrd(path)) ? [path] : []));
    else {
      const name = (await readdir(path)).find((entry) => kustomizationNames.includes(entry));
      const file = name && join(path, name);
      const { fields } = (file && (await readKustomization({ path: file, name: file }))) || {};
      if (!fields || fields.helmCharts || fields.helmChartInflationGenerator || fields.generators) isComplete = false;
      for (const entry of [fields?.resources, fields?.bases, fields?.components].flat())
        if (typeof entry === "string") paths.add(resolve(path, entry));
    }
  }
  return { files, isComplete };
}

/** Whether the name of a missing resource suggests that it holds no CRD. A folder or a URL could hold anything. */
function isMissingOtherKind(path: string): boolean {
  return /\.(ya?ml|json)$/i.test(path) && !/crd|customresource|:/i.test(path);
}

export async function holdsCrd(path: string, also = /^/): Promise<boolean> {
  // A link may lead nowhere.
  if (!existsSync(path)) return false;
  // As Latin-1 without NUL bytes, ASCII words can be found in any encoding.
  const text = (await readFile(path, "latin1").catch(throwUnreadable(path))).replaceAll("\0", "");
  return crdKind.test(text) && also.test(text);
}

const fieldsThatLeaveCrds = [
  ...["apiVersion", "kind", "metadata", "resources", "bases", "images", "replicas", "sortOptions"],
  ...["configMapGenerator", "secretGenerator", "generatorOptions"],
];

/** Even a namespace or a name prefix can change a CRD, through its conversion webhook's Service. */
export function mayAlterCrds({ fields }: Kustomization): boolean {
  const isForOtherKind = (patch: Json): boolean => {
    const kind = isJsonObject(patch) && isJsonObject(patch.target) ? patch.target.kind : undefined;
    return typeof kind === "string" && /^\w+$/.test(kind) && kind !== Crd.kind;
  };
  return Object.entries(fields).some(
    ([field, value]) =>
      !fieldsThatLeaveCrds.includes(field) && value !== null && !(isList(value) && value.every(isForOtherKind)),
  );
}
