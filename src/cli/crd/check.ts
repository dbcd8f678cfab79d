import type { ClusterChoice } from "../../kube/config/locate.ts";
import { checkCrds, type Severity } from "../../modules/crds/commands.ts";
import { connected } from "../common/connected.ts";
import { printProgress } from "../common/print.ts";
import { inputReader } from "./input/read.ts";
import { type ReleaseFlags, type ReportFlags, releaseChoiceOf, waiversIn } from "./options.ts";
import { printReport } from "./report.ts";

type Flags = ClusterChoice & ReportFlags & ReleaseFlags & { failOn: Severity; serverValidate?: boolean };

export async function check(inputs: string[], flags: Flags): Promise<void> {
  const { failOn, strict: isStrict, serverValidate: usesServerValidation } = flags;
  const options = { waivers: waiversIn(flags), failOn, isStrict, usesServerValidation, progress: printProgress };
  const { report, exitCode } = await connected(flags, (client, namespace) =>
    checkCrds(client, inputReader(inputs), { ...options, choice: releaseChoiceOf(flags, namespace) }),
  );
  printReport(report, flags);
  process.exitCode = exitCode;
}
