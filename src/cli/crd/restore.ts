import type { ClusterChoice } from "../../kube/config/locate.ts";
import { openBackup, restoreBackup } from "../../modules/crds/commands.ts";
import { connected } from "../common/connected.ts";
import { printText, printProgress as progress } from "../common/print.ts";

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
  const { counts, notes, exitCode } = await connected(flags, (client) => restoreBackup(client, saved, options));
  const differing = counts.differing > 0 ? `, ${counts.differing} not as they were saved` : "";
  const total = `${counts.crds} CRDs and ${counts.created} objects created, ${counts.completed} given fields, ${counts.skipped} skipped, ${counts.failed} failed${differing}`;
  printText([...notes, flags.dryRun ? `${total} (dry run)` : total].join("\n"));
  process.exitCode = exitCode;
}
