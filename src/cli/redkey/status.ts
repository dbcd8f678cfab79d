/** `keelson redkey status`. */

import type { ClusterChoice } from "../../kube/config/locate.ts";
import type { StatusSummary } from "../../modules/redkey/commands.ts";
import { reportStatus } from "../../modules/redkey/commands.ts";
import { connected } from "../common/connected.ts";
import type { Format } from "../common/print.ts";
import { printData, printTable, printText } from "../common/print.ts";

interface Flags extends ClusterChoice {
  readonly namespace?: string;
  readonly output?: Format;
  readonly watch?: boolean;
}

export function status(name: string, flags: Flags): Promise<void> {
  return connected(flags, (client, namespace) =>
    reportStatus(client, { namespace, name }, flags.watch === true, (summary) => {
      if (flags.output !== undefined) printData(summary?.status ?? {}, flags.output);
      else if (summary !== undefined) printSummary(`${namespace}/${name}`, summary, flags);
      else printText(`Redkey ${namespace}/${name} has no status; is Keelson running with the redkey module?`);
    }),
  );
}

function printSummary(key: string, { status, rows, slotMap, problems }: StatusSummary, { watch }: Flags): void {
  const {
    phase,
    status: operation,
    substatus,
    slotsMoved = 0,
    slotsToMove,
    lastLoss,
    restore,
    lastBackup,
    tls,
  } = status;
  const activity = [operation !== phase && operation, substatus?.status].filter(Boolean).join(", ");
  printText(`Redkey ${key}: ${phase}${activity && ` (${activity})`}`);
  if (rows.length > 0) printTable([["SHARD", "PRIMARY", "IP", "SLOTS", "REPLICAS"], ...rows]);
  if (slotMap !== undefined) printText(`Slots: ${slotMap}`);
  if (slotsToMove && phase !== "Ready") printText(`Moved: ${slotsMoved} of ${slotsToMove} slots`);
  if (restore && restore.phase !== "Complete")
    printText(`Restoring ${restore.from}: ${restore.phase}, ${restore.keys ?? 0} of ${restore.totalKeys ?? "?"} keys`);
  const addresses = Object.values(status.nodes).flatMap(({ address }) => address ?? []);
  if (addresses.length > 0) printText(`From outside: ${addresses.join(", ")}`);
  if (tls)
    printText(
      `Certificate: valid until ${tls.notAfter}${tls.clientSecret ? `; clients use Secret ${tls.clientSecret}` : ""}`,
    );
  if (lastBackup) printText(`Last backup: ${lastBackup.name}, at ${lastBackup.time}`);
  for (const { type, reason, message } of problems) printText(`${type}: ${message || reason}`);
  if (lastLoss) printText(`Keys lost at ${lastLoss.time}: ${lastLoss.message}`);
  if (watch) process.stdout.write("\n");
}
