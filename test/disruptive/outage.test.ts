import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ConfigMap, Secret } from "../../src/kube/objects/kinds.ts";
import { defineController } from "../../src/runtime/controller/controller.ts";
import { until } from "../../tools/common/wait.ts";
import { admin, cluster, grant, kind, newNamespace } from "../support/cluster/cluster.ts";
import {
  follow,
  newInformers,
  newProxy,
  newWidgetKind,
  putConfigMap,
  reportReady,
  runModule,
} from "../support/runtime/runtime.ts";

test("after the API server restarts, one watch per informer returns, with back-off, and nothing is replayed", async (t) => {
  const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
  await putConfigMap(namespace, "unchanged");
  const informers = newInformers(t, proxy.access);
  const followed = [
    await follow(informers, { ...ConfigMap, namespace }),
    await follow(informers, { ...Secret, namespace }),
  ];
  const operator = await runModule(t, namespace, () => ({}));
  const openWatches = () => proxy.watches().filter(({ open, status }) => open && status === 200);
  await until("both watches", () => openWatches().length === 2 && followed[0].informer.store.size === 2);
  for (const { changes } of followed) changes.length = 0;
  const before = proxy.seen.length;

  // It is restarted so soon that one kill may go unnoticed, so it is kept down until both informers have failed.
  const killed = new Set();
  await until(
    "the outage",
    async () => {
      const pid = Number(await readFile(join(cluster.folder, "kube-apiserver.pid"), "utf8"));
      if (pid > 0 && !killed.has(pid)) process.kill(pid, "SIGKILL");
      killed.add(pid);
      return followed.every(({ informer }) => informer.problem);
    },
    { everyMs: 20 },
  );
  expect((await fetch(`http://127.0.0.1:${operator.port("health-probe")}/healthz`)).status).toBe(200);
  await until("the API server", () => putConfigMap(namespace, "after"));
  await until("a Secret", () => admin.apply(Secret, { metadata: { namespace, name: "after" } }));
  await until("both changes", () => followed.every(({ changes }) => changes.length > 0) && openWatches().length === 2);

  expect(followed.map(({ changes }) => changes)).toEqual([["added after"], ["added after"]]);
  // Without back-off, an outage of some seconds would bring thousands.
  expect(proxy.seen.length - before).toBeLessThan(80);
});

test("with an aggregated API down and one kind forbidden, everything else reconciles", async (t) => {
  const [namespace, { Widget, install }] = [await newNamespace(t), newWidgetKind()];
  await install();
  const APIService = kind("apiregistration.k8s.io/v1", "APIService");
  const metadata = { name: "v1.down.keelson.dev" };
  const spec = {
    group: "down.keelson.dev",
    version: "v1",
    groupPriorityMinimum: 1,
    versionPriority: 1,
    service: { namespace, name: "absent" },
    insecureSkipTLSVerify: true,
  };
  await admin.create(APIService, { metadata, spec });
  t.onTestFinished(() => admin.delete(APIService, metadata));
  await until(
    "the API to be down",
    async () => (await admin.get(APIService, metadata)).status.conditions?.[0].reason === "ServiceNotFound",
  );
  await grant(namespace, "reader", [{ group: "", resource: "configmaps", verbs: ["list", "watch"] }]);
  const as = `system:serviceaccount:${namespace}:reader`;
  const reconcile = async (widget, context) =>
    (await context.watch({ ...widget.spec, namespace, as })) && reportReady(widget, context, "Read");
  await runModule(t, namespace, () => ({
    controllers: [defineController({ name: "sample", for: Widget, ownsStatus: true, reconcile })],
  }));

  const wanted = { a: ["down.keelson.dev/v1", "Thing"], b: ["v1", "Secret"], c: ["v1", "ConfigMap"] };
  for (const [name, [apiVersion, kind]] of Object.entries(wanted))
    await admin.create(Widget, { metadata: { namespace, name }, spec: { apiVersion, kind } });

  const reasons = async () =>
    (await admin.list(Widget, { namespace })).map(({ status }) => status?.conditions[0].reason);
  await expect.poll(reasons, { timeout: 60_000 }).toEqual(["ApiUnavailable", "Forbidden", "Read"]);
});
