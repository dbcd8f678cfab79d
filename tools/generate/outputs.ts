import type { Client } from "../../src/kube/client.ts";
import { chartRightsPath, chartRightsSource } from "./chart-rights.ts";
import { mergeKeysPath, mergeKeysSource } from "./merge-keys.ts";
import { podShapesPath, podShapesSource } from "./pod-shapes.ts";

/** What each generated file should hold, by its path in the repository. */
export async function generatedFiles(client: Client): Promise<Record<string, string>> {
  return {
    [chartRightsPath]: chartRightsSource(),
    [mergeKeysPath]: await mergeKeysSource(client),
    [podShapesPath]: await podShapesSource(client),
  };
}
