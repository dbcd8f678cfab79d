import type { ClusterChoice } from "../../kube/config/locate.ts";
import { pruneOrphans } from "../../modules/pipelines/commands.ts";
import { connected } from "../common/connected.ts";
import { printProgress, printText } from "../common/print.ts";

export async function prune(name: string, flags: ClusterChoice & { dryRun?: boolean }): Promise<void> {
  await connected(flags, async (client) => {
    let count = 0;
    for await (const { object, result } of await pruneOrphans(name, client, flags.dryRun ?? false)) {
      count += 1;
      if (result === "retained") printText(`${object} stays, as it is retained; kubectl delete removes it`);
      else if (result !== "changed meanwhile") printText(`${object} ${flags.dryRun ? "would be " : ""}${result}`);
      else {
        printProgress(`keelson: ${object} changed meanwhile, and stays; run this again`);
        process.exitCode = 2;
      }
    }
    if (count === 0) printProgress(`Operator ${name} has no orphans`);
  });
}
