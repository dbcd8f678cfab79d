/** Takes one CRD that has passed its check from the write to the proof that its objects are whole. */
import { sameJson } from "../../../../formats/json.ts";
import { messageOf } from "../../../../formats/text.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { type Crd, hasWebhook, type LiveCrd, storageOf, versionOf, webhookOf } from "../../api/crd.ts";
import { asUnverified, joined, type Report, type Waiver, withLate } from "../../api/finding.ts";
import { checkArrivals, isWrittenAfter } from "../../check/concurrent-writes.ts";
import type { DataOptions } from "../../check/data.ts";
import type { Plan } from "../../check/update.ts";
import { comesWithRelease } from "../../conversion/check.ts";
import { rehearseRewrites } from "../../conversion/dry-run-rewrites.ts";
import { unreadableVersions } from "../../conversion/unreadable-versions.ts";
import { versionsGone } from "../../decide/managed-fields.ts";
import { type Overrides, objectionTo, type Stop } from "../../decide/stop.ts";
import { conversionChangesIn } from "../../diff/conversion-changes.ts";
import { awaitEstablished, awaitServed } from "../../observe/established.ts";
import type { ObjectWatch } from "../../observe/object-watch.ts";
import { objectLister } from "../../observe/objects.ts";
import { repair } from "../repair-managed-fields.ts";
import { writeBack } from "./rewrite-erased.ts";
import { putBack } from "./roll-back.ts";
import { write } from "./write.ts";

export interface UpgradeOptions extends DataOptions, Overrides {
  readonly waivers: readonly Waiver[];
  readonly timeoutMs: number;
}

export interface Upgrade {
  readonly plan: Plan;
  /** What the check found. */
  readonly report: Report;
  /** Open since before the check. Absent if the change can do nothing to an object. */
  readonly watch: ObjectWatch | undefined;
  /** Adds the objects of a report on what arrived to the backup. */
  readonly save: (late: Report) => Promise<void>;
}

/** Resolves to what came to light after the check, and to why the update does not stand, if so. */
export async function upgrade(
  client: Client,
  { plan, report, watch, save }: Upgrade,
  options: UpgradeOptions,
): Promise<{ late: Report; stop?: Stop }> {
  const { live, next } = plan;
  const { name } = next.metadata;
  const { timeoutMs, waivers, progress } = options;
  if (live === undefined) {
    await awaitEstablished(client, (await write(client, plan)).metadata, timeoutMs);
    progress(`${name} created`);
    return { late: joined([]) };
  }
  const isStale = (version: string): boolean => !versionOf(next, version);
  if (report.findings.some(({ rule }) => rule === "managed-fields-stale")) await repair(client, live, isStale);
  const written = await awaitServed(client, live, () => write(client, plan), timeoutMs, watch);
  const isSame = written.metadata.resourceVersion === live.metadata.resourceVersion;
  progress(`${name} ${isSame ? "unchanged" : "configured"}`);

  const arrived = watch ? await checkLateArrivals(client, plan, watch, written, options) : joined([]);
  const unsaved = await save(arrived).then(() => undefined, messageOf);
  const converted = await checkWebhook(client, live, written, plan, report, options);
  const late = joined([arrived, converted], waivers);
  const isUnreadable = converted.findings.some(({ rule }) => rule === "webhook-unreachable");
  // A loss is accepted on the understanding that the backup has the values.
  const notSaved: Stop | undefined = unsaved
    ? { code: 1, message: `objects that were written meanwhile were not added to the backup: ${unsaved}` }
    : undefined;
  const objection = notSaved ?? (isUnreadable ? unreadable : objectionTo(late, options));
  const stop = objection && { ...objection, message: `${name} was written, but ${objection.message}.` };
  if (stop?.code === 1) {
    const state = await putBack(client, plan, live, written, timeoutMs);
    const failures = state && watch ? await writeBack(client, live, watch, arrived) : [];
    const lines = [
      `${stop.message} So ${state ?? "it stays, as the earlier CRD would lose what has been written since"}.`,
      ...failures.map((one) => `An erased value was not written back to ${one}; keelson crd restore --fields has it`),
    ];
    return { late, stop: { ...stop, message: lines.join("\n") } };
  }
  // Since the repair, a client may have applied through a version that goes.
  const isListable = [report, converted].every(({ unverified }) => unverified.length === 0);
  if (isListable && versionsGone(live, next).length > 0) await repair(client, written, isStale);
  return { late, stop };
}

/** The watch shows a write under the new schema as the earlier one reads it, which is no state to validate. */
async function checkLateArrivals(
  client: Client,
  plan: Plan,
  watch: ObjectWatch,
  written: LiveCrd,
  options: UpgradeOptions,
): Promise<Report> {
  const lossesOnly = { ...options, lossesOnly: true, isStrict: false };
  return withLate(
    await checkArrivals(client, plan, watch, options, (state) => !isWrittenAfter(state, written)),
    await checkArrivals(client, plan, watch, lossesOnly, (state) => isWrittenAfter(state, written)),
  );
}

const unreadable: Stop = {
  code: 1,
  message:
    "its conversion webhook does not work; check its address and CA bundle, or give the release that brings it as the input",
};

/** Reads the objects through each version and, if the webhook could not be tried beforehand, rehearses their writes. */
async function checkWebhook(
  client: Client,
  live: LiveCrd,
  written: LiveCrd,
  { differences }: Plan,
  report: Report,
  options: UpgradeOptions,
): Promise<Report> {
  const changes = conversionChangesIn(live, written, differences);
  if (!hasWebhook(written) || changes.length === 0) return joined([]);
  const wasUntried = report.unverified.some(({ rule }) => rule === "webhook-unreachable");
  const isAwaited = wasUntried && comesWithRelease(written, options);
  const waitsForCa =
    !isAwaited && !sameJson(webhookOf(live)?.clientConfig, webhookOf(written)?.clientConfig) && expectsCa(written);
  const failures = await unreadableVersions(client, written, { readsAll: true, waitsForCa });
  if (isAwaited && failures.length > 0) return { findings: [], unverified: failures.map(asUnverified), lossTokens: {} };
  const isRehearsed = failures.length === 0 && wasUntried && storageOf(live).name !== storageOf(written).name;
  const rehearsed = isRehearsed ? await rehearseRewrites(client, written, objectLister(client, written)) : undefined;
  return { findings: failures, unverified: [], ...rehearsed, lossTokens: {} };
}

/** cert-manager and OpenShift are asked for a bundle by an annotation. */
function expectsCa({ metadata }: Crd): boolean {
  return Object.keys(metadata.annotations ?? {}).some((key) => /\/inject-(ca|apiserver-ca)/.test(key));
}
