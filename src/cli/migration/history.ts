import { getHistory, type WorkloadRef } from "../../modules/migrations/commands.ts";
import { connected } from "../common/connected.ts";
import { printData, printProgress, printTable } from "../common/print.ts";
import type { Flags } from "./flags.ts";

export async function history(workload: WorkloadRef, flags: Flags): Promise<void> {
  const entries = await connected(flags, (client, namespace) => getHistory(client, { ...workload, namespace }));
  if (flags.output) return printData(entries, flags.output);
  if (entries.length === 0) return printProgress("No migration has ended yet.");
  const rows = entries.map(({ end, version, after, outcome, attempts, message, retriedBy }) => {
    const notes = [message, retriedBy && `Retried by ${retriedBy}`].filter(Boolean).join(". ");
    return [end, after ? `${version} (after)` : version, outcome, attempts || "-", notes].map((cell) =>
      String(cell ?? ""),
    );
  });
  printTable([["ENDED", "VERSION", "OUTCOME", "ATTEMPTS", "MESSAGE"], ...rows]);
}
