import { afterAll, describe, expect, test } from "vitest";
import { Pod } from "../../src/kube/objects/kinds.ts";
import { run } from "../../tools/common/shell.ts";
import { until } from "../../tools/common/wait.ts";
import { loadImageName, mysqlImageName, openfgaVersions } from "../../tools/image/workloads.ts";
import { packages } from "../../tools/pinned-programs/catalog.ts";
import { program } from "../../tools/pinned-programs/install.ts";
import { admin, cluster, kubectl, newNamespace } from "../support/cluster/cluster.ts";
import { sharedPostgres } from "../support/cluster/installed.ts";
import { App, watchJobs } from "../support/migrations/app.ts";
import { builtOpenfgaChart } from "../support/migrations/openfga-chart.ts";

const { old, current } = openfgaVersions;
const [postgres, chart] = await Promise.all([sharedPostgres(afterAll), builtOpenfgaChart(afterAll)]);
const onPostgres = (database) => ({ datastore: { engine: "postgres", uri: database.url() } });
const schemaVersion = async (database) =>
  Number(await postgres.sql(database.name, "SELECT max(version_id) FROM goose_db_version"));

async function setUp(t, helmPackage = "helm") {
  t.skip(cluster.withoutWorkloads !== undefined, cluster.withoutWorkloads);
  const namespace = await newNamespace(t);
  const path = await program(packages[helmPackage]);
  const helm = (args, input?) =>
    run(path, [...args, "-n", namespace, "--wait"], { env: { KUBECONFIG: cluster.kubeconfig }, input });
  const keelson = { image: cluster.images.operator, resources: { requests: { cpu: "1m" } } };
  const deploy = (release, values) =>
    helm(
      ["upgrade", "--install", release, chart, "-f", "-"],
      JSON.stringify({ ...values, keelson: { ...keelson, ...values.keelson } }),
    );
  return { namespace, helm, deploy, seen: await watchJobs(t, namespace), app: new App(namespace, "a-openfga") };
}

async function startPod(namespace, name, container, port) {
  const readinessProbe = { tcpSocket: { port }, periodSeconds: 1 };
  const spec = {
    containers: [{ name, readinessProbe, volumeMounts: [{ name: "data", mountPath: "/data" }], ...container }],
    volumes: [{ name: "data", emptyDir: {} }],
    terminationGracePeriodSeconds: 1,
  };
  await until("the default account", () => admin.create(Pod, { metadata: { namespace, name }, spec }));
  await kubectl(["wait", `pod/${name}`, "-n", namespace, "--for=condition=Ready", "--timeout=4m"]);
  return (await admin.get(Pod, { namespace, name })).status.podIP;
}

describe.concurrent("OpenFGA through its chart", () => {
  test.for([
    ["postgres", "helm"],
    ["postgres", "helm3"],
    ["mysql", "helm"],
    ["mysql", "helm3"],
  ])("on an empty %s, %s install --wait gives one Job, a record and a Ready pod", async ([engine, helmPackage], t) => {
    const { namespace, deploy, seen, app } = await setUp(t, helmPackage);
    const uri =
      engine === "mysql"
        ? `app:example-only@tcp(${await startPod(namespace, "mysql", { image: mysqlImageName }, 3306)})/app?parseTime=true`
        : (await postgres.newDatabase()).url();

    await deploy("a", { datastore: { engine, uri } });
    await app.migratedTo(current);

    expect([seen.jobs, (await app.record()).version]).toEqual([[`a-openfga-migrate ${current}`], current]);
    expect((await app.deployment()).status.readyReplicas).toBe(1);
  });

  test("the memory engine gets no Job; of two releases, only the one that changes database is migrated again", async (t) => {
    const { namespace, deploy, seen, app } = await setUp(t);
    const [first, second, empty] = [
      await postgres.newDatabase(),
      await postgres.newDatabase(),
      await postgres.newDatabase(),
    ];
    const central = { keelson: { enabled: false } };
    const other = new App(namespace, "b-openfga");
    await Promise.all([
      deploy("a", onPostgres(first)),
      deploy("b", { ...onPostgres(second), ...central }),
      deploy("memory", central),
    ]);
    await Promise.all([app.migratedTo(current), other.migratedTo(current)]);
    await until("its revision to be cleared", async () => JSON.parse((await other.state()).clearedRevisions)[0]);
    const [before, untouched] = [await app.record(), [await other.record(), await other.state()]];

    await postgres.sql("postgres", `CREATE ROLE ${first.name} SUPERUSER LOGIN PASSWORD 'rotated'`);
    await deploy("a", {
      datastore: { engine: "postgres", uri: first.url().replace("postgres:example-only", `${first.name}:rotated`) },
      log: { level: "warn" },
    });
    expect(seen.jobs).toHaveLength(2);

    await deploy("a", onPostgres(empty));
    await until("the new record", async () => (await app.record()).trigger !== before.trigger);

    expect(await schemaVersion(empty)).toBe(await schemaVersion(first));
    expect(seen.jobs.map((job) => job.split("-")[0]).sort()).toEqual(["a", "a", "b"]);
    expect([await other.record(), await other.state()]).toEqual(untouched);
  });
});

test("an upgrade under load gives no wrong answer and a valid index; a rollback runs the older Job and keeps the schema", async (t) => {
  const { namespace, helm, deploy, seen, app } = await setUp(t);
  const database = await postgres.newDatabase();
  const values = (tag) => ({
    ...onPostgres(database),
    image: { tag },
    replicaCount: 2,
    log: { level: "warn" },
    requestTimeout: "30s",
    migration: { gate: "best-effort" },
    keelson: { migrations: { gate: { enabled: true } } },
  });
  const hasValidIndex = () =>
    postgres.sql(database.name, "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass('idx_user_lookup')");
  const settled = () =>
    until(
      "the old pods to go",
      async () =>
        (await admin.list(Pod, { namespace, labelSelector: { matchLabels: { "app.kubernetes.io/name": "openfga" } } }))
          .length === 2,
      { everyMs: 500 },
    );
  const counts = async () =>
    JSON.parse(await kubectl(["get", "--raw", `/api/v1/namespaces/${namespace}/pods/load:8080/proxy/`]));
  await deploy("a", values(old));
  await app.migratedTo(old);
  expect([await schemaVersion(database), await hasValidIndex()]).toEqual([5, ""]);
  await startPod(namespace, "load", { image: loadImageName, args: ["http://a-openfga:8080"] }, 8080);
  // A freshly filled table has no statistics, and its queries are planned badly until it does.
  await postgres.sql(database.name, "ANALYZE");
  const before = await counts();

  await deploy("a", values(current));
  await app.migratedTo(current);
  await settled();

  const after = await counts();
  const checks = after.allowed + after.denied - before.allowed - before.denied;
  const seconds = after.seconds - before.seconds;
  console.log(
    `Upgrade over ${after.tuples} tuples: ${checks} checks in ${seconds.toFixed(0)} s (${(checks / seconds).toFixed(0)}/s), ${after.wrong} wrong, ${after.failed} failed`,
  );
  expect(after).toMatchObject({ wrong: 0, failed: 0, lastFailure: "" });
  expect(Math.min(after.allowed - before.allowed, after.denied - before.denied)).toBeGreaterThan(0);
  const upgraded = await schemaVersion(database);
  expect([upgraded > 5, await hasValidIndex()]).toEqual([true, "t"]);

  await helm(["rollback", "a"]);
  await app.migratedTo(old);
  await settled();

  expect([await schemaVersion(database), await hasValidIndex()]).toEqual([upgraded, "t"]);
  expect(seen.jobs).toEqual([old, current, old].map((version) => `a-openfga-migrate ${version}`));
  expect(await counts()).toMatchObject({ wrong: 0, failed: 0 });
});
