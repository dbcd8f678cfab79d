import {
  type Outcome,
  type Report,
  reportAsData,
  reportAsMarkdown,
  reportAsText,
} from "../../modules/crds/commands.ts";
import { printData, printProgress, printText } from "../common/print.ts";
import type { ReportFlags, WriteFlags } from "./options.ts";

export function printReport(report: Report, { output }: ReportFlags): void {
  if (output === "text" || output === "markdown")
    printText((output === "text" ? reportAsText : reportAsMarkdown)(report));
  else printData(reportAsData(report), output);
}

/** Prints the result of a command that writes, and sets the exit code. */
export function printOutcome({ report, stop }: Outcome, flags: WriteFlags): void {
  printReport(report, flags);
  if (stop) printProgress(stop.message);
  else if (flags.dryRun) printProgress("It would go ahead. This was a dry run.");
  process.exitCode = stop?.code ?? 0;
}
