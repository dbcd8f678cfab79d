import { afterAll, describe, expect, test } from "vitest";
import { Lease, Pod } from "../../src/kube/objects/kinds.ts";
import { leaseName } from "../../src/runtime/manager/leader-election.ts";
import { until } from "../../tools/common/wait.ts";
import { admin, eventsOf, kubectl, newNamespace, tokenOf, writeKubeconfig } from "../support/cluster/cluster.ts";
import { laggingWatches } from "../support/cluster/fault-proxy.ts";
import { sharedPostgres, withKeelson } from "../support/cluster/installed.ts";
import { startOperator } from "../support/common/processes.ts";
import { Postgres } from "../support/migrations/postgres.ts";
import { newProxy } from "../support/runtime/runtime.ts";

const postgres = await sharedPostgres(afterAll);
const operatorPods = (namespace) =>
  admin.list(Pod, { namespace, labelSelector: { matchLabels: { "app.kubernetes.io/name": "keelson" } } });
const failedAtMs = (job) =>
  Date.parse(job.status.conditions.find(({ type }) => type === "FailureTarget").lastTransitionTime);

async function scaleOperator(namespace, replicas) {
  await kubectl(["scale", "deployment/keelson", "-n", namespace, `--replicas=${replicas}`]);
  await until("the operator's pods", async () => (await operatorPods(namespace)).length === replicas, { everyMs: 500 });
}

async function nextJob(app, before) {
  const isNew = (job) => job !== undefined && job.metadata.uid !== before.metadata.uid && job;
  return until("the next Job", async () => isNew(await app.job()), { timeoutMs: 180_000, everyMs: 300 });
}

/** For faults between the operator and the API server: it runs as a process behind a proxy, under the chart's Role. */
async function behindProxy(t, ...flags) {
  const [installed, proxy] = [await withKeelson(t, postgres, ["replicaCount=0"]), await newProxy(t)];
  const kubeconfig = await writeKubeconfig(t, proxy.access, { token: await tokenOf(installed.namespace, "keelson") });
  const start = () => {
    const operator = startOperator(kubeconfig, installed.namespace, ...flags);
    t.onTestFinished(() => operator.kill());
    return operator;
  };
  return { ...installed, proxy, start };
}

describe.concurrent("migrations under faults", () => {
  test("with the database down and the operator restarted meanwhile, the retry comes after 60 s and clears the condition", async (t) => {
    const { namespace, app, seen } = await withKeelson(t, postgres, ["migrations.job.backoffLimit=0"]);
    const late = new Postgres(await newNamespace(t));
    await app.apply({
      container: { env: [{ name: "DATABASE_URL", value: `postgres://postgres:example-only@${late.host}/postgres` }] },
    });
    await app.reaches("MigrationJobFailed", /exited with code 1/);
    const failed = await app.job();
    expect(await until("the condition", () => app.condition())).toMatchObject({
      status: "True",
      reason: "MigrationJobFailed",
    });

    await scaleOperator(namespace, 0);
    await Promise.all([scaleOperator(namespace, 1), late.start()]);
    const retry = await nextJob(app, failed);
    await app.migratedTo("1");

    expect(Date.parse(retry.metadata.creationTimestamp) - failedAtMs(failed)).toBeGreaterThanOrEqual(60_000);
    await until("the condition to clear", async () => (await app.condition()).status === "False");
    expect(await app.condition()).toMatchObject({ status: "False", reason: "MigrationSucceeded" });
    expect([await app.history(), seen.jobs.length]).toEqual([["Failed 1", "Succeeded 1"], 2]);
    expect(await eventsOf(namespace, "app", "MigrationFailed")).toHaveLength(1);
  });

  test("with a TTL of 0 and a lagging cache, a failed Job is kept 60 s and the success is recorded once", async (t) => {
    const { app, database, seen, proxy, start } = await behindProxy(
      t,
      "--ttl-seconds-after-finished=0",
      "--backoff-limit=0",
    );
    proxy.rule = laggingWatches(3000);
    start();
    await postgres.sql("postgres", `ALTER DATABASE ${database.name} ALLOW_CONNECTIONS false`);
    await app.apply();
    await app.reaches("MigrationJobFailed");
    const failed = await app.job();

    await postgres.sql("postgres", `ALTER DATABASE ${database.name} ALLOW_CONNECTIONS true`);
    const retry = await nextJob(app, failed);
    await app.migratedTo("1");
    await until("the Job to expire", async () => !(await app.job()));
    await app.apply({ extras: { "migration-marker": "" } });
    await until("the cache to catch up", async () => (await app.state()).advice.includes("migration-marker"));

    expect(Date.parse(retry.metadata.creationTimestamp) - failedAtMs(failed)).toBeGreaterThanOrEqual(60_000);
    expect([await app.history(), seen.jobs.length]).toEqual([["Failed 1", "Succeeded 1"], 2]);
    expect(
      proxy.seen.filter(
        ({ isWrite, query, body }) => isWrite && !query.has("dryRun") && body.includes('"name":"app-migration-status"'),
      ),
    ).toHaveLength(1);
  });

  test("killed after each write in turn, the operator reaches the same end, and never has two live pods", async (t) => {
    const { app, database, seen, proxy, start } = await behindProxy(t, "--backoff-limit=0");
    const killedAfter = [];
    let operator = start();
    proxy.rule = ({ isWrite, method, path, query }) => {
      // Events travel beside the other writes; refusing them makes each kill fall right after one write that counts.
      if (path.includes("/events")) return { status: 403 };
      if (!isWrite || query.has("dryRun")) return undefined;
      const insteadOfAnswer = async () => {
        await operator.kill();
        killedAfter.push(`${method} ${path.split("/").slice(-2).join("/").replace(app.namespace, "")}`);
        if (proxy.rule !== stopKilling) operator = start();
      };
      return { insteadOfAnswer };
    };
    const stopKilling = () => undefined;
    t.onTestFinished(() => {
      proxy.rule = stopKilling;
    });

    await app.apply();
    await app.migratedTo("1");
    await app.apply({ version: "3" });
    await until("the condition", () => app.condition(), { timeoutMs: 180_000 });
    await app.apply({ version: "2" });
    await app.migratedTo("2");
    await until(
      "the last writes",
      async () => (await app.job()).spec.ttlSecondsAfterFinished && (await app.condition()).status === "False",
    );

    expect(seen).toEqual({ jobs: ["app-migrate 1", "app-migrate 3", "app-migrate 2"], mostLivePods: 1 });
    expect([await app.history(), await database.schemaVersion()]).toEqual([
      ["Succeeded 1", "Failed 3", "Succeeded 2"],
      2,
    ]);
    expect([...new Set(killedAfter)].sort()).toEqual([
      "DELETE jobs/app-migrate",
      "PATCH app/status",
      "PATCH jobs/app-migrate",
      "POST /configmaps",
      "POST /jobs",
      "PUT configmaps/app-migration-state",
      "PUT configmaps/app-migration-status",
    ]);
  });

  test("a Job that ends while the operator is down is recorded, not run again", async (t) => {
    const { namespace, app, database, seen } = await withKeelson(t, postgres);
    const release = await database.hold();
    await app.apply();
    await app.reaches("JobRunning");

    await scaleOperator(namespace, 0);
    await release();
    await until("the Job's end", async () => (await app.job()).status.completionTime);
    expect(await app.record()).toBeUndefined();
    await scaleOperator(namespace, 1);
    await app.migratedTo("1");

    expect(seen.jobs).toEqual(["app-migrate 1"]);
  });

  test("of two replicas, the leader dies in the middle of a run, and there is one Job", async (t) => {
    const { namespace, app, database, seen } = await withKeelson(t, postgres, ["replicaCount=2"]);
    const holder = async () =>
      (await admin.get(Lease, { namespace, name: leaseName("migrations", [namespace]) })).spec.holderIdentity;
    const release = await database.hold();
    await app.apply();
    await app.reaches("JobRunning");
    const leader = await holder();

    await kubectl(["delete", "pod", leader.split("_")[0], "-n", namespace, "--grace-period=0", "--force"]);
    await until("another leader", async () => ![leader, ""].includes(await holder()), { everyMs: 500 });
    await release();
    await app.migratedTo("1");

    expect(seen).toEqual({ jobs: ["app-migrate 1"], mostLivePods: 1 });
  });
});
