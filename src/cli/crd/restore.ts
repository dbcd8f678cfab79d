import type { Client } from "../../kube/client/client.ts";
import type { ClusterChoice } from "../../kube/config/locate.ts";
import { Crd, type LiveCrd } from "../../modules/crds/api/crd.ts";
import { connected } from "../common/connected.ts";
import { printText, printProgress as progress } from "../common/print.ts";

export async function backup(
  names: string[] | undefined,
  flags: ClusterChoice & { group?: string; backupDir: string; owned?: boolean; dryRun?: boolean },
): Promise<void> {
  if (!names?.length === (flags.group === undefined)) throw new Error("name CRDs, or give --group, but not both");
  const { backUp } = await import("../../modules/crds/act/backup/save.ts");
  await connected(flags, async (client) => {
    const crds = await Promise.all(
      [...new Set(names?.length ? names : await namesInGroup(client, flags.group))].map((name) =>
        liveCrd(client, name),
      ),
    );
    if (flags.dryRun) printText(crds.map(({ metadata }) => `${metadata.name} would be saved`).join("\n"));
    else {
      const owned = { action: flags.owned ? "save" : "count" } as const;
      const { folder, index } = await backUp(client, crds, flags.backupDir, progress, { owned });
      printText(folder);
      if (index.crds.some(({ missing }) => missing) || (flags.owned && index.unread)) process.exitCode = 2;
    }
  });
}

export async function restore(
  folder: string,
  flags: ClusterChoice & {
    fields?: boolean;
    fromVersion?: string;
    allowInvalid?: boolean;
    allowRace?: boolean;
    dryRun?: boolean;
    timeout: number;
  },
): Promise<void> {
  const [{ openBackup }, restoring] = await Promise.all([
    import("../../modules/crds/backup/format.ts"),
    import("../../modules/crds/commands/restore.ts"),
  ]);
  const saved = await openBackup(folder);
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"])
    process.once(name, () => {
      progress("Stopping, and putting the CRDs back as they were.");
      stop.abort(new Error("the restore was interrupted; run it again to finish it"));
    });
  const options = {
    signal: stop.signal,
    addsFields: flags.fields === true,
    version: flags.fromVersion,
    allowsInvalid: flags.allowInvalid === true,
    allowsRace: flags.allowRace === true,
    isDryRun: flags.dryRun === true,
    timeoutMs: flags.timeout,
    progress,
  };
  const { counts, notes } = await connected(flags, (client) => restoring.restore(client, saved, options));
  const differing = counts.differing > 0 ? `, ${counts.differing} not as they were saved` : "";
  const total = `${counts.crds} CRDs and ${counts.created} objects created, ${counts.completed} given fields, ${counts.skipped} skipped, ${counts.failed} failed${differing}`;
  printText([...notes, flags.dryRun ? `${total} (dry run)` : total].join("\n"));
  if (counts.failed > 0) process.exitCode = 2;
  else if (counts.differing > 0) process.exitCode = 1;
  else if (counts.unverified > 0) process.exitCode = 3;
}

async function liveCrd(client: Client, name: string): Promise<LiveCrd> {
  const crd = await client.get(Crd, { name });
  if (crd === undefined) throw new Error(`there is no CRD ${name}`);
  return crd;
}

async function namesInGroup(client: Client, group: string | undefined): Promise<string[]> {
  const { crdNamesIn } = await import("../../modules/crds/act/backup/children.ts");
  const names = await crdNamesIn(client, [group]);
  if (names.length === 0) throw new Error(`there is no CRD in group ${group}`);
  return names;
}
