import { diffCrds, type Severity } from "../../modules/crds/commands.ts";
import { printProgress } from "../common/print.ts";
import { inputReader } from "./input/read.ts";
import { type ReportFlags, waiversIn } from "./options.ts";
import { printReport } from "./report.ts";

export async function diff(
  old: string,
  next: string,
  flags: ReportFlags & { failOn: Severity; partial?: boolean },
): Promise<void> {
  if (old === "-" && next === "-") throw new Error("only one of OLD and NEW can be standard input");
  const options = {
    waivers: waiversIn(flags),
    isPartial: flags.partial === true,
    failOn: flags.failOn,
    progress: printProgress,
  };
  const { report, exitCode } = await diffCrds(inputReader([old]), inputReader([next]), options);
  printReport(report, flags);
  process.exitCode = exitCode;
}
