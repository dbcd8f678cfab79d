/** The entry for the command line. The logic of each command is loaded only when it runs. */

import { lazy } from "../../kube/async/lazy.ts";
import type { Client } from "../../kube/client/client.ts";
import { type HealthSource, healthSource } from "../../runtime/controller/health-source.ts";
import { Redkey } from "./api/kind.ts";
import { redkeyHealth } from "./status/health.ts";

export { redkeyBackupKind, redkeyConfigKind, redkeyKind } from "./api/crds.ts";
export { Redkey } from "./api/kind.ts";
export { probeEviction } from "./commands/doctor.ts";

export const healthSources: readonly HealthSource[] = [healthSource(Redkey, redkeyHealth)];

export async function listRedkeyNames(client: Client, namespace: string): Promise<string[]> {
  return (await client.list(Redkey, { namespace, metadataOnly: true })).map(({ metadata }) => metadata.name);
}

export type { BackupSummary } from "./commands/backups.ts";
export type { StatusSummary } from "./commands/status.ts";

export const reportStatus = lazy(async () => (await import("./commands/status.ts")).reportStatus);
export const planRedkeys = lazy(async () => (await import("./preview/plan.ts")).planRedkeys);
export const redkeyPlanner = lazy(async () => (await import("./preview/planner.ts")).redkeyPlanner);
export const backUp = lazy(async () => (await import("./commands/backups.ts")).backUp);
export const listBackups = lazy(async () => (await import("./commands/backups.ts")).listBackups);

export type { RedkeyDetail, ServerDetail, ShardDetail } from "./commands/detail.ts";
export const readRedkeyDetail = lazy(async () => (await import("./commands/detail.ts")).readRedkeyDetail);
