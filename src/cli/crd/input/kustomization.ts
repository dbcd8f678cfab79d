/** What a kustomization could do to CRDs, told without building it. */

import { existsSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { isJsonObject, isList, type Json } from "../../../formats/json.ts";
import { Crd } from "../../../modules/crds/commands.ts";
import { type Kustomization, kustomizationNames, readKustomization } from "../../input/kustomize.ts";
import { unreadable } from "../../input/source.ts";
import { crdKind } from "../../input/stray.ts";

/** Of the files that it and its bases list as resources. `isComplete` is false if a CRD could come from elsewhere. */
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

/** A folder or a URL could hold anything. Of a file there is only its name to go by. */
function isMissingOtherKind(path: string): boolean {
  return /\.(ya?ml|json)$/i.test(path) && !/crd|customresource|:/i.test(path);
}

export async function holdsCrd(path: string, also = /^/): Promise<boolean> {
  // A link may lead nowhere.
  if (!existsSync(path)) return false;
  // Read like this, ASCII words show in any encoding.
  const text = (await readFile(path, "latin1").catch(unreadable(path))).replaceAll("\0", "");
  return crdKind.test(text) && also.test(text);
}

const fieldsThatLeaveCrds = [
  ...["apiVersion", "kind", "metadata", "resources", "bases", "images", "replicas", "sortOptions"],
  ...["configMapGenerator", "secretGenerator", "generatorOptions"],
];

/** Even a namespace or a prefix does, by way of the conversion webhook's Service. */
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
