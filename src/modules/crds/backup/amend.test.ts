import { cp, mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { amendBackup } from "./amend.ts";
import { openBackup, savedObjectsOf } from "./format.ts";

const name = "relics.format-one.test.keelson.dev";

async function copied(t) {
  const folder = await mkdtemp(join(tmpdir(), "keelson-amend-"));
  t.onTestFinished(() => rm(folder, { recursive: true }));
  await cp("test/cases/backup-format-1", folder, { recursive: true });
  return openBackup(folder);
}

async function objectsAt(folder) {
  const backup = await openBackup(folder);
  const objects = [];
  for await (const object of savedObjectsOf(backup, backup.index.crds[0].objects[0])) objects.push(object);
  return objects;
}

test("replaces and adds objects by namespace and name, and leaves no stale file", async (t) => {
  const backup = await copied(t);
  const [first] = await objectsAt(backup.folder);
  const namesake = { ...first, metadata: { ...first.metadata, namespace: "other" } };
  const added = await amendBackup(backup, name, "v1", [namesake]);
  expect(await objectsAt(backup.folder)).toEqual([first, namesake]);
  const changed = { ...first, spec: { id: 2 } };
  await amendBackup(added, name, "v1", [first, changed]);
  expect(await objectsAt(backup.folder)).toEqual([namesake, changed]);
  expect(await readdir(backup.folder)).toHaveLength(3);
});

test("a write that fails half way leaves the backup as it was", async (t) => {
  const backup = await copied(t);
  const before = await objectsAt(backup.folder);
  const unwritable = {
    metadata: { name: "x" },
    toJSON() {
      throw new Error("disk full");
    },
  };
  await expect(amendBackup(backup, name, "v1", [unwritable])).rejects.toThrow("disk full");
  expect(await objectsAt(backup.folder)).toEqual(before);
});
