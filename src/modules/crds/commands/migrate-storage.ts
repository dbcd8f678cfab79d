/** Has every object of a CRD stored in one version, so that the others can be removed. */

import { inParallel } from "../../../kube/async/parallel.ts";
import { pause } from "../../../kube/async/timing.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { groupOf, type KubeObject, keyOf, type ObjectRef, type Resource } from "../../../kube/objects/object.ts";
import { describeRule, missingRules } from "../../../kube/rbac/access-review.ts";
import { backUp } from "../act/backup/save.ts";
import { Crd, type LiveCrd, resourceOf, servedOf, storageOf, versionOf } from "../api/crd.ts";
import { refusalText } from "../api/errors.ts";
import { joined, type Waiver, withLate } from "../api/finding.ts";
import { refuseStaged } from "../api/staging.ts";
import { type LossOptions, lossesOf } from "../check/storage-losses.ts";
import { relabel } from "../decide/managed-fields.ts";
import { type Outcome, type Overrides, objectionTo, stopBeforeWriting } from "../decide/stop.ts";
import { apply } from "./apply.ts";

export interface MigrateOptions extends Overrides, LossOptions {
  /** The version to make the storage version first. */
  readonly to?: string;
  readonly waivers: readonly Waiver[];
  readonly isDryRun: boolean;
  readonly backupFolder: string | undefined;
  readonly qps: number;
}

/** An API server that has not heard of the new storage version yet would write the old one again. */
const settleMs = 10_000;

export async function migrateStorage(client: Client, name: string, options: MigrateOptions): Promise<Outcome> {
  const { to, backupFolder, isDryRun, progress } = options;
  const first = await liveCrd(client, name);
  await requireRights(client, first);
  const switched =
    to === undefined || to === storageOf(first).name ? undefined : await switchStorage(client, first, to, options);
  if (switched && (switched.stop || isDryRun)) return switched;

  const crd = switched ? await liveCrd(client, name) : first;
  const [served] = servedOf(crd);
  if (served === undefined) throw new Error(`${name} serves no version, so its objects cannot be rewritten`);
  const storage = storageOf(crd).name;
  const report = joined(
    [withLate(switched?.report ?? joined([]), await lossesOf(client, crd, options))],
    options.waivers,
  );
  const objection = objectionTo(report, options);
  if (objection && switched) {
    const message = `${storage} is now the storage version, but no object was rewritten: ${objection.message}.`;
    return { report, stop: { ...objection, message } };
  }
  if (objection || isDryRun) return { report, stop: stopBeforeWriting(report, options) };
  const isSaved = switched && versionOf(first, storage)?.served;
  if (backupFolder !== undefined && !isSaved)
    progress(`Backed up to ${(await backUp(client, [crd], backupFolder, progress)).folder}.`);

  progress(`Waiting ${settleMs / 1000} s for every API server to store ${storage}.`);
  await pause(settleMs, undefined);
  await unchanged(client, crd);
  const failures = await rewriteAll(client, crd, resourceOf(crd, served.name), options);
  if (failures.length > 0)
    throw new Error(
      `${failures.length} objects could not be rewritten, so status.storedVersions is as it was: ${failures.slice(0, 5).join("; ")}`,
    );
  const { resourceVersion } = (await unchanged(client, crd)).metadata;
  const patch = { metadata: { resourceVersion }, status: { storedVersions: [storage] } };
  await client.patch(Crd, { name }, "merge", patch, { subresource: "status" });
  progress(`${name} is stored as ${storage} alone.`);
  return { report };
}

async function liveCrd(client: Client, name: string): Promise<LiveCrd> {
  const crd = await client.get(Crd, { name });
  if (crd === undefined) throw new Error(`there is no CRD ${name}`);
  refuseStaged(crd);
  return crd;
}

/** A run that cannot finish must not start, and its dry run must not say that it could. */
async function requireRights(client: Client, { spec, metadata }: LiveCrd): Promise<void> {
  const missing = await missingRules(client, [
    { group: spec.group, resource: spec.names.plural, verbs: ["list", "patch"] },
    { group: groupOf(Crd), resource: `${Crd.plural}/status`, verbs: ["patch"], name: metadata.name },
  ]);
  if (missing.length > 0)
    throw new Error(
      `${metadata.name} cannot be migrated without these rights: ${missing.map(describeRule).join("; ")}`,
    );
}

async function unchanged(client: Client, { metadata }: LiveCrd): Promise<LiveCrd> {
  const now = await client.get(Crd, metadata);
  if (now?.metadata.uid !== metadata.uid || now.metadata.generation !== metadata.generation)
    throw new Error(`${metadata.name} was changed meanwhile, so status.storedVersions is as it was; run this again`);
  return now;
}

/** It is served too, as objects are rewritten through it. Only losses count: the schemas stay as they are. */
async function switchStorage(client: Client, live: LiveCrd, to: string, options: MigrateOptions): Promise<Outcome> {
  if (versionOf(live, to) === undefined) {
    const names = live.spec.versions.map(({ name }) => name).join(", ");
    throw new Error(`${live.metadata.name} has ${names}, and no version ${to}; first apply a CRD that has it too`);
  }
  const versions = live.spec.versions.map((one) => ({
    ...one,
    storage: one.name === to,
    served: one.served || one.name === to,
  }));
  const { report, stop } = await apply(client, [{ ...live, spec: { ...live.spec, versions } }], {
    ...options,
    ...{ allowInvalid: true, forcesConflicts: true, timeoutMs: 60_000 },
  });
  const findings = report.findings.filter(
    ({ rule }) => rule !== "served-versions-diverge" && rule !== "manager-conflict",
  );
  return { report: { ...report, findings }, stop };
}

/** Resolves to the failures. All names are read first, since a slow walk would outlive the list's snapshot. */
async function rewriteAll(
  client: Client,
  crd: LiveCrd,
  resource: Resource,
  { qps, progress }: MigrateOptions,
): Promise<string[]> {
  let refs: ObjectRef[] = [];
  for await (const { items, first } of client.pages(resource, { metadataOnly: true }))
    refs = (first ? [] : refs).concat(items.map(({ metadata: { namespace, name } }) => ({ namespace, name })));
  const failures: string[] = [];
  const startMs = performance.now();
  await inParallel(refs, async (ref, place) => {
    await pause(startMs + (place * 1000) / qps - performance.now(), undefined);
    // An empty patch is stored only if the encoding changes, so a repeat writes nothing.
    const rewrite = (): Promise<KubeObject | undefined> =>
      client.patch(resource, ref, "merge", {}).catch(ignoring(404));
    await relabel(client, crd, rewrite, (version) => version !== storageOf(crd).name).catch((error: unknown) =>
      failures.push(`${keyOf(ref)}: ${refusalText(error)}`),
    );
    if ((place + 1) % 200 === 0) progress(`${place + 1} of ${refs.length} objects rewritten`);
  });
  return failures;
}
