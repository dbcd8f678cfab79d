import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { stringifyJson } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import { timestamp } from "../../../formats/time.ts";
import type { Client } from "../../../kube/client.ts";
import { counting } from "../check/objects.ts";
import { hasWebhook, type LiveCrd, resourceOf, servedOf, storedOf } from "../crd.ts";
import { type Backup, type Entry, formatVersion, indexName, writePrivately } from "./format.ts";

class Restarted extends Error {}

/** Into a new folder under `parent`, which only its owner can read. */
export async function backUp(
  client: Client,
  crds: readonly LiveCrd[],
  parent: string,
  progress: (text: string) => void,
): Promise<Backup> {
  const created = timestamp(Date.now());
  await mkdir(parent, { recursive: true, mode: 0o700 });
  const folder = await mkdtemp(join(parent, `${created.replace(/[-:]/g, "")}-`));
  try {
    const entries: Entry[] = [];
    for (const [place, crd] of crds.entries()) {
      const { name } = crd.metadata;
      // A name can be longer than a file's may be.
      const stem = `${place + 1}-${name.slice(0, 150)}`;
      const file = `${stem}.crd.json`;
      const definition = { file, sha256: await writePrivately(join(folder, file), [`${stringifyJson(crd)}\n`]) };
      const objects: Entry["objects"] = [];
      for (const version of versionsToSave(crd)) {
        const part = `${stem}.${version}.jsonl`;
        objects.push({
          file: part,
          version,
          ...(await saveObjects(client, crd, version, join(folder, part), progress)),
        });
      }
      entries.push({ name, definition, objects });
      progress(`${name}: saved ${objects[0]?.count} objects`);
    }
    const index = { version: formatVersion, created, crds: entries } as const;
    const draft = join(folder, `${indexName}.part`);
    await writePrivately(draft, [`${JSON.stringify(index, null, 2)}\n`]);
    await rename(draft, join(folder, indexName));
    return { folder, index };
  } catch (cause) {
    await rm(folder, { recursive: true, force: true });
    throw new Error(`the backup failed: ${messageOf(cause)}`, { cause });
  }
}

/** With no webhook, an object that is stored in an earlier version may have fields that only that version shows. */
function versionsToSave(crd: LiveCrd): string[] {
  const [first, ...others] = servedOf(crd).map(({ name }) => name);
  if (first === undefined) throw new Error(`${crd.metadata.name} serves no version, so its objects cannot be read`);
  return [first, ...(hasWebhook(crd) ? [] : others.filter((name) => storedOf(crd).includes(name)))];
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
        counting(crd, progress)?.(version, count);
        page = await pages.next();
        if (page.value?.first) throw new Restarted();
      }
    };
    try {
      return { sha256: await writePrivately(path, lines()), count };
    } catch (error) {
      if (!(error instanceof Restarted)) throw error;
    }
  }
}
