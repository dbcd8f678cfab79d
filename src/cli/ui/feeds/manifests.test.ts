import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openManifests } from "./manifests.ts";

test("without manifests there is no plan, and a base alone is a mistake", async () => {
  expect(await openManifests({})).toBeUndefined();
  await expect(openManifests({ base: ["old"] })).rejects.toThrow("give the manifests with -f or -k");
});

test("each plan is of the files as they are now, so an edit that breaks one is an error", async () => {
  const folder = await mkdtemp(join(tmpdir(), "keelson-test-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  const save = (name) =>
    writeFile(join(folder, "a.yaml"), `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`);
  await save("first");
  const manifests = await openManifests({ filename: [folder] });
  await save("second");
  expect((await manifests.read()).manifests).toMatchObject([{ object: { metadata: { name: "second" } } }]);
  await save("a/b");
  await expect(manifests.read()).rejects.toThrow("needs a metadata.name");
});
