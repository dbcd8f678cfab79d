import { expect, test } from "vitest";
import { text } from "../../src/modules/crds/crd.test-support.ts";
import { Crd } from "../../src/modules/crds/crd.ts";
import { until } from "../../tools/wait.ts";
import { admin, helm } from "../support/cluster.ts";
import { Widgets } from "../support/crds.ts";
import { installKeelson } from "../support/installed.ts";

test("the guard as two pods behind its Service, with its own certificate, denies a change that loses data", async (t) => {
  const widgets = await Widgets.create(t);
  await widgets.install(widgets.crd({ a: text }));
  await widgets.add("w", { a: "x" });
  await installKeelson(
    widgets.namespace,
    `migrations.enabled=false,replicaCount=2,crdGuard.enabled=true,crdGuard.failurePolicy=Fail,crdGuard.groups={${widgets.group}}`,
  );
  t.onTestFinished(async () => {
    await helm(["uninstall", "keelson", "-n", widgets.namespace]);
    await until("the guard to end", () => admin.delete(Crd, widgets));
  });

  await until("the guard", async () =>
    /would delete all/.test(await admin.delete(Crd, widgets, { dryRun: true }).then(String, String)),
  );
  await expect(widgets.install(widgets.crd({}))).rejects.toThrow("would erase spec.a");
  await widgets.install(widgets.crd({ a: text, b: text }));
});
