import type { Client } from "../../kube/client.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { Stale, Writer, type WriterOptions } from "./apply-writer.ts";
import { backUp } from "./backup/backup.ts";
import { type Backup, objectsIn } from "./backup/format.ts";
import { type Checked, check } from "./check/check.ts";
import { checkObjects } from "./check/objects.ts";
import type { ScanOptions } from "./check/scan.ts";
import type { Crd, LiveCrd } from "./crd.ts";
import { diffCrd } from "./diff/diff.ts";
import { awaitEstablished } from "./established.ts";
import { joined, type Report, type Waiver } from "./finding.ts";
import { type Overrides, objectionTo } from "./overrides.ts";

export interface ApplyOptions extends Overrides, WriterOptions {
  readonly waivers: readonly Waiver[];
  readonly isStrict?: boolean;
  readonly isDryRun: boolean;
  /** Absent for no backup. */
  readonly backupFolder: string | undefined;
  readonly timeoutMs: number;
  /** What the rest of the release would do. Its findings count like those of the CRDs, and the CRDs that it deletes are saved. */
  readonly release?: { readonly report: Report; readonly deleted: readonly LiveCrd[] };
}

/** Resolves to the report that it went by. If that raises an objection, nothing has been written since it was made. */
export async function apply(client: Client, crds: readonly Crd[], options: ApplyOptions): Promise<Report> {
  for (let attempt = 1; ; attempt += 1) {
    try {
      return await applyOnce(client, crds, options);
    } catch (error) {
      if (!(error instanceof Stale) || attempt === 5) throw error;
      options.progress(`${error.message}; starting over`);
    }
  }
}

async function applyOnce(client: Client, crds: readonly Crd[], options: ApplyOptions): Promise<Report> {
  const { waivers, isStrict, isDryRun, backupFolder, progress } = options;
  const checking = { isStrict, asksServer: true, progress };
  const all: Checked[] = [];
  for (const crd of crds) all.push(await check(client, crd, checking));
  const report = joined(
    [...all, ...(options.release ? [options.release] : [])].map((one) => one.report),
    waivers,
  );
  if (objectionTo(report, options)) return report;
  const writers = all.map((one) => new Writer(client, one, options));
  for (const writer of writers) await writer.rehearse();
  if (isDryRun) return report;

  const changed = all.flatMap(({ live, next }) => (live && diffCrd(live, next).length > 0 ? [{ live, next }] : []));
  const toSave = [...changed.map(({ live }) => live), ...(options.release?.deleted ?? [])];
  if (backupFolder !== undefined && toSave.length > 0) {
    const backup = await backUp(client, toSave, backupFolder, progress);
    progress(
      `Backed up to ${backup.folder}. What is written to these objects from now on is neither saved nor checked.`,
    );
    const rechecks: Report[] = [];
    for (const { live, next } of changed)
      rechecks.push({
        ...(await checkObjects(client, live, next, diffCrd(live, next), checking, savedIn(backup, live))),
        lossTokens: report.lossTokens,
      });
    if (objectionTo(joined(rechecks, waivers), options)) return joined(rechecks, waivers);
  }
  for (const writer of writers) await writer.write();
  for (const { metadata } of crds) await awaitEstablished(client, metadata, options.timeoutMs);
  return report;
}

function savedIn(backup: Backup, { metadata }: LiveCrd): ScanOptions["list"] {
  const parts = backup.index.crds.find(({ name }) => name === metadata.name)?.objects;
  return async function* (version) {
    const part = parts?.find((one) => one.version === version);
    for await (const object of part ? objectsIn(backup, part) : ([] as KubeObject[]))
      yield { items: [object], first: false };
  };
}
