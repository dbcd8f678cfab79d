import { randomBytes } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { stringifyJson } from "../../../formats/json.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import { type Backup, savedObjectsOf, writeIndex, writePrivately } from "./format.ts";

/**
 * Replaces or adds objects, by namespace and name, in one saved version. They go to a new file and the index then
 * switches to it, so the folder is a whole backup at every instant. Go on with the result: `backup` is out of date.
 */
export async function amendBackup(
  backup: Backup,
  crdName: string,
  version: string,
  objects: readonly KubeObject[],
): Promise<Backup> {
  const { folder, index } = backup;
  const entry = index.crds.find(({ name }) => name === crdName);
  const old = entry?.objects.find((part) => part.version === version);
  if (entry === undefined || old === undefined) throw new Error(`${folder} holds no version ${version} of ${crdName}`);
  if (objects.length === 0) return backup;

  const latest = new Map(objects.map((object) => [keyOf(object.metadata), object]));
  let count = latest.size;
  const lines = async function* (): AsyncGenerator<string> {
    for await (const object of savedObjectsOf(backup, old)) {
      if (latest.has(keyOf(object.metadata))) continue;
      count += 1;
      yield `${stringifyJson(object)}\n`;
    }
    for (const object of latest.values()) yield `${stringifyJson(object)}\n`;
  };
  const file = entry.definition.file.replace(/crd\.json$/, `${randomBytes(4).toString("hex")}.${version}.jsonl`);
  const sha256 = await writePrivately(join(folder, file), lines());
  const parts = entry.objects.map((part) => (part === old ? { file, version, sha256, count } : part));
  const crds = index.crds.map((one) => (one === entry ? { ...entry, objects: parts } : one));
  const amended = { folder, index: { ...index, crds } };
  await writeIndex(amended);
  await rm(join(folder, old.file));
  return amended;
}
