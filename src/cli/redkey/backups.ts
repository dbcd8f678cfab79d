/** `keelson redkey backup` and `keelson redkey backups`. */

import type { ClusterChoice } from "../../kube/config/locate.ts";
import { type BackupSummary, backUp, listBackups } from "../../modules/redkey/commands.ts";
import { connected } from "../common/connected.ts";
import { type Format, printData, printProgress, printTable, printText } from "../common/print.ts";

interface Flags extends ClusterChoice {
  readonly namespace?: string;
  readonly output?: Format;
}

export async function backup(name: string, flags: Flags & { readonly timeout?: number }): Promise<void> {
  let shown = "";
  const report = (summary: BackupSummary): void => {
    const line = `${summary.name}: ${[summary.phase, keysOf(summary, " keys"), summary.message].filter(Boolean).join(", ")}`;
    if (line !== shown && summary.phase !== "Complete" && summary.phase !== "Failed") printProgress(line);
    shown = line;
  };
  const signal = flags.timeout === undefined ? undefined : AbortSignal.timeout(flags.timeout);
  const summary = await connected(flags, (client, namespace) => backUp(client, { namespace, name }, report, signal));
  if (summary.phase === "Failed") throw new Error(`backup ${summary.name} failed: ${summary.message}`);
  if (summary.phase !== "Complete") process.exitCode = 3;
  if (flags.output) printData(summary, flags.output);
  else if (summary.phase !== "Complete")
    printText(`Backup ${summary.name} is not complete yet; see keelson redkey backups`);
  else
    printText(
      `Backup ${summary.name} is complete: ${summary.keys} keys, ${sizeOf(summary)}, in ${locationOf(summary)}`,
    );
}

export async function backups(
  name: string | undefined,
  flags: Flags & { readonly allNamespaces?: boolean },
): Promise<void> {
  const { allNamespaces, output } = flags;
  const all = await connected(flags, (client, namespace) =>
    listBackups(client, allNamespaces ? undefined : namespace, name),
  );
  if (output) return printData(all, output);
  if (all.length === 0) return printProgress("There are no backups.");
  const headings = ["NAMESPACE", "NAME", "REDKEY", "PHASE", "STARTED", "KEYS", "SIZE", "LOCATION", "MESSAGE"];
  const rows = all.map((one) => [
    ...[one.namespace ?? "", one.name, one.redkey, one.phase, one.startedAt ?? "-"],
    ...[keysOf(one) || "-", sizeOf(one), locationOf(one), one.message],
  ]);
  printTable([headings, ...rows].map((row) => row.slice(allNamespaces ? 0 : 1)));
}

function keysOf({ keys, totalKeys }: BackupSummary, unit = ""): string {
  return keys === undefined ? "" : `${keys}${totalKeys ? ` of ${totalKeys}` : ""}${unit}`;
}

function sizeOf({ bytes }: BackupSummary): string {
  return bytes === undefined ? "-" : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

function locationOf({ s3, path }: BackupSummary): string {
  return s3 && path ? `s3://${s3.bucket}/${path}` : "-";
}
