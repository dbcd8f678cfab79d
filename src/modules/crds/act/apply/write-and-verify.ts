/** Writes one CRD that has passed its check, verifies its objects afterwards, and rolls back if they were harmed. */
import { sameJson } from "../../../../formats/json.ts";
import { messageOf } from "../../../../formats/text.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { type Crd, hasWebhook, type LiveCrd, storageVersionOf, versionOf, webhookOf } from "../../api/crd.ts";
import { addLateFindings, asUnverified, mergeReports, type Report, type Waiver } from "../../api/finding.ts";
import { checkConcurrentWrites, isWrittenAfter } from "../../check/concurrent-writes.ts";
import type { DataOptions } from "../../check/data.ts";
import type { CheckedPlan } from "../../check/update.ts";
import { comesWithRelease } from "../../conversion/check.ts";
import { dryRunRewrites } from "../../conversion/dry-run-rewrites.ts";
import { unreadableVersions } from "../../conversion/unreadable-versions.ts";
import { removedVersions } from "../../decide/managed-fields.ts";
import { type Overrides, type Stop, stopAfterWriting } from "../../decide/stop.ts";
import { conversionChangesIn } from "../../diff/conversion-changes.ts";
import { awaitEstablished, awaitServed } from "../../observe/crds.ts";
import type { ObjectWatch } from "../../observe/object-watch.ts";
import { objectLister } from "../../observe/objects.ts";
import { repairAllObjects } from "../repair-managed-fields.ts";
import { rewriteErasedValues } from "./rewrite-erased.ts";
import { rollBack } from "./roll-back.ts";
import { writeCrd } from "./write.ts";

export interface CrdWriteOptions extends DataOptions, Overrides {
  readonly waivers: readonly Waiver[];
  readonly timeoutMs: number;
}

export interface CrdWrite {
  readonly plan: CheckedPlan;
  /** What the check found. */
  readonly report: Report;
  /** Opened before the check. Absent if the change cannot affect objects. */
  readonly watch: ObjectWatch | undefined;
  /** Adds the objects that a report names to the backup. */
  readonly save: (late: Report) => Promise<void>;
}

/** Resolves to the findings that arose after the check (`late`), and to the reason to stop, if any. */
export async function writeAndVerify(
  client: Client,
  { plan, report, watch, save }: CrdWrite,
  options: CrdWriteOptions,
): Promise<{ late: Report; stop?: Stop }> {
  const { live, next } = plan;
  const { name } = next.metadata;
  const { timeoutMs, waivers, progress } = options;
  if (live === undefined) {
    await awaitEstablished(client, (await writeCrd(client, plan)).metadata, timeoutMs);
    progress(`${name} created`);
    return { late: mergeReports([]) };
  }
  const isStale = (version: string): boolean => !versionOf(next, version);
  if (report.findings.some(({ rule }) => rule === "managed-fields-stale"))
    await repairAllObjects(client, live, isStale);
  const written = await awaitServed(client, live, () => writeCrd(client, plan), timeoutMs, watch);
  const isSame = written.metadata.resourceVersion === live.metadata.resourceVersion;
  progress(`${name} ${isSame ? "unchanged" : "configured"}`);

  const concurrent = watch ? await checkWritesAroundUpdate(client, plan, watch, written, options) : mergeReports([]);
  const backupFailure = await save(concurrent).then(() => undefined, messageOf);
  const ofWebhook = await checkWebhook(client, live, written, plan, report, options);
  const late = mergeReports([concurrent, ofWebhook], waivers);
  const stop = stopAfterWriting(name, { late, ofWebhook, backupFailure }, options);
  if (stop?.code === 1) {
    const state = await rollBack(client, plan, live, written, timeoutMs);
    const failures = state && watch ? await rewriteErasedValues(client, live, watch, concurrent) : [];
    const lines = [
      `${stop.message} So ${state ?? "it stays, as the earlier CRD would lose what has been written since"}.`,
      ...failures.map((one) => `An erased value was not written back to ${one}; keelson crd restore --fields has it`),
    ];
    return { late, stop: { ...stop, message: lines.join("\n") } };
  }
  // Since the repair, a client may have applied through a version that is now removed.
  const isListable = [report, ofWebhook].every(({ unverified }) => unverified.length === 0);
  if (isListable && removedVersions(live, next).length > 0) await repairAllObjects(client, written, isStale);
  return { late, stop };
}

/** The watch shows later writes as the old schema reads them, so those are checked for losses but not validated. */
async function checkWritesAroundUpdate(
  client: Client,
  plan: CheckedPlan,
  watch: ObjectWatch,
  written: LiveCrd,
  options: CrdWriteOptions,
): Promise<Report> {
  const lossesOnly = { ...options, lossesOnly: true, isStrict: false };
  return addLateFindings(
    await checkConcurrentWrites(client, plan, watch, options, (state) => !isWrittenAfter(state, written)),
    await checkConcurrentWrites(client, plan, watch, lossesOnly, (state) => isWrittenAfter(state, written)),
  );
}

/** Reads the objects through each version, and dry-runs their rewrites if the webhook could not be tried before. */
async function checkWebhook(
  client: Client,
  live: LiveCrd,
  written: LiveCrd,
  { differences }: CheckedPlan,
  report: Report,
  options: CrdWriteOptions,
): Promise<Report> {
  const changes = conversionChangesIn(live, written, differences);
  if (!hasWebhook(written) || changes.length === 0) return mergeReports([]);
  const wasUntried = report.unverified.some(({ rule }) => rule === "webhook-unreachable");
  const isAwaited = wasUntried && comesWithRelease(written, options);
  const waitsForCa =
    !isAwaited && !sameJson(webhookOf(live)?.clientConfig, webhookOf(written)?.clientConfig) && expectsCa(written);
  const failures = await unreadableVersions(client, written, { readsAll: true, waitsForCa });
  if (isAwaited && failures.length > 0) return { findings: [], unverified: failures.map(asUnverified), lossTokens: {} };
  const needsRewriteCheck =
    failures.length === 0 && wasUntried && storageVersionOf(live).name !== storageVersionOf(written).name;
  const rewrites = needsRewriteCheck ? await dryRunRewrites(client, written, objectLister(client, written)) : undefined;
  return { findings: failures, unverified: [], ...rewrites, lossTokens: {} };
}

/** Whether an annotation asks cert-manager or OpenShift to inject a CA bundle. */
function expectsCa({ metadata }: Crd): boolean {
  return Object.keys(metadata.annotations ?? {}).some((key) => /\/inject-(ca|apiserver-ca)/.test(key));
}
