import type { ClusterChoice } from "../../kube/config/locate.ts";
import { adoptCrds } from "../../modules/crds/commands.ts";
import { connected } from "../common/connected.ts";
import { printProgress, printText } from "../common/print.ts";
import { inputReader } from "./input/read.ts";
import { printReport } from "./report.ts";

type Flags = ClusterChoice & { release: string; namespace: string; force?: boolean; dryRun?: boolean };

export async function adopt(inputs: string[], flags: Flags): Promise<void> {
  const options = {
    release: { name: flags.release, namespace: flags.namespace },
    isForced: flags.force === true,
    isDryRun: flags.dryRun === true,
    onResult: printText,
    progress: printProgress,
  };
  const { report, exitCode } = await connected(flags, (client) => adoptCrds(client, inputReader(inputs), options));
  if (report.findings.length + report.unverified.length > 0) printReport(report, { output: "text" });
  process.exitCode = exitCode;
}
