/** The entry for the command line. The logic of each command is loaded only when it runs. */
import type { Client } from "../../kube/client/client.ts";
import { type HealthSource, healthSource } from "../../runtime/controller/health-source.ts";
import { Redkey } from "./api/kind.ts";
import type * as Status from "./commands/status.ts";
import type * as Plan from "./preview/plan.ts";
import { redkeyHealth } from "./status/health.ts";

export { redkeyConfigKind, redkeyKind } from "./api/crds.ts";
export { Redkey } from "./api/kind.ts";
export { probeEviction } from "./commands/doctor.ts";

export const healthSources: readonly HealthSource[] = [healthSource(Redkey, redkeyHealth)];

export async function listRedkeyNames(client: Client, namespace: string): Promise<string[]> {
  return (await client.list(Redkey, { namespace, metadataOnly: true })).map(({ metadata }) => metadata.name);
}

export type StatusSummary = Status.StatusSummary;

export const reportStatus: typeof Status.reportStatus = async (...args) =>
  (await import("./commands/status.ts")).reportStatus(...args);

export const planRedkeys: typeof Plan.planRedkeys = async (...args) =>
  (await import("./preview/plan.ts")).planRedkeys(...args);
