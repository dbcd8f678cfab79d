import { expect, test } from "vitest";
import { crdOf } from "../../../src/kube/objects/custom-kind-crd.ts";
import { CustomResourceDefinition, Job, Pod } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, kubectl, newNamespace } from "../../support/cluster/cluster.ts";
import { backupController, backupKind } from "../../support/docs/backup-controller.ts";
import { codeBlocksIn, readPage } from "../../support/docs/pages.ts";
import { runModule } from "../../support/runtime/runtime.ts";

test("the page shows the controller that is compiled and run here", async () => {
  const source = await readPage("test/support/docs/backup-controller.ts");
  const shown = codeBlocksIn(await readPage("docs/architecture.md")).filter(({ info }) => info === "ts");

  expect(shown.map(({ text }) => text)).toEqual([source.slice(source.indexOf("// api"))]);
});

test("the example's Backup gets one Job, and is ready once that has succeeded", async (t) => {
  const ref = { namespace: await newNamespace(t), name: "orders" };
  await admin.apply(CustomResourceDefinition, crdOf(backupKind));
  await kubectl(["wait", "--for=condition=Established", "crd/backups.example.com"]);
  await runModule(t, ref.namespace, () => ({ controllers: [backupController] }));
  const hasReason = (reason) =>
    until(`the Backup to be ${reason}`, async () =>
      (await admin.get(backupKind.resource, ref)).status?.conditions.find((one) => one.reason === reason),
    );

  await admin.create(backupKind.resource, { metadata: ref, spec: { image: "localhost/backup:1" } });
  expect(await hasReason("Running")).toMatchObject({ type: "Ready", status: "False" });
  expect(await admin.list(Job, { namespace: ref.namespace })).toHaveLength(1);

  const pod = await until("the Job's pod", async () => (await admin.list(Pod, { namespace: ref.namespace }))[0]);
  await admin.patch(Pod, pod.metadata, "merge", { status: { phase: "Succeeded" } }, { subresource: "status" });
  expect(await hasReason("Done")).toMatchObject({ status: "True" });
});
