import { describe, expect, test } from "vitest";
import { ConfigMap, Secret } from "../../../src/kube/objects/kinds.ts";
import { controlledBy } from "../../../src/kube/objects/object.ts";
import { defineController } from "../../../src/runtime/controller/controller.ts";
import { done } from "../../../src/runtime/queue/result.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, eventsOf, newNamespace } from "../../support/cluster/cluster.ts";
import { stamp, startThirdParty } from "../../support/cluster/mutating-webhook.ts";
import { newWidgetKind, reportReady, runModule } from "../../support/runtime/runtime.ts";

const { Widget, install } = newWidgetKind();
await install();

/** One Widget, under a controller and a third party's webhook. */
async function setUp(t, controller, mutations = []) {
  const namespace = await newNamespace(t);
  const party = await startThirdParty(t, namespace, mutations, ["widgets", "widgets/status", "secrets"]);
  const controllers = [defineController({ name: "sample", for: Widget, ownsStatus: true, ...controller })];
  const { log } = await runModule(t, namespace, () => ({ controllers }));
  const ref = { namespace, name: "a" };
  await admin.create(Widget, { metadata: ref, spec: { n: 0 } });
  const says = (reason) =>
    until(`the Widget to say ${reason}`, async () =>
      (await admin.get(Widget, ref)).status?.conditions?.find((one) => one.reason === reason),
    );
  const event = (reason) => until(`an Event ${reason}`, async () => (await eventsOf(namespace, "a", reason))[0]);
  return { ref, party, log, says, event };
}

const childOf = (widget) => ({
  metadata: { namespace: widget.metadata.namespace, name: "child", ownerReferences: [controlledBy(widget)] },
  data: { n: String(widget.spec.n) },
});

describe.concurrent("writes that never come to rest", () => {
  test("a loop under a webhook's stamp backs off, names the stamp, lets an edit by and ends with its cause", async (t) => {
    const reconcile = async (widget, context) => {
      await context.client.apply(ConfigMap, childOf(widget));
      return reportReady(widget, context, "Applied");
    };
    const { ref, party, log, says, event } = await setUp(t, { owns: [ConfigMap], reconcile }, [stamp]);

    expect((await event("WriteLoop")).message).toMatch(/ConfigMap .*\/child .*audit\.example\.com\/write/);
    await until("a longer hold", () => log.some(({ holdMs }) => holdMs === 2000));
    expect(party.writes.filter((write) => write.endsWith("/child")).length).toBeLessThan(20);

    party.mutations = [];
    await admin.patch(Widget, ref, "merge", { spec: { n: 1 } });
    await until("the edit", async () => (await admin.get(ConfigMap, { ...ref, name: "child" })).data.n === "1");
    await says("Applied");
    await event("WritesResumed");
  });

  test("a controller that counts in its own status backs off", async (t) => {
    const reconcile = async ({ metadata, status }, { client }) => {
      const patch = { status: { count: (status?.count ?? 0) + 1 } };
      await client.patch(Widget, metadata, "merge", patch, { subresource: "status" });
      return done(60_000);
    };
    const { event } = await setUp(t, { ownsStatus: false, reconcile });

    expect((await event("WriteLoop")).message).toContain("with a new status each time");
  });

  test("a write that the cache never shows backs off", async (t) => {
    const children = { ...ConfigMap, labelSelector: { matchLabels: { ours: "yes" } } };
    const reconcile = async (widget, { cache, client }) => {
      if (cache.list(children).length > 0) return done();
      await client.apply(ConfigMap, childOf(widget));
      return done(0);
    };
    const { event } = await setUp(t, { owns: [children], reconcile });

    expect((await event("WriteLoop")).type).toBe("Warning");
  });

  test("long work and a burst of edits are never held", async (t) => {
    const reconcile = async (widget, context) => {
      const step = Math.min((widget.status?.step ?? 0) + 1, 110);
      const child = childOf(widget);
      await context.client.apply(ConfigMap, { ...child, data: { ...child.data, step: String(step) } });
      if (step < 110) return reportReady(widget, context, "Working", { fields: { step }, requeueAfterMs: 0 });
      return reportReady(widget, context, `At${widget.spec.n}`);
    };
    const { ref, log, says } = await setUp(t, { owns: [ConfigMap], reconcile });
    await says("At0");

    for (let n = 1; n <= 40; n += 1) await admin.patch(Widget, ref, "merge", { spec: { n } });

    await says("At40");
    expect(log.filter(({ level }) => level === "warn")).toEqual([]);
  });

  test("nothing is started while a webhook strips the finalizer", async (t) => {
    const strip = ({ metadata }) => (metadata.finalizers ? [{ op: "remove", path: "/metadata/finalizers" }] : []);
    const runs = [];
    const reconcile = async () => runs.push(1) && done();
    const finalizer = { name: "keelson.dev/sample", cleanup: async () => undefined };
    const { says } = await setUp(t, { finalizer, reconcile }, [strip, stamp]);

    expect((await says("ReconcileError")).message).toContain("removes keelson.dev/sample");
    expect(runs).toEqual([]);
  });

  test("a refused Secret is reported with who refused it, and none of its values", async (t) => {
    const refuse = ({ kind, data }) => {
      if (kind === "Secret") throw new Error(`${atob(data.password)} is weak`);
      return [];
    };
    const reconcile = async ({ metadata: { namespace } }, { client }) => {
      await client.create(Secret, { metadata: { namespace, name: "child" }, stringData: { password: "hunter2" } });
      return done();
    };
    const { log, says, event } = await setUp(t, { reconcile }, [refuse]);

    const told = [await says("ReconcileError"), await event("WriteRefused")];

    for (const { message } of told) expect(message).toContain('webhook "third-party.example.com" denied');
    expect(JSON.stringify([told, log])).not.toContain("hunter2");
  });
});
