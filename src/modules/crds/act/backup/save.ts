/** Writes a backup of CRDs and their objects. */
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { stringifyJson } from "../../../../formats/json.ts";
import { messageOf } from "../../../../formats/text.ts";
import { timestamp } from "../../../../formats/time.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { hasCode } from "../../../../kube/errors.ts";
import { hasWebhook, type LiveCrd, resourceOf, servedVersionsOf } from "../../api/crd.ts";
import { describeRequestError, isRequestError } from "../../api/errors.ts";
import { stagingRecordOf, unstaged } from "../../api/staging.ts";
import {
  type Backup,
  type IndexEntry,
  missingVersionsIn,
  ownedGapsIn,
  writeIndex,
  writePrivately,
} from "../../backup/format.ts";
import { listProgress } from "../../observe/objects.ts";
import { withChildren, withOwned } from "./owned.ts";

class ListRestarted extends Error {}

export interface BackupOptions {
  /**
   * What to do about the Secrets, ConfigMaps and PersistentVolumeClaims that objects own. By default, nothing.
   * With either action, the custom objects that they own and the backup lacks are counted.
   */
  readonly owned?: {
    readonly action: "count" | "save";
    /** Names of CRDs, if not all are meant. */
    readonly of?: readonly string[];
  };
}

/** Writes a backup to a new folder under `parent`, which only its owner can read. */
export async function backUp(
  client: Client,
  crds: readonly LiveCrd[],
  parent: string,
  progress: (text: string) => void,
  { owned }: BackupOptions = {},
): Promise<Backup> {
  const created = timestamp(Date.now());
  await mkdir(parent, { recursive: true, mode: 0o700 });
  const folder = await mkdtemp(join(parent, `${created.replace(/[-:]/g, "")}-`));
  try {
    const entries: IndexEntry[] = [];
    for (const [position, crd] of crds.entries())
      entries.push(await saveCrd(client, unstaged(crd), folder, position, progress));
    const plain: Backup = { folder, index: { version: 1, created, crds: entries } };
    const owners = entries.filter(({ name }) => owned?.of?.includes(name) ?? true);
    const backup = owned
      ? await withOwned(client, await withChildren(client, plain, owners), owners, owned.action)
      : plain;
    if (backup.index.owned)
      progress(`Owned Secrets, ConfigMaps and PersistentVolumeClaims: saved ${backup.index.owned.count}`);
    await writeIndex(backup);
    for (const text of [...missingVersionsIn(backup), ...ownedGapsIn(backup)]) progress(text);
    for (const { metadata } of crds.filter(stagingRecordOf))
      progress(
        `${metadata.name}: has an unfinished restore, so it was saved with its own definition and the objects that are back so far; run that restore again`,
      );
    return backup;
  } catch (cause) {
    await rm(folder, { recursive: true, force: true });
    throw new Error(`the backup failed: ${messageOf(cause)}`, { cause });
  }
}

/** Saves every served version, as each may show fields of its own. One that cannot be listed is noted as missing. */
async function saveCrd(
  client: Client,
  crd: LiveCrd,
  folder: string,
  position: number,
  progress: (text: string) => void,
): Promise<IndexEntry> {
  const { name } = crd.metadata;
  // A name can be longer than a file's may be.
  const stem = `${position + 1}-${name.slice(0, 150)}`;
  const file = `${stem}.crd.json`;
  const definition = { file, sha256: await writePrivately(join(folder, file), [`${stringifyJson(crd)}\n`]) };
  const objects: IndexEntry["objects"] = [];
  const missing: NonNullable<IndexEntry["missing"]> = [];
  for (const { name: version } of servedVersionsOf(crd)) {
    const part = `${stem}.${version}.jsonl`;
    try {
      objects.push({ file: part, version, ...(await saveObjects(client, crd, version, join(folder, part), progress)) });
    } catch (error) {
      if (!isRequestError(error)) throw error;
      await rm(join(folder, part), { force: true });
      const hint = hasWebhook(crd) && !hasCode(error, 401, 403) ? "; check its conversion webhook" : "";
      missing.push({ version, reason: `it cannot be listed: ${describeRequestError(error)}${hint}` });
    }
  }
  if (objects[0] === undefined)
    throw new Error(`no version of ${name} can be saved, as ${missing[0]?.reason ?? "none is served"}`);
  progress(`${name}: saved ${objects[0].count} objects`);
  return { name, definition, objects, missing: missing.length > 0 ? missing : undefined };
}

async function saveObjects(
  client: Client,
  crd: LiveCrd,
  version: string,
  path: string,
  progress: (text: string) => void,
): Promise<{ sha256: string; count: number }> {
  const pages = client.pages(resourceOf(crd, version));
  let page = await pages.next();
  for (;;) {
    let count = 0;
    const lines = async function* (): AsyncGenerator<string> {
      while (!page.done) {
        yield page.value.items.map((object) => `${stringifyJson(object)}\n`).join("");
        count += page.value.items.length;
        listProgress(crd, progress)(version, count);
        page = await pages.next();
        if (page.value?.first) throw new ListRestarted();
      }
    };
    try {
      return { sha256: await writePrivately(path, lines()), count };
    } catch (error) {
      if (!(error instanceof ListRestarted)) throw error;
    }
  }
}
