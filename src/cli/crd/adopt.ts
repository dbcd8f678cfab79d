import type { ClusterChoice } from "../../kube/config/locate.ts";
import { exitCodeOf } from "../../modules/crds/api/finding.ts";
import { adopt as adoptCrds } from "../../modules/crds/commands/adopt.ts";
import { readForRelease } from "../../modules/crds/preview/release.ts";
import { connected } from "../common/connected.ts";
import { printText } from "../common/print.ts";
import { print } from "./report.ts";

export async function adopt(
  inputs: string[],
  flags: ClusterChoice & { release: string; namespace: string; force?: boolean; dryRun?: boolean },
): Promise<void> {
  const release = { name: flags.release, namespace: flags.namespace };
  const options = { release, isForced: flags.force === true, isDryRun: flags.dryRun === true, say: printText };
  const report = await connected(flags, async (client) => {
    const input = await readForRelease(client, inputs, release, "adopt");
    const names = input.crds.map(({ metadata }) => metadata.name);
    await adoptCrds(client, names, options);
    return input.release.report;
  });
  if (report.findings.length + report.unverified.length > 0) print(report, { output: "text" });
  process.exitCode = exitCodeOf(report, "error");
}
