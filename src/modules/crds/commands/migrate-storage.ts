/** `keelson crd migrate-storage`: stores every object in one version, so that the other versions can be removed. */

import type { Client } from "../../../kube/client/client.ts";
import { groupOf } from "../../../kube/objects/object.ts";
import { describeRule, missingRules } from "../../../kube/rbac/access-review.ts";
import { backUp } from "../act/backup/save.ts";
import { type RewriteOptions, rewriteStorage } from "../act/rewrite-storage.ts";
import { Crd, type LiveCrd, servedVersionsOf, storageVersionOf, versionOf } from "../api/crd.ts";
import { addLateFindings, mergeReports, type Waiver } from "../api/finding.ts";
import { refuseStaged } from "../api/staging.ts";
import { checkStorageRewrite, type LossOptions } from "../check/storage-losses.ts";
import { type Outcome, type Overrides, objectionTo, stopBeforeWriting } from "../decide/stop.ts";
import { requireCrd } from "../observe/crds.ts";
import { apply } from "./apply.ts";

export interface MigrateOptions extends Overrides, LossOptions, RewriteOptions {
  /** The version to make the storage version first. */
  readonly to?: string;
  readonly waivers: readonly Waiver[];
  readonly isDryRun: boolean;
  readonly backupFolder: string | undefined;
}

export async function migrateStorage(client: Client, name: string, options: MigrateOptions): Promise<Outcome> {
  const { to, backupFolder, isDryRun, progress } = options;
  const first = await requireUnstagedCrd(client, name);
  await requireRbacRules(client, first);
  const switched =
    to === undefined || to === storageVersionOf(first).name
      ? undefined
      : await switchStorage(client, first, to, options);
  if (switched && (switched.stop || isDryRun)) return switched;

  const crd = switched ? await requireUnstagedCrd(client, name) : first;
  if (servedVersionsOf(crd).length === 0)
    throw new Error(`${name} serves no version, so its objects cannot be rewritten`);
  const storage = storageVersionOf(crd).name;
  const report = mergeReports(
    [addLateFindings(switched?.report ?? mergeReports([]), await checkStorageRewrite(client, crd, options))],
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

  await rewriteStorage(client, crd, options);
  return { report };
}

/** Checks RBAC first, so that neither a run nor its dry run starts what it cannot finish. */
async function requireRbacRules(client: Client, { spec, metadata }: LiveCrd): Promise<void> {
  const missing = await missingRules(client, [
    { group: spec.group, resource: spec.names.plural, verbs: ["list", "patch"] },
    { group: groupOf(Crd), resource: `${Crd.plural}/status`, verbs: ["patch"], name: metadata.name },
  ]);
  if (missing.length > 0)
    throw new Error(
      `${metadata.name} cannot be migrated without these rights: ${missing.map(describeRule).join("; ")}`,
    );
}

/** Makes `to` the storage version, and serves it so that objects can be rewritten through it. No schema changes. */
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

async function requireUnstagedCrd(client: Client, name: string): Promise<LiveCrd> {
  const crd = await requireCrd(client, name);
  refuseStaged(crd);
  return crd;
}
