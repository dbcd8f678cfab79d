import type { Client } from "../../../kube/client.ts";
import { type ConversionOptions, checkConversion } from "../conversion/check.ts";
import type { Crd } from "../crd.ts";
import type { Finding, Report } from "../finding.ts";
import { type CheckOptions, checkObjects } from "./objects.ts";
import type { ScanOptions } from "./scan.ts";

export type DataOptions = CheckOptions & ConversionOptions;

/**
 * What an update does to a CRD's objects, by its schemas and by its conversion. `check`, `apply` and the guard all
 * decide by this. `list` may give the objects from elsewhere than the cluster.
 */
export async function checkData(
  client: Client,
  live: Crd | undefined,
  next: Crd,
  differences: readonly Finding[],
  options: DataOptions,
  list?: ScanOptions["list"],
): Promise<Pick<Report, "findings" | "unverified">> {
  // If no schema changes there is nothing to validate, and a version that a dead webhook hides need not be read.
  const lossesOnly = options.lossesOnly || differences.every(({ rule, probe }) => !probe || rule === "cosmetic");
  const bySchema = live
    ? await checkObjects(client, live, next, differences, { ...options, lossesOnly }, list)
    : { findings: differences, unverified: [] };
  const byConversion = await checkConversion(client, live, next, differences, options, list);
  return {
    findings: [...bySchema.findings, ...byConversion.findings],
    unverified: [...bySchema.unverified, ...byConversion.unverified],
  };
}
