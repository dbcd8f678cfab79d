import { afterAll, describe, expect, test } from "vitest";
import { ConfigMap, Job, MutatingWebhookConfiguration, Pod, ReplicaSet } from "../../../src/kube/objects/kinds.ts";
import { operatorValues } from "../../../tools/cluster/commands.ts";
import { until } from "../../../tools/common/wait.ts";
import { Application, startArgoCd } from "../../support/cluster/argocd.ts";
import { admin, cluster, helm, kind, kubectl, newNamespace, scratchFolder } from "../../support/cluster/cluster.ts";
import { sharedPostgres } from "../../support/cluster/installed.ts";
import {
  notesApp,
  podOf,
  readyOnOwnSchema,
  runningMigration,
  watchRollouts,
} from "../../support/migrations/rollouts.ts";

const wholeFile = { onTestFinished: afterAll };
const [postgres] = await Promise.all([sharedPostgres(afterAll), startArgoCd(wholeFile)]);

// A second Keelson would serve namespaces that this one serves too, so Argo CD deploys the only one, with the README's values.
const system = "keelson-system";
const keelson = new Application(system, await scratchFolder(wholeFile), { selfHeal: true });
const chart = await helm([
  "template",
  "keelson",
  "charts/keelson",
  "-n",
  system,
  "--set=clusterWide=true",
  ...operatorValues(cluster.images),
]);
await admin.create(kind("v1", "Namespace"), { metadata: { name: system } });
await keelson.commit(chart);
await keelson.deployed();
const installation = await keelson.syncEnded();

/** Argo CD applies this only once the workloads are Healthy, and fails the sync if one is Degraded. */
const laterWave = (version) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "later-wave", annotations: { "argocd.argoproj.io/sync-wave": "1" } },
  data: { version },
});

async function setUp(t, appOptions = {}) {
  const [namespace, database] = await Promise.all([newNamespace(t), postgres.newDatabase()]);
  const argo = new Application(namespace, await scratchFolder(t));
  const web = notesApp(namespace, "web", database, appOptions);
  return {
    namespace,
    database,
    argo,
    web,
    release: (version, changes = {}) => argo.commit([web.manifest({ version, ...changes }), laterWave(version)]),
    laterWaveVersion: async () => (await admin.get(ConfigMap, { namespace, name: "later-wave" }))?.data.version,
  };
}

describe.concurrent("migrations under Argo CD", () => {
  test("no pod of a web Deployment, a worker or a CronJob meets an old schema, through a release, a failure, a revert and a fix", async (t) => {
    const { namespace, database, argo, web, laterWaveVersion } = await setUp(t);
    const seen = await watchRollouts(t, namespace, () => "web");
    const worker = notesApp(namespace, "worker", database, {
      profile: "none",
      extras: { "migration-wait-for": "deployment/web" },
    });
    const cronJob = (version) => {
      const template = {
        metadata: { labels: { app: "report" }, annotations: { "keelson.dev/migration-wait-for": "deployment/web" } },
        spec: {
          restartPolicy: "Never",
          terminationGracePeriodSeconds: 1,
          containers: [{ name: "report", image: `${cluster.images.notes}:${version}`, command: ["node", "--version"] }],
        },
      };
      return {
        apiVersion: "batch/v1",
        kind: "CronJob",
        metadata: { name: "report" },
        // The test starts its Jobs, so the schedule is the rarest there is.
        spec: { schedule: "0 0 29 2 *", concurrencyPolicy: "Forbid", jobTemplate: { spec: { template } } },
      };
    };
    const release = (version) =>
      argo.commit([web.manifest({ version }), worker.manifest({ version }), cronJob(version), laterWave(version)]);
    const report = (version) => admin.get(Job, { namespace, name: `report-${version}` });
    const startReport = async (version) => {
      await until(`the CronJob to have version ${version}`, async () => {
        const { spec } = await admin.get(kind("batch/v1", "CronJob"), { namespace, name: "report" });
        return spec.jobTemplate.spec.template.spec.containers[0].image.endsWith(`:${version}`);
      });
      await kubectl(["create", "job", `report-${version}`, "--from=cronjob/report", "-n", namespace]);
      const labelSelector = { matchLabels: { "job-name": `report-${version}` } };
      await until("the report's pod", async () => (await admin.list(Pod, { namespace, labelSelector }))[0]);
    };
    const serves = async (version) => {
      await argo.deployed();
      await Promise.all([web.hasPods(`${version} ready`), worker.hasPods(`${version} ready`)]);
      t.expect(await laterWaveVersion()).toBe(version);
    };
    const releaseSlowly = async (version, before) => {
      const unlock = await database.hold();
      await release(version);
      await Promise.all([runningMigration(web, version), podOf(web, version), podOf(worker, version)]);
      await startReport(version);
      t.expect.soft(await argo.health("Deployment/web")).toMatchObject({ status: "Progressing" });
      t.expect.soft(await argo.health("Deployment/worker")).toMatchObject({ status: "Progressing" });
      t.expect.soft(await laterWaveVersion(), `the later wave while ${version} migrates`).toBe(before);
      await unlock();
      await web.migratedTo(version);
      await serves(version);
      await until("the report to succeed", async () => (await report(version)).status.succeeded, { everyMs: 300 });
    };

    await release("1");
    await serves("1");
    await releaseSlowly("2", "1");

    await release("3");
    await startReport("3");
    t.expect.soft(await argo.syncEnded()).toMatchObject({ phase: "Failed" });
    await Promise.all([argo.becomes("Deployment/web", "Degraded"), podOf(worker, "3")]);
    t.expect.soft(await argo.becomes("Deployment/worker", "Degraded", "Healthy")).toMatchObject({ status: "Degraded" });
    t.expect.soft(await laterWaveVersion(), "the later wave after the failure").toBe("2");

    await release("2");
    await serves("2");
    // Under Forbid, a Job that stayed held would keep every later one from starting.
    await until("the abandoned report to end", async () => {
      const job = await report("3");
      return job === undefined || job.status.succeeded;
    });
    t.expect.soft((await report("3"))?.metadata.name, "the Job of the abandoned image").toBeUndefined();

    await releaseSlowly("2.1", "2");

    t.expect.soft([...seen.scheduledEarly], "pods scheduled before their migration").toEqual([]);
    t.expect.soft(await web.history()).toEqual(["Succeeded 1", "Succeeded 2", "Failed 3", "Succeeded 2.1"]);
    t.expect(await database.schemaVersion()).toBe(2);
  });

  test("a Job that cannot start is Degraded, with the cause", async (t) => {
    const { argo, web, release, laterWaveVersion } = await setUp(t);
    const env = [{ name: "PASSWORD", valueFrom: { secretKeyRef: { name: "absent-credentials", key: "password" } } }];

    await release("1", { annotations: { "migration-env": JSON.stringify(env) } });

    await web.reaches("MigrationStuck");
    t.expect(await argo.syncEnded()).toMatchObject({ phase: "Failed" });
    t.expect(await argo.health("Deployment/web")).toMatchObject({
      status: "Degraded",
      message: expect.stringContaining("absent-credentials"),
    });
    t.expect(await laterWaveVersion()).toBeUndefined();
  });

  test("a blocked workload is Degraded, with the cause", async (t) => {
    const { argo, web, release, laterWaveVersion } = await setUp(t);

    await release("1", { annotations: { "migration-args": "migrate" } });

    await web.reaches("MigrationInvalid");
    t.expect(await argo.syncEnded()).toMatchObject({ phase: "Failed" });
    t.expect(await argo.health("Deployment/web")).toMatchObject({
      status: "Degraded",
      message: expect.stringContaining("keelson.dev/migration-args"),
    });
    t.expect(await laterWaveVersion()).toBeUndefined();
  });

  test("a first failure is Degraded within seconds", async (t) => {
    const { argo, web, release } = await setUp(t);

    await release("3");

    const exitOf = (pod) => pod.status.containerStatuses?.[0].state.terminated;
    const exit = await until("the migration to exit", async () => (await web.jobPods()).map(exitOf).find(Boolean));
    await argo.becomes("Deployment/web", "Degraded");
    // The bound leaves room for a busy machine. A Job's three pod retries would take 70 s.
    t.expect(Date.now() - Date.parse(exit.finishedAt)).toBeLessThan(30_000);
    t.expect((await web.jobPods()).map((pod) => exitOf(pod)?.exitCode)).toEqual([1]);
  });

  test("a fixed release after a failure is Progressing, then Healthy, and its later wave is applied", async (t) => {
    const { database, argo, web, release, laterWaveVersion } = await setUp(t, { container: readyOnOwnSchema });
    await release("3");
    t.expect(await argo.syncEnded()).toMatchObject({ phase: "Failed" });
    const unlock = await database.hold();

    await release("2.1");

    await runningMigration(web, "2.1");
    t.expect.soft(await argo.health("Deployment/web")).toMatchObject({ status: "Progressing" });
    t.expect(await laterWaveVersion()).toBeUndefined();
    await unlock();
    await argo.deployed();
    t.expect(await laterWaveVersion()).toBe("2.1");
  });

  test("a StatefulSet whose migration fails is Degraded, so that the revert goes through", async (t) => {
    const { argo, web, release, laterWaveVersion } = await setUp(t, { kind: "StatefulSet" });
    await release("2");
    await argo.deployed();

    await release("3");

    t.expect.soft(await argo.syncEnded()).toMatchObject({ phase: "Failed" });
    t.expect.soft(await argo.health("StatefulSet/web")).toMatchObject({ status: "Degraded" });
    t.expect.soft(await laterWaveVersion()).toBe("2");
    await release("2");
    await argo.deployed();
    await web.hasPods("2 ready");
  });

  test("a migration longer than progressDeadlineSeconds is Progressing, names its Job, and does not fail the sync", async (t) => {
    const { database, argo, web, release, laterWaveVersion } = await setUp(t, { container: readyOnOwnSchema });
    await release("1");
    await argo.deployed();
    const unlock = await database.hold();

    await release("2", { spec: { progressDeadlineSeconds: 20 } });

    await runningMigration(web, "2");
    const isOverdue = async () =>
      (await web.deployment()).status.conditions.some(({ reason }) => reason === "ProgressDeadlineExceeded");
    await until("the Deployment to exceed its deadline", isOverdue, { everyMs: 500 });
    t.expect.soft(await argo.health("Deployment/web")).toMatchObject({
      status: "Progressing",
      message: expect.stringContaining("web-migrate"),
    });
    t.expect([await isOverdue(), await laterWaveVersion()]).toEqual([true, "1"]);
    await unlock();
    await argo.deployed();
    t.expect(await laterWaveVersion()).toBe("2");
  });

  test("a sync with Force=true,Replace=true lets the running migration finish, and it is recorded and not run again", async (t) => {
    const { namespace, database, argo, web } = await setUp(t);
    const seen = await watchRollouts(t, namespace);
    const unlock = await database.hold();
    // There is no later wave, since a sync that waits for one would keep the next from starting.
    const manifest = web.manifest({ version: "2" });
    await argo.commit([manifest]);
    const job = await runningMigration(web, "2");
    const [pod] = await web.jobPods();
    const { uid } = (await web.deployment()).metadata;

    const annotations = { "argocd.argoproj.io/sync-options": "Force=true,Replace=true" };
    await argo.commit([{ ...manifest, metadata: { ...manifest.metadata, annotations } }]);

    t.expect(await argo.syncEnded()).toMatchObject({ phase: "Succeeded" });
    t.expect((await web.deployment()).metadata.uid).not.toBe(uid);
    await until("the garbage collector to remove what the first Deployment owned", async () => {
      const dependents = [...(await admin.list(ReplicaSet, { namespace })), ...(await admin.list(Job, { namespace }))];
      return !dependents.some(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid));
    });
    await unlock();
    await web.migratedTo("2");
    await argo.deployed();
    const uids = (objects) => objects.map(({ metadata }) => metadata.uid);
    t.expect.soft(await web.record()).toMatchObject({ version: "2", jobUid: job.metadata.uid });
    t.expect.soft(uids(seen.jobs), "the Jobs that ran").toEqual(uids([job]));
    t.expect.soft(uids(await web.jobPods()), "the Job's pods").toEqual(uids([pod]));
  });
});

test("Keelson's chart stays Synced under selfHeal after Keelson has added matchConditions to its webhooks", async (t) => {
  const { argo, release } = await setUp(t);
  await release("1");
  await argo.deployed();
  const added = async () => {
    const configuration = await admin.get(MutatingWebhookConfiguration, { name: `keelson.${system}` });
    const conditions = configuration?.webhooks.flatMap(({ matchConditions = [] }) => matchConditions) ?? [];
    return conditions.some(({ name }) => /^keelson\.dev\/cleared-\d+$/.test(name));
  };
  await until("Keelson to add its matchConditions", added, { timeoutMs: 30_000 });

  const { sync, health, operationState } = await keelson.refresh();

  expect([sync.status, health.status]).toEqual(["Synced", "Healthy"]);
  // Any drift since the install would have started another sync.
  expect(operationState).toEqual(installation);
  expect(await added()).toBe(true);
});
