/** Checks an update's effect on objects, through both its schemas and its conversion. */
import type { Client } from "../../../kube/client/client.ts";
import { type Crd, schemaOf, versionOf } from "../api/crd.ts";
import type { CheckResult, Finding } from "../api/finding.ts";
import { childrenOf, hasDefault, type Schema } from "../api/schema.ts";
import { type ConversionOptions, checkConversion } from "../conversion/check.ts";
import type { ObjectLister } from "../observe/objects.ts";
import { type CheckOptions, checkObjects } from "./objects.ts";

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
  list?: ObjectLister,
): Promise<CheckResult> {
  const probed = differences.map(asUnprovedError);
  // With nothing to validate, objects are listed only if a value can be pruned.
  const lossesOnly = options.lossesOnly || !probed.some((one) => needsValidation(one, next));
  const bySchema = live
    ? await checkObjects(client, live, next, probed, { ...options, lossesOnly }, list)
    : { findings: differences, unverified: [] };
  const byConversion = await checkConversion(client, live, next, differences, options, list);
  return {
    findings: [...bySchema.findings, ...byConversion.findings],
    unverified: [...bySchema.unverified, ...byConversion.unverified],
  };
}

/** Objects are still checked: a proof covers only valid ones, and the cluster may hold some that predate a rule. */
function asUnprovedError(finding: Finding): Finding {
  const { withoutProof } = finding.probe ?? {};
  return withoutProof?.probe ? { ...withoutProof, probe: { ...withoutProof.probe, withProof: finding } } : finding;
}

/** A new field has no value in any object, unless it has a default. */
function needsValidation({ rule, version, probe }: Finding, next: Crd): boolean {
  if (probe === undefined || rule === "cosmetic" || rule === "loosened") return false;
  const root = versionOf(next, version);
  const field = probe.at.reduce<Schema | undefined>(
    (schema, step) => schema && childrenOf(schema).find(([name]) => name === step)?.[1],
    root && schemaOf(root),
  );
  return rule !== "field-added" || hasDefault(field);
}
