import type { ClusterChoice } from "../../kube/config/locate.ts";
import { saveBackup, selectCrds } from "../../modules/crds/commands.ts";
import { connected } from "../common/connected.ts";
import { printProgress, printText } from "../common/print.ts";

type Flags = ClusterChoice & { group?: string; backupDir: string; owned?: boolean; dryRun?: boolean };

export async function backup(given: string[] | undefined, flags: Flags): Promise<void> {
  const [names, group] = [given ?? [], flags.group];
  if ((names.length === 0) === (group === undefined)) throw new Error("name CRDs, or give --group, but not both");
  await connected(flags, async (client) => {
    const crds = await selectCrds(client, group === undefined ? { names } : { group });
    if (flags.dryRun) return printText(crds.map(({ metadata }) => `${metadata.name} would be saved`).join("\n"));
    const options = { parentFolder: flags.backupDir, savesOwned: flags.owned === true, progress: printProgress };
    const { folder, exitCode } = await saveBackup(client, crds, options);
    printText(folder);
    process.exitCode = exitCode;
  });
}
