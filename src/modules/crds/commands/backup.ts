/** `keelson crd backup`. */

import type { Client } from "../../../kube/client/client.ts";
import { backUp } from "../act/backup/save.ts";
import type { LiveCrd } from "../api/crd.ts";
import { crdNamesIn, requireCrd } from "../observe/crds.ts";

export type CrdSelection = { readonly names: readonly string[] } | { readonly group: string };

export async function selectCrds(client: Client, selection: CrdSelection): Promise<LiveCrd[]> {
  const names = "names" in selection ? selection.names : await crdNamesIn(client, [selection.group]);
  if ("group" in selection && names.length === 0) throw new Error(`there is no CRD in group ${selection.group}`);
  return Promise.all([...new Set(names)].map((name) => requireCrd(client, name)));
}

export interface BackupCommandOptions {
  readonly parentFolder: string;
  /** Also saves the Secrets, ConfigMaps and PVCs that the objects own. Otherwise they are only counted. */
  readonly savesOwned: boolean;
  readonly progress: (text: string) => void;
}

/** The exit code is 2 if the backup lacks a part of what was asked for. */
export async function saveBackup(
  client: Client,
  crds: readonly LiveCrd[],
  { parentFolder, savesOwned, progress }: BackupCommandOptions,
): Promise<{ folder: string; exitCode: 0 | 2 }> {
  const owned = { action: savesOwned ? "save" : "count" } as const;
  const { folder, index } = await backUp(client, crds, parentFolder, progress, { owned });
  const isIncomplete = index.crds.some(({ missing }) => missing) || (savesOwned && index.unread);
  return { folder, exitCode: isIncomplete ? 2 : 0 };
}
