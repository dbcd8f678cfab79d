/** Takes one CRD that has passed its check from the write to the proof that its objects are whole. */
import { sameJson } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client.ts";
import { keyOf } from "../../../kube/objects.ts";
import { inParallel } from "../../../kube/parallel.ts";
import type { Plan } from "../check/check.ts";
import type { DataOptions } from "../check/data.ts";
import { versionsGone } from "../check/managed-fields.ts";
import { listing } from "../check/objects.ts";
import { conversionChangesIn } from "../conversion/changes.ts";
import { comesWithRelease } from "../conversion/check.ts";
import { rehearseRewrites } from "../conversion/rehearse.ts";
import { type Crd, hasWebhook, type LiveCrd, resourceOf, servedOf, storageOf, webhookOf } from "../crd.ts";
import { change } from "../diff/change.ts";
import { awaitEstablished, awaitServed } from "../established.ts";
import { joined, type Report, type Waiver } from "../finding.ts";
import { objectsManagedIn, relabel } from "../managed-versions.ts";
import type { ObjectWatch } from "../object-watch.ts";
import { type Overrides, objectionTo, type Stop } from "../overrides.ts";
import { refusalText } from "../refusal.ts";
import { checkArrivals } from "./arrivals.ts";
import { putBack } from "./put-back.ts";
import { unreadableVersions } from "./verify.ts";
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
  const gone = versionsGone(live, next);
  if (report.findings.some(({ rule }) => rule === "managed-fields-stale")) await repair(client, live, gone);
  const written = await awaitServed(client, live, () => write(client, plan), timeoutMs, watch);
  const isSame = written.metadata.resourceVersion === live.metadata.resourceVersion;
  progress(`${name} ${isSame ? "unchanged" : "configured"}`);

  // The watch shows a write under the new schema as the earlier one reads it, which is no state to validate.
  const lossesOnly = { ...options, lossesOnly: true, isStrict: false };
  const arrived = watch ? await checkArrivals(client, plan, watch, lossesOnly) : joined([]);
  await save(arrived);
  const converted = await checkWebhook(client, live, written, plan, report, options);
  const late = joined([arrived, converted], waivers);
  const isUnreadable = converted.findings.some(({ rule }) => rule === "webhook-unreachable");
  const objection = isUnreadable ? unreadable : objectionTo(late, options);
  if (objection?.code === 1) {
    const state = await putBack(client, plan, live, written, timeoutMs);
    return { late, stop: { code: 1, message: `${name} was written, but ${objection.message}. So ${state}.` } };
  }
  // A client may have applied through a version that goes since the repair.
  if (!report.unverified.some(({ rule }) => rule === "managed-fields-stale") && converted.unverified.length === 0)
    await repair(client, written, gone);
  return {
    late,
    stop: objection && { code: objection.code, message: `${name} was written, but ${objection.message}.` },
  };
}

const unreadable: Stop = {
  code: 1,
  message:
    "its conversion webhook does not work; if the webhook comes with this release, give its Service in the input",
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
  const isRewired = !sameJson(live.spec.conversion, written.spec.conversion);
  if (!hasWebhook(written) || (changes.length === 0 && !isRewired)) return joined([]);
  const crd = written.metadata.name;
  const wasUntried = report.unverified.some(({ rule }) => rule === "webhook-unreachable");
  const isAwaited = wasUntried && comesWithRelease(written, options);
  const waitsForCa =
    !isAwaited && !sameJson(webhookOf(live)?.clientConfig, webhookOf(written)?.clientConfig) && expectsCa(written);
  const failures = [...(await unreadableVersions(client, written, waitsForCa))].map(([version, why]) => ({
    ...change("webhook-unreachable", `cannot be read through the conversion webhook: ${why}`),
    ...{ crd, version },
  }));
  if (isAwaited && failures.length > 0) return { findings: [], unverified: failures, lossTokens: {} };
  const isRehearsed = failures.length === 0 && wasUntried && storageOf(live).name !== storageOf(written).name;
  const rehearsed = isRehearsed ? await rehearseRewrites(client, written, listing(client, written)) : undefined;
  return { findings: failures, unverified: [], ...rehearsed, lossTokens: {} };
}

/** cert-manager and OpenShift are asked for a bundle by an annotation. */
function expectsCa({ metadata }: Crd): boolean {
  return Object.keys(metadata.annotations ?? {}).some((key) => /\/inject-(ca|apiserver-ca)/.test(key));
}

async function repair(client: Client, crd: LiveCrd, gone: readonly string[]): Promise<void> {
  const resource = resourceOf(crd, (servedOf(crd)[0] ?? storageOf(crd)).name);
  await inParallel(await objectsManagedIn(client, crd, gone), (ref) =>
    relabel(
      client,
      crd,
      () => client.get(resource, ref),
      (version) => gone.includes(version),
    ).catch((cause: unknown) => {
      throw new Error(`cannot repair the managedFields of ${resource.kind} ${keyOf(ref)}: ${refusalText(cause)}`, {
        cause,
      });
    }),
  );
}
