import { afterAll, describe, expect, test } from "vitest";
import { Deployment, Job, Pod } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import {
  access,
  admin,
  cli,
  cluster,
  kind,
  kubectl,
  migration,
  newAccount,
  writeKubeconfig,
} from "../../support/cluster/cluster.ts";
import { sharedPostgres } from "../../support/cluster/installed.ts";
import { evict, installAsReadme, newAppFixture, runs, system } from "../../support/migrations/default-install.ts";
import { notesApp, runningMigration } from "../../support/migrations/rollouts.ts";

const [postgres] = await Promise.all([sharedPostgres(afterAll), installAsReadme(afterAll)]);
const slowly = { everyMs: 500, timeoutMs: 120_000 };
const failed = (app) => until("the failure", async () => (await app.state())?.phase === "Failed", slowly);
const hasSeenSpec = (app) =>
  until("Keelson to report on the spec", async () => {
    const { metadata, status } = await app.deployment();
    return status.conditions?.some(
      ({ type, message }) => type === "MigrationObserved" && message === `${metadata.generation}`,
    );
  });
const hangs = runs('process.on("SIGTERM", () => process.exit(0)); setInterval(() => {}, 1000)');

describe.concurrent("a failed migration", () => {
  test("runs once, through time, a new variable, the loss of its Job and a revert, until someone retries it", async (t) => {
    const { namespace, web, database, seen } = await newAppFixture(t, postgres);
    await web.apply({ version: "2" });
    await web.hasPods("2 ready");
    await web.apply({ version: "3" });
    await failed(web);
    const failedMs = Date.now();
    await until("the time for a retry to pass", () => Date.now() - failedMs > 63_000, slowly);
    expect([seen.jobs.length, (await web.jobPods()).length]).toEqual([2, 1]);

    const changed = { version: "3", container: { env: [...database.env(), { name: "A", value: "1" }] } };
    await web.apply(changed);
    await hasSeenSpec(web);
    await web.apply({ version: "2" });
    await web.migratedTo("2");
    expect(await web.jobPods()).toHaveLength(1);
    await kubectl(["delete", "job", "web-migrate", "-n", namespace, "--cascade=foreground"]);
    await web.apply({ version: "3" });
    await hasSeenSpec(web);
    await web.hasPods("2 ready", "3 held");
    expect([seen.jobs.length, (await web.state()).reason]).toEqual([2, "AttemptsExhausted"]);

    await postgres.sql(database.name, "DELETE FROM notes");
    expect(await migration(namespace, "retry", "deployment/web")).toMatchObject({ code: 0 });
    await web.hasPods("3 ready");
    expect([seen.jobs.length, [...seen.scheduledEarly]]).toEqual([3, []]);
  });

  test("is not repeated by deleting its workload and creating it again, with or without a revert between", async (t) => {
    const { namespace, web, database, seen } = await newAppFixture(t, postgres);
    await web.apply({ version: "2" });
    await web.hasPods("2 ready");
    await web.apply({ version: "3" });
    await failed(web);

    await web.remove();
    await until("its Job to be cleared away", async () => !(await web.job()), slowly);
    await web.apply({ version: "3" });
    await hasSeenSpec(web);
    expect([(await web.state()).reason, seen.jobs.length]).toEqual(["AttemptsExhausted", 2]);
    await web.remove();
    await web.apply({ version: "2" });
    await web.hasPods("2 ready");
    await web.remove();
    await web.apply({ version: "3" });

    await hasSeenSpec(web);
    await web.hasPods("3 held");
    expect([(await web.state()).reason, seen.jobs.length]).toEqual(["AttemptsExhausted", 3]);
    await postgres.sql(database.name, "DELETE FROM notes");
    expect(await migration(namespace, "retry", "deployment/web")).toMatchObject({ code: 0 });
    await web.hasPods("3 ready");
    await web.remove();
    await until("its state to go with it", async () => !(await web.state()), slowly);
  });

  test("is not repeated if it fails while its workload is gone", async (t) => {
    const { web, database, seen } = await newAppFixture(t, postgres, { version: "3", replicas: 0 });
    const unlock = await database.hold();
    await web.apply();
    await runningMigration(web, "3");
    await web.remove();
    await unlock();
    await until("the Job to fail", async () => (await web.job())?.status.failed, slowly);
    const failedMs = Date.now();
    await until("the time for a Job to be cleared away", () => Date.now() - failedMs > 35_000, slowly);

    await web.apply();

    await web.reaches("AttemptsExhausted");
    expect(seen.jobs).toHaveLength(1);
  });

  test("is repeated as often as the workload asks, and no more", async (t) => {
    const { web, seen } = await newAppFixture(t, postgres, { replicas: 0 });

    await web.apply({ version: "3", extras: { "migration-backoff-limit": "1" } });

    await web.reaches("AttemptsExhausted");
    expect([seen.jobs.length, (await web.jobPods()).length]).toEqual([1, 2]);
  });

  test("is retried if it had not started: its pod was evicted, or an init container failed", async (t) => {
    const { namespace, web, database } = await newAppFixture(t, postgres, { replicas: 0 });
    const env = [{ name: "CODE", valueFrom: { configMapKeyRef: { name: "setting", key: "code" } } }];
    const check = {
      name: "check",
      image: `${cluster.images.notes}:1`,
      env,
      command: ["node", "-e", "process.exit(+process.env.CODE)"],
    };
    const set = (code) =>
      admin.apply(kind("v1", "ConfigMap"), { metadata: { namespace, name: "setting" }, data: { code } });
    await web.apply({ pod: { initContainers: [check] } });
    const isWaiting = (pod) =>
      pod.status.initContainerStatuses?.[0].state.waiting?.reason === "CreateContainerConfigError";

    await evict(await until("the pod to wait", async () => (await web.jobPods()).find(isWaiting), slowly));
    await set("1");
    await web.reaches("PodFailed", /container check exited with code 1/);
    await set("0");

    await web.migratedTo("1");
    expect([await web.history(), await database.schemaVersion()]).toEqual([["NotStarted 1", "Succeeded 1"], 1]);
  });

  test("whose command does not exist is stuck at once, with that cause, and stays so", async (t) => {
    const { web, seen } = await newAppFixture(t, postgres, { replicas: 0 });

    await web.apply({ annotations: { "migration-command": '["mgirate"]' } });

    await web.reaches("MigrationStuck", /StartError: executable file not found/);
    await until("another try", () => seen.jobs.length > 1, slowly);
    expect((await web.state()).reason).toBe("MigrationStuck");
    await web.apply();
    await web.migratedTo("1");
  });

  test("publishes none of its output, which the command line reads with the caller's rights", async (t) => {
    const { namespace, web } = await newAppFixture(t, postgres);
    // Put together at run time, since the annotation is in the objects anyway.
    await web.apply({ annotations: runs('console.log("sqlcmd -U sa -P " + "hun" + "ter2"); process.exit(7)') });

    const waited = await migration(namespace, "wait", "deployment/web");

    await web.event("MigrationFailed");
    await until("the condition", () => web.condition());
    const objects = await kubectl([
      "get",
      "pods,jobs,deployments,replicasets,configmaps,events",
      "-n",
      namespace,
      "-o=json",
    ]);
    expect(objects + (await kubectl(["logs", "deployment/keelson", "-n", system]))).not.toContain("hunter2");
    const [, command] = /exited with code 7\. See its log: kubectl (.*)$/.exec((await web.state()).message);
    expect(await kubectl(command.split(" "))).toContain("hunter2");
    expect(waited).toMatchObject({ code: 1, stdout: expect.stringContaining("-P hunter2") });
    expect((await migration(namespace, "status", "deployment/web")).stdout).toContain("-P hunter2");

    const read = (group, resource) => ({ group, resource, verbs: ["get", "list"] });
    const rights = [read("apps", "deployments"), read("batch", "jobs"), read("", "configmaps"), read("", "pods")];
    const kubeconfig = await writeKubeconfig(t, access, { token: await newAccount(namespace, "viewer", rights) });
    const { stdout } = await migration(namespace, "status", "deployment/web", `--kubeconfig=${kubeconfig}`);
    expect([stdout.includes("hunter2"), stdout]).toEqual([
      false,
      expect.stringMatching(/Could not read the log.*forbidden/),
    ]);
  });
});

describe.concurrent("a running migration", () => {
  test.for([
    ["evicted", evict],
    ["deleted", ({ metadata }) => admin.delete(Pod, metadata)],
    ["deleted with its Job", ({ metadata }) => kubectl(["delete", "job", "web-migrate", "-n", metadata.namespace])],
  ])("whose pod is %s has failed, though it exits 0", async ([, disrupt], t) => {
    const { web, seen } = await newAppFixture(t, postgres, {
      annotations: runs('process.on("SIGTERM", () => process.exit(0)); console.log("up"); setInterval(() => {}, 1000)'),
    });
    await web.apply();
    await web.reaches("JobRunning");
    const [pod] = await web.jobPods();
    await until("its handler", () => kubectl(["logs", pod.metadata.name, "-n", web.namespace]));

    await disrupt(pod);

    await until("the outcome", async () => (await web.history()).length > 0, slowly);
    expect([await web.history(), await web.record()]).toEqual([["Failed 1"], undefined]);
    await web.reaches("AttemptsExhausted", /deleted/);
    await web.hasPods("1 held");
    expect(seen.jobs).toHaveLength(1);
  });

  test.for(["Foreground", "Background"])(
    "outlasts the deletion of its workload in the %s, and is then cleared away",
    async (propagationPolicy, t) => {
      const { web, database } = await newAppFixture(t, postgres);
      const unlock = await database.hold();
      await web.apply({ version: "2" });
      await runningMigration(web, "2");

      await admin.delete(Deployment, web.ref(""), { propagationPolicy });
      await until(
        "its objects to go",
        async () => !(await web.state()) && !(await web.deployment()) && (await web.pods()).length === 0,
        slowly,
      );
      expect((await web.job())?.metadata).toEqual(
        expect.not.objectContaining({ deletionTimestamp: expect.anything() }),
      );
      await unlock();

      await until("the Job to go", async () => !(await web.job()), slowly);
      expect(await database.schemaVersion()).toBe(2);
    },
  );

  test("that hangs shows its time and the release behind it, and a deadline that comes later ends it", async (t) => {
    const { namespace, web, row } = await newAppFixture(t, postgres);
    await web.apply({ annotations: hangs });
    await web.reaches("JobRunning");

    await web.apply({ version: "2" });

    expect(await row("web")).toMatchObject({
      message: expect.stringMatching(/migrating to 1; the release of 2 waits behind it\. It has run for \d+[sm]/),
      fix: expect.stringContaining("keelson migration cancel deployment/web"),
    });
    expect((await migration(namespace, "status", "deployment/web")).stdout).toMatch(/Running for: +\d/);
    await web.apply({ version: "2", extras: { "migration-deadline-seconds": "25" } });
    await web.hasPods("2 ready");
    expect(await web.history()).toEqual(["Failed 1", "Succeeded 2"]);
  });

  test("is stopped by cancel, is not started again, and the history says who stopped it", async (t) => {
    const { namespace, web, seen } = await newAppFixture(t, postgres, {
      annotations: hangs,
      extras: { "migration-max-attempts": "0" },
    });
    await web.apply();
    await web.reaches("JobRunning");

    expect(await migration(namespace, "cancel", "deployment/web")).toMatchObject({ code: 0 });

    await until("its pod to go", async () => (await web.jobPods()).length === 0, slowly);
    await web.reaches("MigrationCancelled");
    expect((await migration(namespace, "history", "deployment/web")).stdout).toMatch(
      /1 +Cancelled +1 +.* cancelled by admin\n$/,
    );
    expect([seen.jobs.length, await web.record()]).toEqual([1, undefined]);
    expect(await migration(namespace, "retry", "deployment/web")).toMatchObject({ code: 0 });
    await web.reaches("JobRunning");
    expect(seen.jobs).toHaveLength(2);
  });

  test("makes a workload with the same pod template wait for it", async (t) => {
    const { namespace, web, database } = await newAppFixture(t, postgres, { replicas: 0 });
    const apps = [web, ...["api", "admin"].map((name) => notesApp(namespace, name, database, { replicas: 0 }))];
    const unlock = await database.hold();

    await Promise.all(apps.map((app) => app.apply()));

    const reasons = async () => (await Promise.all(apps.map(async (app) => (await app.state())?.reason))).sort();
    await until(
      "each to run or wait",
      async () => (await reasons()).every((one) => /JobRunning|AwaitingTurn/.test(one)),
      slowly,
    );
    expect([await reasons(), (await admin.list(Job, { namespace })).length]).toEqual([
      ["AwaitingTurn", "AwaitingTurn", "JobRunning"],
      1,
    ]);
    await unlock();
    await Promise.all(apps.map((app) => app.migratedTo("1")));
    const spans = (await admin.list(Job, { namespace }))
      .map(({ status }) => [status.startTime, status.completionTime])
      .sort()
      .flat();
    expect(spans).toEqual(spans.toSorted());
  });

  test("that fails is not repeated by a workload with the same pod template", async (t) => {
    const { namespace, web, database, seen } = await newAppFixture(t, postgres, { replicas: 0, version: "3" });
    const twin = notesApp(namespace, "twin", database, { replicas: 0, version: "3" });
    await web.apply();
    await until("the Job", () => web.job());

    await twin.apply();

    await twin.reaches("SameMigrationFailed", /Job web-migrate of deployment\/web/);
    await web.apply({ version: "2" });
    await web.migratedTo("2");
    expect([seen.jobs.length, (await twin.state()).reason]).toEqual([2, "SameMigrationFailed"]);
    expect(await migration(namespace, "retry", "deployment/twin")).toMatchObject({ code: 0 });
    await twin.reaches("AttemptsExhausted");
  });

  test("keeps the workload that was behind it waiting when the next release comes", async (t) => {
    const { namespace, web, database, seen } = await newAppFixture(t, postgres, { replicas: 0 });
    const twin = notesApp(namespace, "twin", database, { replicas: 0 });
    const unlock = await database.hold();
    await web.apply();
    await web.reaches("JobRunning");
    await twin.apply();
    await twin.reaches("AwaitingTurn");

    await twin.apply({ version: "2" });

    await hasSeenSpec(twin);
    expect([seen.jobs.length, (await twin.state()).reason]).toEqual([1, "AwaitingTurn"]);
    await unlock();
    await twin.migratedTo("2");
  });
});

describe.concurrent("a release", () => {
  test("after a rollback migrates again, with its pods held meanwhile, and only the rollback is skipped", async (t) => {
    const { web, database, seen } = await newAppFixture(t, postgres);
    for (const version of ["1", "2", "1"]) {
      await web.apply({ version });
      await web.hasPods(`${version} ready`);
    }
    await web.reaches("RollbackSkipped");
    await postgres.sql(
      database.name,
      "ALTER TABLE notes DROP pinned; DELETE FROM schema_migrations WHERE name LIKE '002%'",
    );
    const unlock = await database.hold();

    await web.apply({ version: "2" });

    await runningMigration(web, "2");
    await web.hasPods("1 ready", "2 held");
    await unlock();
    await web.hasPods("2 ready");
    expect([seen.jobs.length, await database.schemaVersion()]).toEqual([3, 2]);
  });

  test("cannot succeed by writing to where a StatefulSet's claim would be", async (t) => {
    const claim = {
      metadata: { name: "data" },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } },
    };
    const { web } = await newAppFixture(t, postgres, {
      kind: "StatefulSet",
      replicas: 0,
      spec: { volumeClaimTemplates: [claim] },
      container: {
        volumeMounts: [
          { name: "data", mountPath: "/tmp/data" },
          { name: "scratch", mountPath: "/tmp/data/scratch" },
        ],
      },
      pod: { volumes: [{ name: "scratch", emptyDir: {} }] },
    });
    const writes = (path) => runs(`fs.mkdirSync("/tmp/data", { recursive: true }); fs.writeFileSync("${path}", "x")`);

    await web.apply({ annotations: writes("/tmp/data/db.sqlite") });

    await until("the outcome", async () => (await web.history()).length > 0, slowly);
    expect([await web.history(), await web.record()]).toEqual([["Failed 1"], undefined]);
    expect((await web.state()).message).toMatch(
      /cannot write to \/tmp\/data, since a Job gets none of a StatefulSet's claims/,
    );
    await web.apply({ annotations: writes("/tmp/data/scratch/file") });
    await web.migratedTo("1");
  });

  test("reads the labels and annotations of the app's pods", async (t) => {
    const field = (fieldPath) => ({ fieldRef: { fieldPath } });
    const { namespace, web } = await newAppFixture(t, postgres, {
      annotations: runs('console.log(process.env.APP, process.env.NOTE, fs.readFileSync("/pod/labels", "utf8"))'),
      container: {
        env: [
          { name: "APP", valueFrom: field("metadata.labels['app']") },
          { name: "NOTE", valueFrom: field("metadata.annotations['keelson.dev/note']") },
        ],
        volumeMounts: [{ name: "pod", mountPath: "/pod" }],
      },
      extras: { note: "$(APP)$$" },
      pod: { volumes: [{ name: "pod", downwardAPI: { items: [{ path: "labels", ...field("metadata.labels") }] } }] },
      replicas: 0,
    });

    await web.apply();

    await web.migratedTo("1");
    expect(await kubectl(["logs", "job/web-migrate", "-n", namespace])).toBe('web $(APP)$$ app="web"\n');
  });

  test("that asks for approval waits for it, and each identity needs its own", async (t) => {
    const { namespace, web, seen } = await newAppFixture(t, postgres, { extras: { "migration-approval": "required" } });
    await web.apply();
    await web.reaches("AwaitingApproval");
    await web.hasPods("1 held");
    expect(seen.jobs).toEqual([]);

    expect(await migration(namespace, "approve", "deployment/web")).toMatchObject({ code: 0 });
    await web.hasPods("1 ready");
    await web.apply({ version: "2" });

    await web.reaches("AwaitingApproval", /to 2$/);
    await web.hasPods("1 ready", "2 held");
    expect([await web.history(), seen.jobs.length]).toEqual([["Approved 1", "Succeeded 1"], 1]);
    expect((await migration(namespace, "history", "deployment/web")).stdout).toContain(":1 was approved by admin");
  });

  test("whose Job has no room in a quota beside the held pods is stuck with that cause, until there is", async (t) => {
    const { namespace, web, row } = await newAppFixture(t, postgres, {
      replicas: 2,
      extras: { "migration-approval": "required" },
    });
    const [Quota, metadata] = [kind("v1", "ResourceQuota"), { namespace, name: "few" }];
    await admin.create(Quota, { metadata, spec: { hard: { pods: "2" } } });
    await until("the quota", async () => (await admin.get(Quota, metadata)).status.used);
    // Waiting for approval makes sure that the held pods come first.
    await web.apply();
    await web.hasPods("1 held", "1 held");

    await migration(namespace, "approve", "deployment/web");

    await web.reaches("MigrationStuck");
    expect(await row("web")).toMatchObject({
      state: "Stuck",
      message: expect.stringMatching(/exceeded quota: few.*2 held pods count against the ResourceQuota/),
    });
    expect(await cli(["status", "-n", namespace])).toMatchObject({ code: 1 });
    await admin.patch(Quota, metadata, "merge", { spec: { hard: { pods: "3" } } });
    await web.hasPods("1 ready", "1 ready");
  });
});
