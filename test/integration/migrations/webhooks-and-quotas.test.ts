/** Migrations in a cluster that is full of other people's objects, webhooks and quotas. */

import { describe, expect, test } from "vitest";
import {
  ConfigMap,
  DaemonSet,
  Deployment,
  Job,
  MutatingWebhookConfiguration,
  Pod,
} from "../../../src/kube/objects/kinds.ts";
import { controlledBy } from "../../../src/kube/objects/object.ts";
import { placeholderSettings } from "../../../src/modules/migrations/api/settings.ts";
import { migrationGate, migrations } from "../../../src/modules/migrations/module.ts";
import { renderJob } from "../../../src/modules/migrations/preview/render.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, cli, kind, migration, newNamespace } from "../../support/cluster/cluster.ts";
import { endMigration, migrate, startMigration } from "../../support/cluster/fake-kubelet.ts";
import { relabel, stamp, startThirdParty } from "../../support/cluster/mutating-webhook.ts";
import { App, upstreamLabels, watchJobs } from "../../support/migrations/app.ts";
import { metricValue, runModule } from "../../support/runtime/runtime.ts";

const gated = { replicas: 1, pod: { schedulingGates: [{ name: "keelson.dev/migration" }] } };
const Quota = kind("v1", "ResourceQuota");

const settings = { ...placeholderSettings, ttlSecondsAfterFinished: 300, gate: "written" };

/** The migrations and their gate, in this process. The pass list goes into a configuration named after the namespace. */
async function setUp(t, appOptions = {}) {
  const namespace = await newNamespace(t);
  const start = async () =>
    runModule(t, namespace, undefined, { modules: [migrations(settings), await migrationGate(settings, namespace)] });
  /** Resolves once a later workload has been reported on. */
  const settled = async () => {
    const marker = new App(namespace, "marker", { annotations: { "container-name": "none" } });
    await marker.apply();
    await marker.reaches("MigrationInvalid");
  };
  const app = new App(namespace, "app", { profile: "generic", ...gated, ...appOptions });
  return { namespace, app, start, settled, operator: await start(), seen: await watchJobs(t, namespace) };
}

/** Resolves to a way to wait for an entry. The webhook has no rules, so it is never called. */
async function newPassList(t, namespace) {
  const metadata = { name: namespace };
  const webhook = {
    name: "strict.migration-gate.keelson.dev",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { service: { namespace, name: "none" } },
  };
  await admin.create(MutatingWebhookConfiguration, { metadata, webhooks: [webhook] });
  t.onTestFinished(() => admin.delete(MutatingWebhookConfiguration, metadata));
  return (entry) =>
    until(`${entry} in the pass list`, async () =>
      JSON.stringify((await admin.get(MutatingWebhookConfiguration, metadata)).webhooks).includes(entry),
    );
}

const migrated = async (app) => (await app.deployment()).status.conditions?.find(({ type }) => type === "Migrated");
const hasReason = (app, reason) =>
  until(`${app.name} to show ${reason}`, async () => {
    const condition = await migrated(app);
    return condition?.reason === reason && condition;
  });

const refuse = (matches) => (object) => {
  if (matches(object)) throw new Error("not on our watch");
  return [];
};

async function limitConfigMaps(namespace, count) {
  const metadata = { namespace, name: "few" };
  await admin.apply(Quota, { metadata, spec: { hard: { configmaps: `${count}` } } });
  await until("the quota", async () => (await admin.get(Quota, metadata)).status.hard?.configmaps === `${count}`);
}

async function expectStuck(app, cause) {
  const { namespace } = app;
  const message = expect.stringMatching(cause);
  expect(await app.event("MigrationWriteRefused")).toMatch(cause);
  const [wait, status] = await Promise.all([
    until("the report", async () => {
      const result = await migration(namespace, "wait", "deploy/app", "--timeout=1s");
      return result.code === 1 && result;
    }),
    hasReason(app, "MigrationWriteRefused").then(() => cli(["status", "-n", namespace])),
  ]);
  expect(await migrated(app)).toMatchObject({ status: "False", message });
  expect([wait.stdout, status.stdout]).toEqual([message, message]);
}

describe.concurrent("migrations among other people's objects", () => {
  test("what is not ours is neither cached nor reconciled, and can still be waited for", async (t) => {
    const { namespace, operator, settled } = await setUp(t);
    const database = new App(namespace, "db", { profile: "none", replicas: 1 });
    const unrelated = (changes) => ({ ...database.manifest(changes), metadata: { namespace, name: "db" } });
    await admin.apply(Deployment, unrelated({ replicas: 0 }));
    await admin.apply(kind("apps/v1", "StatefulSet"), unrelated({ kind: "StatefulSet", replicas: 0 }));
    const { selector, template } = unrelated().spec;
    await admin.create(DaemonSet, { metadata: { namespace, name: "db" }, spec: { selector, template } });
    await admin.create(Pod, { metadata: { namespace, name: "queued" }, spec: template.spec });
    await settled();

    const metrics = await operator.metrics();
    const cached = (name) => metricValue(metrics, "keelson_informer_objects", `kind="${name}"`);
    expect(["Deployment", "StatefulSet", "DaemonSet", "Pod"].map(cached)).toEqual([1, 0, 0, 0]);
    for (const name of ["migration-statefulset", "migration-daemonset", "migration-gate"])
      expect(metricValue(metrics, "controller_runtime_reconcile_total", `controller="${name}"`)).toBe(0);

    const extras = { "migration-wait-for": "deployment/db" };
    const waiter = new App(namespace, "waiter", { profile: "none", ...gated, extras, container: { image: "other:1" } });
    await waiter.apply();
    await hasReason(waiter, "AwaitingWorkload");
    await waiter.hasPods("1 held");
    await admin.apply(Deployment, unrelated());
    const { metadata } = await until("the database's pod", async () => (await database.pods())[0]);
    const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
    await admin.patch(Pod, metadata, "merge", { status }, { subresource: "status" });
    await waiter.hasPods("1 waiting");
    await hasReason(waiter, "Cleared");
    await (await newPassList(t, namespace))(`${namespace} deployment/db *`);

    await waiter.apply({ extras: {} });
    await until("the conditions to go", async () => (await migrated(waiter)) === undefined);
  });

  const stripLabels = ({ kind }) => (kind === "Pod" ? [] : [{ op: "add", path: "/metadata/labels", value: {} }]);
  const forceDeadline = ({ kind }) =>
    kind === "Job" ? [{ op: "add", path: "/spec/activeDeadlineSeconds", value: 3600 }] : [];

  test.for([
    ["rewrites managed-by", relabel],
    ["strips every label", stripLabels],
    ["gives every Job a deadline", forceDeadline],
  ])(
    "under a webhook that %s and stamps each write, the pods are released after a few writes",
    async ([, change], t) => {
      const { namespace, app, seen, settled } = await setUp(t);
      // A write carries the stamp of the last one that was stored, so those that lose to a conflict do not count.
      const stamps = { Job: new Set(), ConfigMap: new Set() };
      const count = ({ kind, metadata }) => {
        if (metadata.name?.startsWith("app-")) stamps[kind]?.add(metadata.annotations?.["audit.example.com/write"]);
        return [];
      };
      await startThirdParty(t, namespace, [count, change, stamp], ["jobs", "pods"]);

      await app.apply();
      await startMigration(app);
      await app.reaches("JobRunning");
      await endMigration(app);
      await app.hasPods("1 waiting");
      await until("the TTL", async () => (await app.job()).spec.ttlSecondsAfterFinished);
      await settled();

      expect(seen.jobs).toHaveLength(1);
      expect(stamps.ConfigMap.size).toBeLessThan(20);
      expect(stamps.Job.size).toBeLessThanOrEqual(3);
      await (await newPassList(t, namespace))((await app.pods())[0].metadata.ownerReferences[0].uid);
    },
  );

  test("a Job that a webhook strips of its annotations is not made again and again", async (t) => {
    const { namespace, app, seen, settled } = await setUp(t);
    const strip = ({ kind }) => (kind === "Job" ? [{ op: "add", path: "/metadata/annotations", value: {} }] : []);
    await startThirdParty(t, namespace, [strip], ["jobs"]);

    await app.apply();

    await app.reaches("MigrationJobConflict", /mutating webhook/);
    await settled();
    expect(seen.jobs).toHaveLength(1);
  });

  test("a record and a Job from before our label are found, though their managed-by was rewritten", async (t) => {
    const { namespace, app, seen, operator, start } = await setUp(t, { profile: "openfga" });
    await operator.stop();
    await startThirdParty(t, namespace, [relabel], ["jobs"]);
    const ownerReferences = [controlledBy(await app.apply({ version: "2" }))];
    const old = (suffix) => ({ ...app.ref(suffix), labels: upstreamLabels, ownerReferences });
    const data = { version: "1", trigger: "", migratedAt: "2026-01-02T03:04:05Z", jobName: "app-migrate" };
    await admin.create(ConfigMap, { metadata: old("-migration-status"), data });
    const { metadata, spec } = renderJob(app.manifest({ version: "2" }), placeholderSettings);
    const annotations = Object.fromEntries(
      Object.entries(metadata.annotations).filter(([key]) => /^openfga/.test(key)),
    );
    await admin.create(Job, { metadata: { ...old("-migrate"), annotations }, spec });
    await startMigration(app);

    await start();
    await app.reaches("JobRunning");
    expect(await app.record()).toEqual(data);
    await endMigration(app);

    await app.hasPods("2 waiting");
    await until("the TTL", async () => (await app.job()).spec.ttlSecondsAfterFinished);
    const labelSelector = { matchLabels: { "keelson.dev/migration-profile": "openfga" } };
    expect(await admin.list(ConfigMap, { namespace, labelSelector })).toHaveLength(2);
    expect(seen.jobs).toHaveLength(1);
  });

  test("a workload is not ready while a cleared pod is held, and says why the pod cannot be released", async (t) => {
    const { namespace, app } = await setUp(t);
    const isRelease = ({ metadata, spec }) => metadata.labels?.app === "app" && !spec.schedulingGates?.length;
    const party = await startThirdParty(t, namespace, [refuse(isRelease)], ["pods"]);
    await app.apply();
    await migrate(app, "1");

    expect((await cli(["status", "-n", namespace])).stdout).toMatch(/PodsHeld|MigrationWriteRefused/);
    await expectStuck(app, /patch Pod .*not on our watch/);

    party.mutations = [];
    await admin.patch(Pod, (await app.pods())[0].metadata, "merge", { metadata: { labels: { seen: "yes" } } });
    await app.hasPods("1 waiting");
    await hasReason(app, "MigrationSucceeded");
  });

  test.for([0, 1])("with room for %i of the ConfigMaps, nothing starts until there is room", async (room, t) => {
    const { namespace, app, seen } = await setUp(t);
    await until("the namespace's own ConfigMap", () => admin.get(ConfigMap, { namespace, name: "kube-root-ca.crt" }));
    await limitConfigMaps(namespace, 1 + room);

    await app.apply();

    await expectStuck(app, /exceeded quota: few/);
    expect(seen.jobs).toEqual([]);
    await limitConfigMaps(namespace, 3);
    await migrate(app, "1");
    await hasReason(app, "MigrationSucceeded");
  });

  test("a refusal of the conditions themselves is reported in the state, and ends with it", async (t) => {
    const { namespace, app } = await setUp(t, { kind: "StatefulSet", replicas: 0 });
    const hasOurs = ({ status }) => status?.conditions?.some(({ type }) => type === "Migrated");
    const party = await startThirdParty(t, namespace, [refuse(hasOurs)], ["statefulsets/status"]);

    await app.apply();

    await until("the refusal", async () => (await app.state()).refusal);
    expect((await migration(namespace, "status", "sts/app")).stdout).toMatch(
      /MigrationWriteRefused.*not on our watch/s,
    );
    party.mutations = [];
    await migrate(app, "1");
    await until("the refusal to go", async () => (await app.state()).refusal === undefined);
  });

  const isRecord = ({ metadata }) => metadata.name === "app-migration-status";
  const rewriteRecord = (object) => (isRecord(object) ? [{ op: "add", path: "/data/version", value: "0" }] : []);

  test.for([
    ["refuses", refuse(isRecord), /not on our watch/],
    ["rewrites", rewriteRecord, /changed its "version"/],
  ])("a later release does not start while a webhook %s the record", async ([, change, cause], t) => {
    const { namespace, app, seen } = await setUp(t);
    const party = await startThirdParty(t, namespace, []);
    await app.apply();
    await migrate(app, "1");
    party.mutations = [change];

    await app.apply({ version: "2" });

    await expectStuck(app, cause);
    expect(seen.jobs).toHaveLength(1);
    party.mutations = [];
    await migrate(app, "2");
  });

  test("a success that cannot be recorded is stuck, and is recorded later without another run", async (t) => {
    const { namespace, app, seen } = await setUp(t);
    const party = await startThirdParty(t, namespace, []);
    await app.apply();
    await app.reaches("JobStarting");
    party.mutations = [refuse(isRecord)];

    await endMigration(app);

    await expectStuck(app, /not on our watch/);
    party.mutations = [];
    await app.hasPods("1 waiting");
    await hasReason(app, "MigrationSucceeded");
    expect(seen.jobs).toHaveLength(1);
  });
});
