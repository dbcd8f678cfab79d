/** CRD backups between the previous release and this one. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { Secret } from "../../../src/kube/objects/kinds.ts";
import { attempt } from "../../../tools/common/shell.ts";
import { previousRelease } from "../../../tools/release/previous.ts";
import { admin, cluster } from "../../support/cluster/cluster.ts";
import { succeeds } from "../../support/crds/crds.ts";
import { backUpIn, createFamily, deleteCrds, ownedBy, restoreFrom, withOwned } from "../../support/crds/restores.ts";

test("a backup of the previous release restores, and that release restores a new one whole or not at all", async (t) => {
  const main = join(await previousRelease(), "dist/main.js");
  const previous = (...args) => attempt(process.execPath, [main, "crd", ...args, "--kubeconfig", cluster.kubeconfig]);
  const { widgets, parts, partsName, ref } = await createFamily(t, "widget-operator");
  const { stdout } = await succeeds(previous("backup", "--group", widgets.group, "--backup-dir", widgets.folder));
  await deleteCrds(partsName, widgets.name);
  await succeeds(restoreFrom(stdout.trim()));
  const widget = await widgets.get("w");
  expect(widget).toMatchObject({ spec: { a: "x" }, status: { id: "original" } });
  expect(await admin.get(parts, ref)).toMatchObject({ spec: { a: "tuned" }, metadata: ownedBy(widget) });

  await admin.create(Secret, { metadata: { ...ref, ...ownedBy(widget) } });
  await succeeds(previous("restore", await backUpIn(widgets, [widgets.name])));
  expect(await previous("restore", await backUpIn(widgets, [widgets.name], withOwned))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is in format 2"),
  });
});
