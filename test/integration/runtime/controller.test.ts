import { describe, expect, test } from "vitest";
import { ConfigMap, Job, Lease, Secret } from "../../../src/kube/objects/kinds.ts";
import { controlledBy } from "../../../src/kube/objects/object.ts";
import { defineController } from "../../../src/runtime/controller/controller.ts";
import { leaseName } from "../../../src/runtime/manager/leader-election.ts";
import { done } from "../../../src/runtime/queue/result.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, eventsOf, grant, newNamespace } from "../../support/cluster/cluster.ts";
import { laggingWatches } from "../../support/cluster/fault-proxy.ts";
import {
  metricValue,
  newProxy,
  newWidgetKind,
  putConfigMap,
  reportReady,
  runModule,
} from "../../support/runtime/runtime.ts";

const { Widget, install } = newWidgetKind();
await install();

const only = (controller) => () => ({ controllers: [defineController({ name: "sample", ...controller })] });
const putWidget = (namespace, name, spec = {}) => admin.apply(Widget, { metadata: { namespace, name }, spec });
const readyCondition = async (namespace, name) =>
  (await admin.get(Widget, { namespace, name }))?.status?.conditions?.find(({ type }) => type === "Ready");
const hasReason = (namespace, name, reason) =>
  until(`${name} to say ${reason}`, async () => {
    const condition = await readyCondition(namespace, name);
    return condition?.reason === reason && condition;
  });

describe.concurrent("controllers", () => {
  test("a change made while the link silently drops everything is reconciled within a minute", async (t) => {
    const [namespace, proxy, seen] = [await newNamespace(t), await newProxy(t), new Set()];
    await runModule(
      t,
      namespace,
      only({ for: ConfigMap, reconcile: async ({ metadata }) => seen.add(metadata.name) && done() }),
      { access: proxy.access },
    );
    await putConfigMap(namespace, "before");
    await until("the watch to work", () => seen.has("before"));

    proxy.silence();
    await putConfigMap(namespace, "meanwhile");

    expect(await until("the change", () => seen.has("meanwhile"), { timeoutMs: 60_000 })).toBe(true);
  });

  test("with 250 watches open, writes and Lease renewals complete", async (t) => {
    const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
    const reconcile = async (widget, context) => {
      await Promise.all(Array.from({ length: 250 }, (_, n) => context.watch({ ...Secret, namespace, name: `s${n}` })));
      return reportReady(widget, context, "Watching");
    };
    await runModule(t, namespace, only({ for: Widget, ownsStatus: true, reconcile }), {
      access: proxy.access,
      leaderElect: true,
    });
    await putWidget(namespace, "first");
    await until(
      "250 watches",
      () => proxy.watches("secrets").filter((one) => one.open && one.status === 200).length === 250,
    );
    const renewedAt = async () =>
      (await admin.get(Lease, { namespace, name: leaseName("test", [namespace]) })).spec.renewTime;
    const before = await renewedAt();

    await putWidget(namespace, "second");

    await hasReason(namespace, "second", "Watching");
    await until("a renewal", async () => (await renewedAt()) > before);
    expect(proxy.connections).toBe(4);
    for (const name of ["first", "second"]) await admin.delete(Widget, { namespace, name });
    await until("the watches to close", () => !proxy.watches("secrets").some(({ open }) => open));
  });

  test("a missing or forbidden kind is a condition on the object that wants it, until it is put right", async (t) => {
    const [namespace, late] = [await newNamespace(t), newWidgetKind()];
    const reconcile = async (widget, context) => {
      const found = (await context.watch({ ...widget.spec, namespace })).list();
      return reportReady(widget, context, "Read", { message: `${found.length} found` });
    };
    await runModule(t, namespace, only({ for: Widget, ownsStatus: true, reconcile }));

    await putWidget(namespace, "missing", { apiVersion: late.Widget.apiVersion, kind: "Widget" });
    await putWidget(namespace, "forbidden", {
      apiVersion: "v1",
      kind: "Secret",
      as: `system:serviceaccount:${namespace}:reader`,
    });
    await putWidget(namespace, "fine", { apiVersion: "v1", kind: "Secret" });
    await hasReason(namespace, "fine", "Read");
    await hasReason(namespace, "missing", "KindNotFound");
    expect(await hasReason(namespace, "forbidden", "Forbidden")).toMatchObject({
      status: "False",
      message: expect.stringContaining('resource "secrets"'),
    });

    await late.install();
    await grant(namespace, "reader", [{ group: "", resource: "secrets", verbs: ["list", "watch"] }]);
    await hasReason(namespace, "missing", "Read");
    await hasReason(namespace, "forbidden", "Read");
    await admin.create(Secret, { metadata: { namespace, name: "a" } });
    await until(
      "the change to arrive",
      async () => (await readyCondition(namespace, "forbidden")).message === "1 found",
    );
  });

  test("a module whose CRD is missing waits for it while the others run", async (t) => {
    const [namespace, late, seen] = [await newNamespace(t), newWidgetKind(), new Set()];
    const module = (name, kind) => ({
      name,
      rbacRules: [],
      setUp: only({ name, for: kind, reconcile: async () => seen.add(name) && done() }),
    });
    const { log } = await runModule(t, namespace, () => ({}), {
      modules: [module("waiting", late.Widget), module("working", ConfigMap)],
    });

    await until("the other module", () => seen.has("working"));
    expect(log).toContainEqual(expect.objectContaining({ level: "warn", reason: "KindNotFound", kind: "Widget" }));
    await late.install();
    await admin.create(late.Widget, { metadata: { namespace, name: "a" } });

    await until("the waiting module", () => seen.has("waiting"));
  });

  test("a thousand changes to a running key cause one more run", async (t) => {
    const [namespace, runs] = [await newNamespace(t), []];
    let [release, cached] = [undefined, undefined];
    const reconcile = async ({ metadata, data }, { cache }) => {
      if (metadata.name === "kube-root-ca.crt") return done();
      runs.push(`${metadata.name} ${data.n}`);
      cached = () => cache.get(ConfigMap, metadata).data.n;
      if (runs.length === 1) await new Promise((resolve) => (release = resolve));
      return done();
    };
    await runModule(t, namespace, only({ for: ConfigMap, concurrency: 1, reconcile }));
    await putConfigMap(namespace, "busy", { n: "0" });
    await until("the first run", () => release);

    for (let n = 1; n <= 1000; n += 1)
      await admin.patch(ConfigMap, { namespace, name: "busy" }, "merge", { data: { n: String(n) } });
    await until("the cache", () => cached() === "1000");
    release();
    await until("the second run", () => runs.length > 1);
    await putConfigMap(namespace, "marker", { n: "0" });

    await until("the marker", () => runs.includes("marker 0"));
    expect(runs).toEqual(["busy 0", "busy 1000", "marker 0"]);
  });

  test("a fresh edit overtakes 5,000 keys of the initial list", async (t) => {
    const [namespace, order] = [await newNamespace(t), []];
    for (let batch = 0; batch < 250; batch += 1) {
      await Promise.all(
        Array.from({ length: 20 }, (_, n) =>
          admin.create(Secret, { metadata: { namespace, name: `s${batch * 20 + n}` } }),
        ),
      );
    }
    const reconcile = async ({ metadata }, { cache }) => {
      if (order.push(metadata.name) > 1) return done();
      await admin.patch(Secret, { namespace, name: "s999" }, "merge", { stringData: { fresh: "yes" } });
      await until("the cache", () => cache.get(Secret, { namespace, name: "s999" }).data);
      return done();
    };
    await runModule(t, namespace, only({ for: Secret, concurrency: 1, reconcile }));

    await until("every key", () => order.length === 5000);
    expect(order.indexOf("s999")).toBe(1);
  });

  test("with watch events 5 s late, a Job is created once and the status never moves backwards", async (t) => {
    const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
    proxy.rule = laggingWatches(5000);
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "localhost/none:1" }] } };
    const reconcile = async (widget, context) => {
      const { cache, client } = context;
      const step = (widget.status?.step ?? 0) + 1;
      if (cache.get(Job, widget.metadata) === undefined) {
        await client.create(Job, {
          metadata: { namespace, name: "a", ownerReferences: [controlledBy(widget)] },
          spec: { suspend: true, template },
        });
      }
      return step < 3
        ? reportReady(widget, context, "Working", { fields: { step }, requeueAfterMs: 0 })
        : reportReady(widget, context, "Done", { fields: { step: 3 } });
    };
    await putWidget(namespace, "a");
    await runModule(t, namespace, only({ for: Widget, owns: [Job], ownsStatus: true, reconcile }), {
      access: proxy.access,
    });

    await hasReason(namespace, "a", "Done");

    const writes = proxy.seen.filter(({ isWrite }) => isWrite);
    expect(writes.map(({ method, body }) => JSON.parse(body)[1]?.value.step ?? method)).toEqual(["POST", 1, 2, 3]);
  });

  test("conditions follow the generation, keep their transition time and leave others' conditions alone", async (t) => {
    const namespace = await newNamespace(t);
    const reconcile = (widget, context) => reportReady(widget, context, widget.spec.reason);
    await runModule(t, namespace, only({ for: Widget, ownsStatus: true, reconcile }));
    await putWidget(namespace, "a", { reason: "First" });
    const first = await hasReason(namespace, "a", "First");
    await admin.apply(
      Widget,
      { metadata: { namespace, name: "a" }, status: { conditions: [{ type: "Theirs" }] } },
      { subresource: "status" },
    );
    await until("the clock to move on", () => Date.now() > Date.parse(first.lastTransitionTime) + 1000);

    await putWidget(namespace, "a", { reason: "Second" });

    expect(await hasReason(namespace, "a", "Second")).toMatchObject({
      observedGeneration: 2,
      lastTransitionTime: first.lastTransitionTime,
    });
    expect(
      (await admin.get(Widget, { namespace, name: "a" })).status.conditions.map(({ type }) => type).sort(),
    ).toEqual(["Ready", "Theirs"]);
  });

  test.for(["edited", "made again"])(
    "a failure is written to the status of its own object only, which is %s",
    async (how, t) => {
      const [namespace, runs] = [await newNamespace(t), []];
      const reconcile = () => new Promise((resolve, reject) => runs.push({ resolve, reject }));
      await runModule(t, namespace, only({ for: Widget, ownsStatus: true, reconcile }));
      await putWidget(namespace, "a");
      await until("the first run", () => runs.length === 1);

      if (how === "made again") await admin.delete(Widget, { namespace, name: "a" });
      await putWidget(namespace, "a", { size: 2 });
      runs[0].reject(new Error("first"));
      await until("the second run", () => runs.length === 2);
      const condition = await readyCondition(namespace, "a");
      runs[1].resolve(done());

      expect(condition?.message).toBe(how === "edited" ? "first" : undefined);
    },
  );

  test("a restart on a converged cluster writes nothing but the Lease and its Event", async (t) => {
    const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
    const finalizer = { name: "keelson.dev/sample", cleanup: async () => undefined };
    const setUp = only({
      for: Widget,
      ownsStatus: true,
      finalizer,
      reconcile: (widget, context) => reportReady(widget, context, "Fine", { fields: { size: 1 } }),
    });
    const first = await runModule(t, namespace, setUp, { leaderElect: true });
    await putWidget(namespace, "a");
    await hasReason(namespace, "a", "Fine");
    await first.stop();

    const second = await runModule(t, namespace, setUp, { leaderElect: true, access: proxy.access });
    await until(
      "a reconcile",
      async () => metricValue(await second.metrics(), "controller_runtime_reconcile_total") > 0,
    );
    await second.stop();

    const writes = proxy.seen.filter(({ isWrite, path }) => isWrite && !path.includes("/leases/"));
    expect(writes.map(({ body }) => JSON.parse(body).reason)).toEqual(["LeaderElection"]);
  });

  test("a key that always throws backs off, makes one counted Event and shows in the metrics", async (t) => {
    const [namespace, times] = [await newNamespace(t), []];
    const reconcile = async ({ metadata }) => {
      if (metadata.name !== "bad") return done();
      times.push(performance.now());
      throw new Error("always wrong");
    };
    const running = await runModule(t, namespace, only({ for: ConfigMap, reconcile }), { leaderElect: true });

    await putConfigMap(namespace, "bad");
    await until(
      "ten counted failures",
      async () => (await eventsOf(namespace, "bad", "ReconcileError"))[0]?.count >= 10,
    );

    expect(await eventsOf(namespace, "bad", "ReconcileError")).toMatchObject([
      { type: "Warning", message: "always wrong" },
    ]);
    expect(times[9] - times[8]).toBeGreaterThan(5 * 2 ** 8 - 5);
    expect(running.log).toContainEqual(
      expect.objectContaining({
        level: "error",
        controller: "sample",
        object: `${namespace}/bad`,
        reconcileID: expect.any(String),
      }),
    );
    const text = await running.metrics();
    expect(
      metricValue(text, "controller_runtime_reconcile_total", 'controller="sample",result="error"'),
    ).toBeGreaterThanOrEqual(10);
    expect(metricValue(text, "controller_runtime_reconcile_errors_total")).toBeGreaterThanOrEqual(10);
    expect(metricValue(text, "workqueue_retries_total", 'name="sample",controller="sample"')).toBeGreaterThanOrEqual(
      10,
    );
    expect(metricValue(text, "leader_election_master_status")).toBe(1);
    const names = [
      ...["reconcile_time_seconds_count", "active_workers", "max_concurrent_reconciles"].map(
        (name) => `controller_runtime_${name}`,
      ),
      ...[
        "depth",
        "adds_total",
        "queue_duration_seconds_count",
        "work_duration_seconds_count",
        "unfinished_work_seconds",
        "longest_running_processor_seconds",
      ].map((name) => `workqueue_${name}`),
      ...[
        "rest_client_requests_total",
        "keelson_informer_objects",
        "keelson_informer_last_contact_seconds",
        "keelson_informer_stale_seconds",
        "keelson_event_loop_lag_seconds",
      ],
    ];
    expect(names.filter((name) => !new RegExp(`^${name}[{ ]`, "m").test(text))).toEqual([]);
  });

  test("an object gets a burst of 25 Events, and one that is made only once still gets through", async (t) => {
    const namespace = await newNamespace(t);
    const reconcile = async (_, { recordEvent }) => {
      for (let n = 0; n < 40; n += 1) recordEvent({ type: "Normal", reason: "Chatter", message: `message ${n}` });
      recordEvent({ type: "Normal", reason: "Important", message: "said once", once: "a" });
      return done();
    };
    await putWidget(namespace, "a");
    const running = await runModule(t, namespace, only({ for: Widget, reconcile }));

    await until("the Event", async () => (await eventsOf(namespace, "a", "Important")).length);
    await running.stop();

    expect(await eventsOf(namespace, "a", "Chatter")).toHaveLength(25);
  });
});
