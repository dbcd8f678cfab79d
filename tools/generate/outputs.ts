import type { Client } from "../../src/kube/client.ts";
import { builtInKindsPath, builtInKindsSource } from "./built-in-kinds.ts";
import { chartRightsPath, chartRightsSource } from "./chart-rights.ts";
import { crdFiles } from "./crds.ts";
import { mergeKeysPath, mergeKeysSource } from "./merge-keys.ts";
import { podShapesPath, podShapesSource } from "./pod-shapes.ts";

/** What each generated file should hold, by its path in the repository. */
export async function generatedFiles(client: Client): Promise<Record<string, string>> {
  return {
    ...crdFiles(),
    [builtInKindsPath]: await builtInKindsSource(client),
    [chartRightsPath]: chartRightsSource(),
    [mergeKeysPath]: await mergeKeysSource(client),
    [podShapesPath]: await podShapesSource(client),
  };
}
