/** Checks the update of one CRD against the cluster. It only reads, and sends dry runs. */

import { sameJson } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client/client.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { hasCode } from "../../../kube/errors.ts";
import { type Change, change } from "../api/change.ts";
import { Crd, hasWebhook, versionOf, webhookAddressOf, webhookOf } from "../api/crd.ts";
import {
  asUnverified,
  type CheckResult,
  type Finding,
  type Report,
  type Unverified,
  unverifiedIn,
} from "../api/finding.ts";
import type { Release } from "../api/helm-ownership.ts";
import { type ConversionOptions, comesWithRelease } from "../conversion/check.ts";
import { unreadableVersions } from "../conversion/unreadable-versions.ts";
import { planUpdate, requestBodyOf, type UpdatePlan } from "../decide/update.ts";
import { dataLossRisks } from "../diff/loss-token.ts";
import { withProofs } from "../proof/with-proofs.ts";
import { checkData, type DataOptions } from "./data.ts";
import { checkManagedFields, type ManagedFieldsOptions } from "./managed-fields.ts";

/** A plan with proofs among its differences, after the API server's dry run of it. */
export interface CheckedPlan extends UpdatePlan {
  /** What is wrong with the definition itself, whatever the objects are. */
  readonly ofDefinition: CheckResult;
}

/** Plans the update and has the API server try it. A CRD that does not exist yet is planned as one of `release`. */
export async function checkDefinition(
  client: Client,
  file: Crd,
  options: ConversionOptions,
  release?: Release,
): Promise<CheckedPlan> {
  const bringsWebhook = comesWithRelease(file, options);
  const { plan, byServer } = await retryingConflicts(5, async () => {
    const plan = planUpdate(await client.get(Crd, file.metadata), file, { release, bringsWebhook });
    return { plan, byServer: await dryRun(client, plan) };
  }).catch((error: unknown) => {
    throw hasCode(error, 409) ? new Error(`${file.metadata.name} keeps changing, so it cannot be checked`) : error;
  });
  const { live, next, conflictingManagers } = plan;
  const bundle =
    live && isOnlyCaBundleChanged(live, next)
      ? [change("conversion-changed", "the conversion webhook's CA bundle changes")]
      : [];
  const differences = [
    ...(await withProofs(plan.differences, live, next)),
    ...bundle.map((one) => findingAbout(next, one)),
  ];
  const message = `changes fields of ${conflictingManagers.join(", ")}, which apply does only with --force-conflicts`;
  const conflicts = conflictingManagers.length > 0 ? [findingAbout(next, change("manager-conflict", message))] : [];
  return { ...plan, differences, ofDefinition: { ...byServer, findings: [...byServer.findings, ...conflicts] } };
}

/** Everything that the plan would do to the CRD's objects, with the findings about its definition. */
export async function checkUpdate(
  client: Client,
  { live, next, differences, token, ofDefinition }: CheckedPlan,
  options: DataOptions & ManagedFieldsOptions,
): Promise<Report> {
  const data = await checkData(client, live, next, differences, options);
  const parts = [data, ...(live ? [await checkManagedFields(client, live, next, options)] : []), ofDefinition];
  const findings = parts.flatMap((part) => part.findings);
  const unverified = parts.flatMap((part) => part.unverified);
  if (live && unverified.length === 0) unverified.push(...(await existingWebhookFailures(client, live, next)));
  const mayLose =
    live && (dataLossRisks(live, next, differences).length > 0 || findings.some(({ severity }) => severity === "loss"));
  return { findings, unverified, lossTokens: token && mayLose ? { [next.metadata.name]: token } : {} };
}

/** `diff` ignores the CA bundle, but replacing the live one can make the webhook unreachable. */
function isOnlyCaBundleChanged(live: Crd, next: Crd): boolean {
  const [from, to] = [live, next].map((crd) => webhookOf(crd)?.clientConfig?.caBundle);
  return from !== to && sameJson(webhookAddressOf(live), webhookAddressOf(next));
}

/** An unchanged webhook may be broken already, as after a run that was killed before it could verify it. */
async function existingWebhookFailures(client: Client, live: Crd, next: Crd): Promise<Unverified[]> {
  const isSame = sameJson(webhookAddressOf(live), webhookAddressOf(next)) && !isOnlyCaBundleChanged(live, next);
  if (!hasWebhook(live) || !isSame || live.spec.versions.length === 1) return [];
  const failures = await unreadableVersions(client, live, { readsAll: false, waitsForCa: false });
  return failures.filter(({ version }) => versionOf(next, version)?.served).map(asUnverified);
}

function findingAbout({ metadata }: Crd, one: Change): Finding {
  return { ...one, crd: metadata.name, version: "" };
}

/** Only the API server can validate the schema's structure and its rules' cost. The token gets past the guard. */
async function dryRun(client: Client, plan: UpdatePlan): Promise<CheckResult> {
  const { live, next } = plan;
  try {
    await client[live ? "update" : "create"](Crd, requestBodyOf(plan), { dryRun: true, strict: true });
    return { findings: [], unverified: [] };
  } catch (error) {
    if (hasCode(error, 400, 413, 422))
      return { findings: [findingAbout(next, change("server-refused", error.message))], unverified: [] };
    // A guard that is down answers 500.
    if (!hasCode(error, 403, 500)) throw error;
    const message = `the server has not judged it: ${error.message}`;
    return { findings: [], unverified: [unverifiedIn(next.metadata.name, "", message)] };
  }
}
