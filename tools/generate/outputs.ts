import { Client } from "../../src/kube/client/client.ts";
import { locateCluster } from "../../src/kube/config/locate.ts";
import { startLocalCluster } from "../cluster/local.ts";
import { builtInKindsPath, builtInKindsSource } from "./built-in-kinds.ts";
import { chartRbacPath, chartRbacSource } from "./chart-rbac.ts";
import { cliReference } from "./cli-reference.ts";
import { crdFiles } from "./crds.ts";
import { dashboardPath, dashboardSource } from "./dashboard.ts";
import { fieldNamesPath, fieldNamesSource } from "./field-names.ts";
import { mergeKeysPath, mergeKeysSource } from "./merge-keys.ts";
import { metricsReference } from "./metrics-reference.ts";
import { podShapesPath, podShapesSource } from "./pod-shapes.ts";
import { redkeyValuesSchema, redkeyValuesSchemaPath } from "./redkey-chart.ts";
import { valuesReference } from "./values-reference.ts";

/** What each generated file should hold, by its path in the repository. */
export async function generatedFiles(client: Client): Promise<Record<string, string>> {
  return {
    ...crdFiles(),
    [builtInKindsPath]: await builtInKindsSource(client),
    [chartRbacPath]: chartRbacSource(),
    [dashboardPath]: dashboardSource(),
    [fieldNamesPath]: await fieldNamesSource(client),
    [mergeKeysPath]: await mergeKeysSource(client),
    [podShapesPath]: await podShapesSource(client),
    [redkeyValuesSchemaPath]: redkeyValuesSchema(),
    "docs/reference/cli.generated.md": cliReference(),
    "docs/reference/metrics.generated.md": metricsReference(),
    "docs/reference/values.generated.md": valuesReference(),
  };
}

/** The same, with a control plane started for the purpose. */
export async function generateWithTemporaryCluster(signal: AbortSignal): Promise<Record<string, string>> {
  const cluster = await startLocalCluster("control-plane", signal);
  const client = Client.connect(await locateCluster(cluster));
  try {
    return await generatedFiles(client);
  } finally {
    client.close();
    await cluster.stop();
  }
}
