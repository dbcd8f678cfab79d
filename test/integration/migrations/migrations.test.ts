import { describe, expect, test } from "vitest";
import { ConfigMap, Deployment, Job } from "../../../src/kube/objects/kinds.ts";
import { controlledBy } from "../../../src/kube/objects/object.ts";
import { placeholderSettings } from "../../../src/modules/migrations/api/settings.ts";
import { renderJob } from "../../../src/modules/migrations/preview/render.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, eventsOf, kind, kubectl } from "../../support/cluster/cluster.ts";
import { endMigration, migrate, startMigration } from "../../support/cluster/fake-kubelet.ts";
import { laggingWatches } from "../../support/cluster/fault-proxy.ts";
import { underChartRole } from "../../support/cluster/operator-under-role.ts";
import { App, upstreamLabels } from "../../support/migrations/app.ts";
import { metricValue } from "../../support/runtime/runtime.ts";

const setUp = (t, ...flags) => underChartRole(t, flags);

async function forbidDeletingConfigMaps(namespace) {
  const Role = kind("rbac.authorization.k8s.io/v1", "Role");
  for (const role of await admin.list(Role, { namespace })) {
    const rules = role.rules.filter(
      ({ resources, verbs }) => !resources.includes("configmaps") || `${verbs}` !== "delete",
    );
    await admin.update(Role, { ...role, rules });
  }
}

const foreignJob = (metadata) => ({
  metadata,
  spec: {
    suspend: true,
    template: { spec: { restartPolicy: "Never", containers: [{ name: "theirs", image: "localhost/none:1" }] } },
  },
});

describe.concurrent("migrations", () => {
  test.for(["openfga", "generic"])(
    "the %s profile migrates, records, sends Events and then lets the Job expire",
    async (profile, t) => {
      const { namespace } = await setUp(t);
      const app = new App(namespace, "app", { profile });
      const deployment = await app.apply();
      await startMigration(app);
      await app.reaches("JobRunning");
      const job = await app.job();
      expect(job.spec.ttlSecondsAfterFinished).toBeUndefined();
      expect([job.metadata.ownerReferences, job.metadata.annotations["keelson.dev/owner-uid"]]).toEqual([
        undefined,
        deployment.metadata.uid,
      ]);

      await endMigration(app);
      await app.migratedTo("1");

      expect(await app.record()).toMatchObject({
        formatVersion: "1",
        version: "1",
        trigger: "",
        jobName: "app-migrate",
        jobUid: job.metadata.uid,
      });
      expect(await app.event("MigrationStarted")).toBe("Started Job app-migrate to migrate to 1");
      expect(await app.event("MigrationSucceeded")).toBe("Migrated to 1");
      expect(await until("the TTL", async () => (await app.job()).spec.ttlSecondsAfterFinished)).toBe(300);
      expect(await app.condition()).toBeUndefined();
    },
  );

  test("of two releases in a namespace, only the one that upgrades is touched", async (t) => {
    const { namespace, app, seen, writes } = await setUp(t);
    const other = new App(namespace, "other");
    for (const each of [app, other]) await each.apply().then(() => migrate(each, "1"));
    await until("the TTL", async () => (await other.job()).spec.ttlSecondsAfterFinished);
    await other.event("MigrationSucceeded");
    const before = writes().length;

    await app.apply({ version: "2" });
    await migrate(app, "2");

    expect(seen.jobs).toEqual(["app-migrate 1", "other-migrate 1", "app-migrate 2"]);
    expect(
      writes()
        .slice(before)
        .filter(({ path, body }) => `${path}${body}`.includes("other")),
    ).toEqual([]);
  });

  test("a workload that has not opted in gets no Job and no ConfigMap", async (t) => {
    const { app, seen, settled } = await setUp(t);

    await app.apply({ profile: "none" });
    await settled();

    expect([seen.jobs, await app.state(), await app.record()]).toEqual([[], undefined, undefined]);
  });

  test("scaling, a failure and an upgrade leave the spec to its owners, and applying it again shows no difference", async (t) => {
    const { namespace, writes } = await setUp(t, "--backoff-limit=0");
    const app = new App(namespace, "app", { replicas: null });
    const manifest = (version) => ({ input: JSON.stringify(app.manifest({ version })) });
    await kubectl(["apply", "--server-side", "-f", "-"], manifest("1"));
    await kubectl(["scale", "deployment/app", "-n", namespace, "--replicas=5"]);
    await endMigration(app, 1);
    await until("the condition", () => app.condition());

    await kubectl(["apply", "--server-side", "-f", "-"], manifest("2"));
    await migrate(app, "2");
    await until("the condition to clear", async () => (await app.condition()).status === "False");

    expect((await app.deployment()).spec.replicas).toBe(5);
    expect(await kubectl(["diff", "--server-side", "-f", "-"], manifest("2"))).toBe("");
    const toWorkload = writes().filter(({ path }) => path.includes("/deployments/"));
    expect(new Set(toWorkload.map(({ path }) => path.split("/deployments/")[1]))).toEqual(new Set(["app/status"]));
    expect(toWorkload.filter(({ body }) => body.includes("replicas"))).toEqual([]);
  });

  test.for([
    ["present", 300],
    ["expired", 0],
  ])("deleting the record with the Job %s causes exactly one new run", async ([, ttl], t) => {
    const { app, seen, settled } = await setUp(t, `--ttl-seconds-after-finished=${ttl}`);
    await app.apply();
    await migrate(app, "1");
    await until(
      "the Job's end",
      async () => (await app.job())?.spec.ttlSecondsAfterFinished === (ttl || undefined) && (ttl || !(await app.job())),
    );

    await admin.delete(ConfigMap, app.ref("-migration-status"));
    await migrate(app, "1");
    await settled();

    expect(seen.jobs).toEqual(["app-migrate 1", "app-migrate 1"]);
    expect(await app.record()).toMatchObject({ version: "1" });
  });

  test.for([
    ["Job", "-migrate"],
    ["ConfigMap", "-migration-status"],
    ["ConfigMap", "-migration-state"],
  ])("a foreign %s named app%s blocks until it is removed, and is never touched", async ([type, suffix], t) => {
    const { app, seen } = await setUp(t);
    const [resource, ref] = [{ Job, ConfigMap }[type], app.ref(suffix)];
    const { metadata } = await admin.create(
      resource,
      type === "Job" ? foreignJob(ref) : { metadata: ref, data: { theirs: "yes" } },
    );

    await app.apply();
    expect(await app.event("MigrationJobConflict")).toBe(
      `${type} ${ref.name} does not belong to this Deployment; rename or delete it`,
    );
    const untouched = await admin.get(resource, ref);
    expect(untouched.metadata.managedFields.map(({ manager }) => manager)).not.toContain("keelson-migrations");
    expect([untouched.metadata.uid, untouched.metadata.deletionTimestamp]).toEqual([metadata.uid, undefined]);
    expect(seen.jobs).not.toContain("app-migrate 1");

    await admin.delete(resource, ref, { propagationPolicy: "Background" });
    await migrate(app, "1");
  });

  test("a change of password or log level starts no Job, and a change of trigger does", async (t) => {
    const { app, seen, settled } = await setUp(t);
    const env = (value) => ({
      container: {
        env: [
          { name: "PASSWORD", value },
          { name: "LOG_LEVEL", value },
        ],
      },
    });
    await app.apply(env("old"));
    await migrate(app, "1");

    await app.apply(env("new"));
    await settled();
    expect(seen.jobs).toHaveLength(1);

    await app.apply({ ...env("new"), annotations: { "migration-trigger": "elsewhere" } });
    await migrate(app, "1");
    expect(await app.record()).toMatchObject({ trigger: "elsewhere" });
  });

  test("a record written by OpenFGA's operator counts as migrated", async (t) => {
    const { app, seen, operator, start } = await setUp(t);
    await operator.kill("SIGTERM");
    const ownerReferences = [controlledBy(await app.apply())];
    const data = { version: "1", trigger: "", migratedAt: "2026-01-02T03:04:05Z", jobName: "app-migrate" };
    await admin.create(ConfigMap, {
      metadata: { ...app.ref("-migration-status"), labels: upstreamLabels, ownerReferences },
      data,
    });

    await start();
    await app.migratedTo("1");

    expect([seen.jobs, await app.record()]).toEqual([[], data]);
  });

  test("a bad annotation blocks that workload alone, names the key, and ends when it is fixed", async (t) => {
    const { namespace, app, seen } = await setUp(t);
    const broken = {
      "migration-volumes": "[{]",
      "migration-sidecars": '[{"name":"proxy","imag":"x"}]',
      "migration-labels": '{"a":"b"} trailing',
      "container-name": "absent",
      "migration-service-account": "keelson",
    };
    for (const [key, value] of Object.entries(broken))
      await new App(namespace, key).apply({ annotations: { [key]: value } });
    await app.apply();
    await migrate(app, "1");

    for (const key of Object.keys(broken)) {
      expect(await new App(namespace, key).event("MigrationInvalid")).toMatch(`annotation openfga.dev/${key}: `);
      expect(await new App(namespace, key).reaches("MigrationInvalid")).toMatchObject({ phase: "Blocked" });
    }
    expect(seen.jobs).toEqual(["app-migrate 1"]);
    const fixed = new App(namespace, "migration-volumes");
    await fixed.apply();
    await migrate(fixed, "1");
  });

  test("a Job that the API server refuses is Blocked, retried with back-off, and created once it is allowed", async (t) => {
    const { namespace, app, writes } = await setUp(t);
    const [Quota, metadata] = [kind("v1", "ResourceQuota"), { namespace, name: "no-jobs" }];
    await admin.create(Quota, { metadata, spec: { hard: { "count/jobs.batch": "0" } } });
    await until("the quota", async () => (await admin.get(Quota, metadata)).status.used);
    const attempts = () => writes().filter(({ path }) => path.endsWith("/jobs"));

    await app.apply();
    expect(await app.reaches("MigrationInvalid", /exceeded quota/)).toMatchObject({ phase: "Blocked" });
    await until("a long delay", () => attempts().length > 1 && attempts().at(-1).atMs - attempts().at(-2).atMs > 1500);
    expect(attempts().length).toBeLessThan(10);
    await admin.delete(Quota, metadata);

    await migrate(app, "1");
  });

  test.for(["orphaned", "still naming the old owner"])(
    "a recreated workload migrates again though the old record is left, %s",
    async (how, t) => {
      const { namespace, app, seen, settled } = await setUp(t);
      // This cluster, like OpenShift, lets an object's owner be changed only by those who may delete it.
      const mayAdopt = how !== "orphaned";
      if (!mayAdopt) await forbidDeletingConfigMaps(namespace);
      await app.apply();
      await migrate(app, "1");
      const record = app.ref("-migration-status");
      // A finalizer stands in for a garbage collector that is behind.
      if (how !== "orphaned")
        await admin.patch(ConfigMap, record, "merge", { metadata: { finalizers: ["example.com/slow"] } });
      await admin.delete(Deployment, app.ref(""), { propagationPolicy: how === "orphaned" ? "Orphan" : "Background" });
      await until("the Deployment to go", async () => !(await app.deployment()));
      expect(await app.record()).toMatchObject({ version: "1" });

      const recreated = await app.apply();
      await migrate(app, "1");

      await settled();
      expect(seen.jobs).toHaveLength(2);
      expect((await admin.get(ConfigMap, record)).metadata).toMatchObject(
        mayAdopt
          ? { ownerReferences: [controlledBy(recreated)] }
          : { annotations: { "keelson.dev/owner-uid": recreated.metadata.uid } },
      );
    },
  );

  test.for(["the same process", "a new leader"])(
    "a workload waits for a Job of its identity that the cache of %s lacks",
    async (who, t) => {
      const { namespace, app, seen, proxy, operator, start } = await setUp(t);
      await operator.kill("SIGTERM");
      proxy.rule = laggingWatches(600_000, /jobs$/);
      await start();
      if (who === "a new leader") {
        // The last leader's Job, which came after this one's cache had stopped following.
        await admin.create(Job, renderJob(app.manifest(), placeholderSettings));
      } else await app.apply();
      await until("the Job", () => app.job());
      const twin = new App(namespace, "twin");

      await twin.apply();

      await twin.reaches("AwaitingTurn");
      expect(seen.jobs).toHaveLength(1);
    },
  );

  test("the namespace's Jobs are listed once by each label, however many workloads with identities of their own migrate", async (t) => {
    const { namespace, proxy } = await setUp(t);
    proxy.seen.length = 0;
    const apps = ["a", "b", "c"].map(
      (name) => new App(namespace, name, { annotations: { "migration-trigger": name } }),
    );

    await Promise.all(apps.map((app) => app.apply()));

    await Promise.all(apps.map((app) => app.reaches("JobStarting")));
    const selectors = proxy.lists("jobs").map(({ query }) => query.get("labelSelector"));
    expect([selectors.length, new Set(selectors).size]).toEqual([2, 2]);
  });

  test("a success is recorded even if someone deletes its Job at once", async (t) => {
    const { app, seen, proxy } = await setUp(t);
    await app.apply();
    await startMigration(app);
    await app.reaches("JobRunning");
    proxy.rule = ({ isWatch, method, path }) =>
      !isWatch && method === "GET" && path.endsWith("/app-migrate") ? { status: 404 } : undefined;

    await endMigration(app);
    await app.migratedTo("1");

    expect(seen.jobs).toHaveLength(1);
  });

  test("with logTail, a failure is reported with its exit code and output, without the password", async (t) => {
    const { app, namespace, operator } = await setUp(t, "--backoff-limit=0", "--migration-log-tail");
    await app.apply();

    await endMigration(app, 3, "cannot open postgres://app:hunter2@db/app");

    const logs = `kubectl logs ${(await app.jobPods())[0].metadata.name} -c migrate-database -n ${namespace}`;
    const message = `Migration to 1 failed (attempt 1, BackoffLimitExceeded): container migrate-database exited with code 3. See its log: ${logs}. It ends: cannot open postgres://***@db/app`;
    expect(await app.event("MigrationFailed")).toBe(message);
    expect(await until("the condition", () => app.condition())).toMatchObject({
      status: "True",
      reason: "MigrationJobFailed",
      message: `${message}. New pods are not held: the gate is off in this install of Keelson`,
    });
    expect(JSON.stringify(await app.state()) + operator.stderr).not.toContain("hunter2");
    expect(await eventsOf(namespace, "app", "MigrationFailed")).toHaveLength(1);
  });

  test("in a steady state, going over every workload again writes nothing", async (t) => {
    const { namespace, app, operator, start, writes } = await setUp(t);
    const [advised, blocked] = [
      new App(namespace, "advised", { version: "latest" }),
      new App(namespace, "blocked", { annotations: { "container-name": "x" } }),
    ];
    for (const each of [app, advised, blocked]) await each.apply();
    await Promise.all([
      migrate(app, "1"),
      migrate(advised, "latest"),
      blocked.reaches("MigrationInvalid"),
      advised.event("MigrationAdvice"),
    ]);
    await until(
      "the TTLs",
      async () => (await app.job()).spec.ttlSecondsAfterFinished && (await advised.job()).spec.ttlSecondsAfterFinished,
    );
    await operator.kill("SIGTERM");
    const before = writes().length;

    const restarted = await start();
    const reconciles = async () =>
      metricValue(
        await (await restarted.get("metrics", "/metrics")).text(),
        "controller_runtime_reconcile_total",
        'controller="migration"',
      );
    await until("each of the three Deployments", async () => (await reconciles()) >= 3);
    expect(await restarted.kill("SIGTERM")).toBe(0);

    expect(writes().slice(before)).toEqual([]);
  });
});
