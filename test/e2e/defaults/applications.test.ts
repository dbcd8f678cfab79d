import { afterAll, describe, expect, test } from "vitest";
import {
  CronJob,
  DaemonSet,
  Deployment,
  Job,
  MutatingWebhookConfiguration,
  Pod,
  ReplicaSet,
} from "../../../src/kube/objects/kinds.ts";
import { isHeld } from "../../../src/modules/migrations/api/gate.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, cli, cluster, kubectl, migration } from "../../support/cluster/cluster.ts";
import { sharedPostgres } from "../../support/cluster/installed.ts";
import { App } from "../../support/migrations/app.ts";
import { installAsReadme, newAppFixture, scaleKeelson } from "../../support/migrations/default-install.ts";
import { notesApp, runningMigration, versionOf } from "../../support/migrations/rollouts.ts";

const postgres = await sharedPostgres(afterAll);
const early = await newAppFixture({ onTestFinished: afterAll }, postgres, { version: "3" });
await early.web.apply();
await early.web.hasPods("3 ready");
await installAsReadme(afterAll);

const slowly = { everyMs: 500, timeoutMs: 120_000 };
const waitingPod = (name, version, restartPolicy = "Never") => ({
  metadata: { labels: { app: name }, annotations: { "keelson.dev/migration-wait-for": "deployment/web" } },
  spec: {
    restartPolicy,
    terminationGracePeriodSeconds: 1,
    containers: [
      {
        name,
        image: `${cluster.images.notes}:${version}`,
        args: ["work"],
        ...(restartPolicy === "Never" && { command: ["node", "-p", "1"] }),
      },
    ],
  },
});
const putCronJob = (namespace, version, schedule = "0 0 29 2 *") =>
  admin.apply(CronJob, {
    metadata: { namespace, name: "report" },
    spec: { schedule, concurrencyPolicy: "Forbid", jobTemplate: { spec: { template: waitingPod("report", version) } } },
  });
/** A CronJob from another repository. */
const putBackup = (namespace, waitFor) => {
  const template = {
    metadata: { labels: { app: "backup" }, annotations: { "keelson.dev/migration-wait-for": waitFor } },
    spec: {
      restartPolicy: "Never",
      containers: [{ name: "backup", image: cluster.images.postgres, command: ["sh", "-c", "exit 0"] }],
    },
  };
  return admin.apply(CronJob, {
    metadata: { namespace, name: "backup" },
    spec: { schedule: "0 0 29 2 *", jobTemplate: { spec: { template } } },
  });
};
const runReport = (namespace, name) => kubectl(["create", "job", name, "--from=cronjob/report", "-n", namespace]);
const succeeds = (namespace, name) =>
  until(`Job ${name} to succeed`, async () => (await admin.get(Job, { namespace, name })).status.succeeded, slowly);
const killPods = async (app, version) => {
  for (const pod of await app.pods()) if (versionOf(pod) === version) await admin.delete(Pod, pod.metadata);
};
const reaches = (row, name, expected) =>
  until(
    `${name} to be ${JSON.stringify(expected)}`,
    async () => expect(await row(name)).toMatchObject(expected) ?? true,
    { everyMs: 1000, timeoutMs: 90_000 },
  );
const contract = {
  "migration-after-command": JSON.stringify(["node", "-e", "console.log('contracted')"]),
};
const afterRuns = async (app) => JSON.parse((await app.state()).history).filter(({ after }) => after).length;

describe.concurrent("pods that cannot be held", () => {
  test("are reported if they were created before the webhook existed", async () => {
    await reaches(early.row, "web", {
      state: "Stuck",
      message: expect.stringMatching(/New pods are not held: pod web-\S+ was created before the webhook existed/),
    });
  });

  test.for([
    ["nodeName", { pod: { nodeName: "node" } }],
    ["keelson.dev/migration-gate: off", { gate: "off" }],
  ])("are reported with %s", async ([cause, appOptions], t) => {
    const { namespace, web, row } = await newAppFixture(t, postgres, { version: "3", ...appOptions });

    await web.apply();

    await web.hasPods("3 ready");
    await reaches(row, "web", { message: expect.stringMatching(new RegExp(`not held: .*${cause}`)) });
    expect((await migration(namespace, "status", "deployment/web")).stdout).toMatch(/Pods: +not held/);
  });
});

describe.concurrent("workloads that wait", () => {
  test("start only once their image is migrated for, in either order, while the version before heals", async (t) => {
    const { namespace, web, worker: newWorker, database, seen, row } = await newAppFixture(t, postgres);
    const worker = newWorker();
    await worker.apply();
    await worker.hasPods("1 held");
    await web.apply();
    await worker.hasPods("1 ready");

    await worker.apply({ version: "2" });
    await worker.hasPods("1 ready", "2 held");
    await reaches(row, "worker", { state: "Progressing", reason: "AwaitingRelease" });
    await web.apply({ version: "2" });
    await worker.hasPods("2 ready");

    await web.apply({ version: "3" });
    await worker.apply({ version: "3" });
    await reaches(row, "worker", { state: "Stuck", message: expect.stringContaining("Migration to 3 failed") });
    await killPods(worker, "2");
    await worker.hasPods("2 ready", "3 held");
    await notesApp(namespace, "zebra", database, { replicas: 0, version: "2.1" }).apply();
    expect((await cli(["status", "-n", namespace])).stdout).toMatch(
      /migrations {3}deployment\/web .*\nmigrations {5}deployment\/worker .*\nmigrations {3}deployment\/zebra /,
    );
    expect([...seen.scheduledEarly]).toEqual([]);
  });

  test("can be of any kind", async (t) => {
    const { namespace, web, worker, database, seen, row } = await newAppFixture(t, postgres, { replicas: 0 });
    const unlock = await database.hold();
    await web.apply();
    const named = (name) => ({ metadata: { namespace, name } });
    const serving = (name) => ({ selector: { matchLabels: { app: name } }, template: waitingPod(name, "1", "Always") });
    await worker("set", { kind: "StatefulSet" }).apply();
    await admin.create(DaemonSet, { ...named("agent"), spec: serving("agent") });
    await admin.create(ReplicaSet, { ...named("other"), spec: serving("other") });
    await admin.create(Job, { ...named("seed"), spec: { template: waitingPod("seed", "1") } });
    await putCronJob(namespace, "1");
    await runReport(namespace, "report-1");
    const held = async () => (await admin.list(Pod, { namespace })).filter(isHeld).length;

    await until("five held pods", async () => (await held()) === 5, slowly);
    for (const name of ["set", "agent", "seed", "report"])
      await reaches(row, name, { reason: "AwaitingMigration", waitsFor: ["deployment/web"] });
    await unlock();

    await Promise.all([succeeds(namespace, "seed"), succeeds(namespace, "report-1")]);
    await until("none to be held", async () => (await held()) === 0, slowly);
    expect([...seen.scheduledEarly]).toEqual([]);
  });

  test("on another repository hold a new revision while the migration is due, and heal the one before", async (t) => {
    const { web, worker: newWorker, database } = await newAppFixture(t, postgres, { replicas: 0 });
    const sleeps = (value) => ({
      container: {
        image: cluster.images.postgres,
        command: ["sh", "-c", "sleep 9999"],
        args: [],
        env: [{ name: "A", value }],
      },
    });
    const worker = newWorker("worker", sleeps("1"));
    await Promise.all([web.apply(), worker.apply()]);
    await worker.hasPods("17 ready");
    const [first] = await worker.pods();
    const unlock = await database.hold();

    await worker.apply(sleeps("2"));
    await web.apply({ version: "2" });
    await runningMigration(web, "2");
    await admin.delete(Pod, first.metadata);

    await worker.hasPods("17 held", "17 ready");
    expect((await worker.pods()).find(isHeld).spec.containers[0].env).toContainEqual({ name: "A", value: "2" });
    await unlock();
    await worker.hasPods("17 ready");
  });

  test("on another repository stay held when the migration that they came with is reverted", async (t) => {
    const { namespace, web, worker: newWorker, row } = await newAppFixture(t, postgres, { replicas: 0 });
    const worker = newWorker("worker", {
      container: { image: cluster.images.postgres, command: ["sh", "-c", "sleep 9999"], args: [] },
    });
    await web.apply({ version: "2" });
    await web.migratedTo("2");
    await web.apply({ version: "3" });
    await Promise.all([worker.apply(), putBackup(namespace, "deployment/web")]);
    await kubectl(["create", "job", "backup-1", "--from=cronjob/backup", "-n", namespace]);
    await reaches(row, "worker", { reason: "AwaitedMigrationStuck" });
    await new App(namespace, "backup").hasPods("17 held");

    await web.apply({ version: "2" });

    await reaches(row, "worker", { reason: "ReleaseWithdrawn" });
    await reaches(row, "backup-1", { reason: "ReleaseWithdrawn" });
    await worker.hasPods("17 held");
    await worker.apply({ replicas: 2 });
    await worker.hasPods("17 held", "17 held");
    const scaledMs = Date.now();
    await until("the time that a new pod waits for its release", () => Date.now() - scaledMs > 6000, slowly);
    expect((await worker.pods()).map(isHeld)).toEqual([true, true]);
    await web.apply({ version: "2.1" });
    await worker.hasPods("17 ready", "17 ready");
  });

  test("go on healing after the workload that they wait for has been replaced", async (t) => {
    const { web, worker: newWorker } = await newAppFixture(t, postgres, { replicas: 0 });
    const worker = newWorker("worker", {
      container: { image: cluster.images.postgres, command: ["sh", "-c", "sleep 9999"], args: [] },
    });
    await Promise.all([web.apply(), worker.apply()]);
    await worker.hasPods("17 ready");
    await web.remove();
    await until("its state to go", async () => !(await web.state()), slowly);
    await web.apply();
    await until("the worker to be listed", async () => (await web.state())?.clearedWaiters, slowly);

    await web.apply({ version: "3" });
    await web.reaches("AttemptsExhausted");
    await killPods(worker, "17");

    await worker.hasPods("17 ready");
  });

  test("are stuck, and not healthy, if the annotation is misspelt", async (t) => {
    const { worker: newWorker, row } = await newAppFixture(t, postgres);
    const worker = newWorker("worker", { replicas: 0, extras: { "migration-waitfor": "deployment/web" } });

    await worker.apply();

    await reaches(row, "worker", { state: "Stuck", message: expect.stringContaining("did you mean") });
    const migrated = async () => (await worker.deployment()).status.conditions?.find(({ type }) => type === "Migrated");
    expect(await until("the condition", migrated)).toMatchObject({ status: "False", reason: "MigrationInvalid" });
    await worker.apply({ extras: {} });
    await until("the condition to go", async () => !(await migrated()));
  });

  test("make up, from the reverted template, for a scheduled run that was held", async (t) => {
    const { namespace, web } = await newAppFixture(t, postgres, { replicas: 0 });
    await web.apply({ version: "2" });
    await web.migratedTo("2");
    await Promise.all([web.apply({ version: "3" }), putCronJob(namespace, "3", "* * * * *")]);
    const reports = new App(namespace, "report");
    await reports.hasPods("3 held");
    const name = (await reports.pods())[0].metadata.labels["job-name"];

    await Promise.all([web.apply({ version: "2" }), putCronJob(namespace, "2", "* * * * *")]);

    await until(
      "a run of version 2",
      async () => (await reports.pods()).some((pod) => pod.status.phase === "Succeeded"),
      slowly,
    );
    const ran = (await reports.pods()).find((pod) => pod.status.phase === "Succeeded");
    expect([versionOf(ran), ran.metadata.labels["job-name"]]).toEqual(["2", name]);
  });

  test("keep a migration's Job until the database is available, and until another migration has succeeded", async (t) => {
    const { namespace, web, database, seen } = await newAppFixture(t, postgres, {
      replicas: 0,
      extras: { "migration-wait-for": "statefulset/db, deployment/api" },
    });
    const db = notesApp(namespace, "db", database, { kind: "StatefulSet", profile: "none" });
    const api = notesApp(namespace, "api", database, { replicas: 0, version: "3" });
    await web.apply();
    await web.reaches("AwaitedWorkloadMissing", /statefulset\/db/);
    await Promise.all([db.apply({ replicas: 0 }), api.apply()]);
    await web.reaches("AwaitedMigrationStuck", /deployment\/api/);
    await api.apply({ version: "2" });
    await web.reaches("AwaitingWorkload", /statefulset\/db to be available/);
    expect(seen.jobs.map(({ metadata }) => metadata.name)).not.toContain("web-migrate");

    await db.apply();

    await web.reaches("AwaitingService", /statefulset\/db/);
    await web.migratedTo("1");
  });

  test("are reported if they name each other, or nothing that exists", async (t) => {
    const { web, worker, row } = await newAppFixture(t, postgres, {
      extras: { "migration-wait-for": "deployment/worker" },
    });

    await Promise.all([
      web.apply(),
      worker().apply(),
      worker("typo", { extras: { "migration-wait-for": "deployment/wbe" } }).apply(),
    ]);

    for (const name of ["web", "worker"]) await reaches(row, name, { state: "Stuck", reason: "WaitCycle" });
    await reaches(row, "typo", {
      state: "Stuck",
      message: expect.stringContaining("deployment/wbe, which does not exist"),
    });
  });
});

describe.concurrent("an after-command", () => {
  test("runs once, when the last older pod has gone, and then holds a rollback until it is released", async (t) => {
    const { namespace, web, worker: newWorker, row } = await newAppFixture(t, postgres);
    const worker = newWorker();
    await Promise.all([web.apply(), worker.apply()]);
    await worker.hasPods("1 ready");

    await web.apply({ version: "2", extras: contract });
    await web.reaches("AwaitingOldPods", /deployment\/worker/);
    expect([await afterRuns(web), (await migration(namespace, "wait", "deployment/web")).code]).toEqual([0, 0]);
    await worker.apply({ version: "2" });
    await until("the after-command", () => afterRuns(web), slowly);
    expect((await worker.pods()).map(versionOf)).toEqual(["2"]);
    expect(await kubectl(["logs", "job/web-migrate", "-n", namespace])).toBe("contracted\n");
    await web.apply({ version: "2", extras: contract, replicas: 2 });
    await web.hasPods("2 ready", "2 ready");

    await Promise.all([web.apply(), worker.apply()]);
    for (const name of ["web", "worker"])
      await reaches(row, name, {
        state: "Stuck",
        message: expect.stringContaining("1 is older than an after-command"),
      });
    await Promise.all([web.hasPods("1 held", "2 ready"), worker.hasPods("1 held", "2 ready")]);
    expect(await migration(namespace, "release", "deployment/web")).toMatchObject({ code: 0 });
    await Promise.all([web.hasPods("1 ready"), worker.hasPods("1 ready")]);
    expect(await web.history()).toEqual(["Succeeded 1", "Succeeded 2", "Succeeded 2", "Released 1"]);
  });

  test("holds a rollback that replaces the workload, also after a later release has done so", async (t) => {
    const { namespace, web } = await newAppFixture(t, postgres);
    await web.apply();
    await web.hasPods("1 ready");
    await web.apply({ version: "2", extras: contract });
    await until("the after-command", () => afterRuns(web), slowly);
    await web.remove();
    await web.apply({ version: "2.1" });
    await web.hasPods("2.1 ready");

    await web.remove();
    await web.apply();

    await web.reaches("RollbackHeld");
    await web.hasPods("1 held");
    expect(await migration(namespace, "release", "deployment/web")).toMatchObject({ code: 0 });
    await web.hasPods("1 ready");
    expect((await web.history()).slice(-2)).toEqual(["Approved 1", "Succeeded 1"]);
  });

  test("never runs for a release that was rolled back first", async (t) => {
    const { web, seen } = await newAppFixture(t, postgres);
    await web.apply();
    await web.hasPods("1 ready");
    const neverReady = { readinessProbe: { tcpSocket: { port: 1 } } };
    await web.apply({ version: "2", extras: contract, container: neverReady });
    await web.reaches("AwaitingOldPods", /rollout of deployment\/web/);

    await web.apply();

    await web.reaches("RollbackSkipped");
    await web.hasPods("1 ready");
    expect([await afterRuns(web), seen.jobs.length]).toEqual([0, 2]);
  });
});

test("while Keelson is down, cleared pods heal and scale, uncleared ones do not start, and others' pods do", async (t) => {
  const { namespace, web, worker: newWorker, database } = await newAppFixture(t, postgres);
  const app = (name, appOptions) =>
    notesApp(namespace, name, database, { annotations: { "migration-trigger": name }, ...appOptions });
  const guarded = [
    web,
    newWorker(),
    newWorker("set-worker", { kind: "StatefulSet" }),
    app("strict", { gate: "strict" }),
    app("set", { kind: "StatefulSet" }),
    app("openfga", { profile: "openfga" }),
  ];
  const free = [
    app("plain", { profile: "none" }),
    app("off", { gate: "off" }),
    app("lenient", { gate: "best-effort" }),
  ];
  await web.apply();
  await web.migratedTo("1");
  await Promise.all([...[...guarded, ...free].map((one) => one.apply()), putCronJob(namespace, "1")]);
  await putBackup(namespace, "deployment/plain");
  await Promise.all([...guarded, ...free].map((one) => one.hasPods("1 ready")));
  await until("the pass list", async () =>
    JSON.stringify(await admin.list(MutatingWebhookConfiguration, {})).includes(`${namespace} deployment/plain *`),
  );
  await scaleKeelson(0);

  await Promise.all(guarded.map((one) => killPods(one, "1")));
  await Promise.all(guarded.map((one) => one.hasPods("1 ready")));
  await web.apply({ replicas: 2 });
  await web.hasPods("1 ready", "1 ready");
  await runReport(namespace, "report-1");
  await kubectl(["create", "job", "backup-1", "--from=cronjob/backup", "-n", namespace]);
  await Promise.all([succeeds(namespace, "report-1"), succeeds(namespace, "backup-1")]);

  const deployments = guarded.filter(({ name }) => !name.startsWith("set"));
  await Promise.all([...deployments, ...free].map((one) => one.apply({ version: "2" })));
  await Promise.all(free.map((one) => one.hasPods("2 ready")));
  for (const one of deployments) {
    const refusal = async () =>
      (await admin.get(Deployment, one.ref(""))).status.conditions.find(({ type }) => type === "ReplicaFailure");
    expect((await until(`the refusal of ${one.name}`, refusal)).message).toContain("migration-gate.keelson.dev");
    expect((await one.pods()).map(versionOf)).not.toContain("2");
  }

  await scaleKeelson(1);
  await Promise.all(deployments.map((one) => one.hasPods("2 ready")));
  expect((await cli(["doctor"])).stdout).not.toMatch(/^fail/im);
});
