/** What a change to a CRD would do to the objects in a cluster. It changes nothing there. */

import { sameJson } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client/client.ts";
import { hasCode } from "../../../kube/errors.ts";
import { type Change, change } from "../api/change.ts";
import { addressOf, Crd, hasWebhook, type LiveCrd, versionOf, webhookOf } from "../api/crd.ts";
import { asUnverified, type Finding, lossAnnotation, type Report, type Unverified } from "../api/finding.ts";
import type { Release } from "../api/helm-ownership.ts";
import { refuseStaged } from "../api/staging.ts";
import { type ConversionOptions, comesWithRelease } from "../conversion/check.ts";
import { unreadableVersions } from "../conversion/unreadable-versions.ts";
import { creation, type Merge, merge } from "../decide/installer.ts";
import { diffCrd } from "../diff/diff.ts";
import { lossTokenOf, risksIn } from "../diff/loss-token.ts";
import { proven } from "../proof/with-proofs.ts";
import { checkData, type DataOptions } from "./data.ts";
import { checkManagedFields, type ManagedFieldsOptions } from "./managed-fields.ts";

/** A file against the live CRD, before any object has been read. */
export interface Plan extends Merge {
  readonly live: LiveCrd | undefined;
  readonly file: Crd;
  readonly differences: readonly Finding[];
  /** What lets the update past the guard. Absent if nothing changes. */
  readonly token: string | undefined;
  /** What stands against the definition itself. */
  readonly judged: Pick<Report, "findings" | "unverified">;
}

export async function check(client: Client, file: Crd, options: DataOptions): Promise<Report> {
  return examine(client, await plan(client, file, options), options);
}

/** A CRD that does not exist yet is made as one of `release`. */
export async function plan(client: Client, file: Crd, options: ConversionOptions, release?: Release): Promise<Plan> {
  for (let attempt = 1; attempt <= 5; attempt += 1) {
    const live = await client.get(Crd, file.metadata);
    if (live) refuseStaged(live);
    const merged = live ? merge(live, file, comesWithRelease(file, options)) : creation(file, release);
    const { next, rivals } = merged;
    const found = diffCrd(live, next);
    const token = live && found.length > 0 ? lossTokenOf(live, next, found) : undefined;
    const judged = await dryRun(client, live, next, token);
    if (judged === "stale") continue;
    const differences = [...(await proven(found, live, next)), ...(live ? bundleChange(live, next) : [])];
    const message = `changes fields of ${rivals.join(", ")}, which apply does only with --force-conflicts`;
    const conflicts = rivals.length > 0 ? [ofWhole(next, change("manager-conflict", message))] : [];
    const findings = [...judged.findings, ...conflicts];
    return { ...merged, live, file, differences, token, judged: { ...judged, findings } };
  }
  throw new Error(`${file.metadata.name} keeps changing, so it cannot be checked`);
}

export async function examine(
  client: Client,
  { live, next, differences, token, judged }: Plan,
  options: DataOptions & ManagedFieldsOptions,
): Promise<Report> {
  const data = await checkData(client, live, next, differences, options);
  const parts = [data, ...(live ? [await checkManagedFields(client, live, next, options)] : []), judged];
  const findings = parts.flatMap((part) => part.findings);
  const unverified = parts.flatMap((part) => part.unverified);
  if (live && unverified.length === 0) unverified.push(...(await standingFailures(client, live, next)));
  const mayLose =
    live && (risksIn(live, next, differences).length > 0 || findings.some(({ severity }) => severity === "loss"));
  return { findings, unverified, lossTokens: token && mayLose ? { [next.metadata.name]: token } : {} };
}

/** A file's CA bundle is no matter to `diff`, but one that replaces the live bundle can cut the webhook off. */
function bundleChange(live: Crd, next: Crd): Finding[] {
  const [from, to] = [live, next].map((crd) => webhookOf(crd)?.clientConfig?.caBundle);
  const isOnlyChange = from !== to && sameJson(addressOf(live), addressOf(next));
  return isOnlyChange
    ? [ofWhole(next, change("conversion-changed", "the conversion webhook's CA bundle changes"))]
    : [];
}

/** A webhook that the change leaves as it is may be broken already, as by a run that was killed before it could tell. */
async function standingFailures(client: Client, live: Crd, next: Crd): Promise<Unverified[]> {
  const isSame = sameJson(addressOf(live), addressOf(next)) && bundleChange(live, next).length === 0;
  if (!hasWebhook(live) || !isSame || live.spec.versions.length === 1) return [];
  const failures = await unreadableVersions(client, live, { readsAll: false, waitsForCa: false });
  return failures.filter(({ version }) => versionOf(next, version)?.served).map(asUnverified);
}

function ofWhole({ metadata }: Crd, one: Change): Finding {
  return { ...one, crd: metadata.name, version: "" };
}

/** The whole object that an update of `live` sends. It fails if the CRD has changed since. */
export function updateOf(live: LiveCrd, next: Crd, token: string | undefined): Crd {
  const { labels, annotations } = next.metadata;
  const all = token === undefined ? annotations : { ...annotations, [lossAnnotation]: token };
  return { ...next, metadata: { ...live.metadata, labels, annotations: all, managedFields: undefined } };
}

/** The server alone can judge structure and the cost of rules. The token keeps our own guard from answering for it. */
async function dryRun(
  client: Client,
  live: LiveCrd | undefined,
  next: Crd,
  token: string | undefined,
): Promise<Plan["judged"] | "stale"> {
  try {
    if (live === undefined) await client.create(Crd, next, { dryRun: true, strict: true });
    else await client.update(Crd, updateOf(live, next, token), { dryRun: true, strict: true });
    return { findings: [], unverified: [] };
  } catch (error) {
    if (hasCode(error, 409)) return "stale";
    if (hasCode(error, 400, 413, 422))
      return { findings: [ofWhole(next, change("server-refused", error.message))], unverified: [] };
    // A guard that is down answers 500.
    if (!hasCode(error, 403, 500)) throw error;
    return {
      findings: [],
      unverified: [
        { crd: next.metadata.name, version: "", path: "", message: `the server has not judged it: ${error.message}` },
      ],
    };
  }
}
