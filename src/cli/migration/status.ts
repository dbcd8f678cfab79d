import { durationText } from "../../formats/time.ts";
import { getStatus, listStatuses, refText, type WorkloadRef } from "../../modules/migrations/commands.ts";
import { connected } from "../common/connected.ts";
import { printData, printProgress, printTable, printText } from "../common/print.ts";
import type { Flags } from "./flags.ts";

interface StatusFlags extends Flags {
  readonly allNamespaces?: boolean;
}

export async function status(workload: WorkloadRef | undefined, flags: StatusFlags): Promise<void> {
  if (workload === undefined) return list(flags);
  if (flags.allNamespaces) throw new Error("-A lists workloads; to see one, give its namespace with -n");
  await connected(flags, async (client, namespace) => {
    const { status: found, readFailureLog } = await getStatus(client, { ...workload, namespace });
    if (flags.output) return printData(found, flags.output);
    printTable([
      ["Workload:", `${found.kind} ${found.namespace}/${found.name}`],
      ["Phase:", `${found.phase} (${found.reason})`],
      ...(found.runningSeconds === undefined ? [] : [["Running for:", durationText(found.runningSeconds)]]),
      ["Wants:", found.version ?? "unknown"],
      ["Migrated:", found.migrated ? `${found.migrated.version} at ${found.migrated.at}` : "never"],
      ...(found.clearedRevisions ? [["Cleared:", found.clearedRevisions.join(", ") || "no revision"]] : []),
      ...(found.unheld ? [["Pods:", `not held: ${found.unheld}`]] : []),
      ...found.advice.map((advice) => ["Advice:", advice]),
    ]);
    printText(`\n${found.message}`);
    for (const text of [await readFailureLog(), found.fix]) if (text) printText(`\n${text}`);
  });
}

async function list(flags: StatusFlags): Promise<void> {
  const all = await connected(flags, (client, namespace) =>
    listStatuses(client, flags.allNamespaces ? undefined : namespace),
  );
  if (flags.output) return printData(all, flags.output);
  if (all.length === 0) return printProgress("No workload has opted in to migrations.");
  const rows = all.map((one) => [
    one.namespace ?? "",
    refText(one),
    one.phase,
    one.reason,
    one.version ?? "-",
    one.migrated?.version ?? "-",
  ]);
  printTable(
    [["NAMESPACE", "WORKLOAD", "PHASE", "REASON", "WANTS", "MIGRATED"], ...rows].map((row) =>
      row.slice(flags.allNamespaces ? 0 : 1),
    ),
  );
}
