/** One install with every module, on a cluster of its own. Each test builds on those before it. */
import { readFile } from "node:fs/promises";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { readManifests } from "../../../src/cli/input/files.ts";
import {
  ConfigMap,
  CustomResourceDefinition,
  Deployment,
  Lease,
  Pod,
  Secret,
  ServiceAccount,
} from "../../../src/kube/objects/kinds.ts";
import { Patch } from "../../../src/modules/patches/api/kind.ts";
import { Operator } from "../../../src/modules/pipelines/api/kind.ts";
import { notesValues } from "../../../tools/cluster/commands.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, cli, cluster, helm, kind, kubectl, newNamespace } from "../../support/cluster/cluster.ts";
import { installChart, sharedPostgres } from "../../support/cluster/installed.ts";
import { startPrometheus } from "../../support/cluster/prometheus.ts";
import { App } from "../../support/migrations/app.ts";
import { clusterIssuerCrd } from "../../support/patches/issuers.ts";
import { RedkeyFixture } from "../../support/redkey/redkey-fixture.ts";

const file = { onTestFinished: afterAll };
const restricted = { "pod-security.kubernetes.io/enforce": "restricted" };
const [home, shop] = [await newNamespace(file, restricted), await newNamespace(file, restricted)];
const values = [
  "replicaCount=2,resources.requests.cpu=1m,metrics.enabled=true,podDisruptionBudget.enabled=true",
  "pipelines.enabled=true,redkey.enabled=true",
  "crdGuard.enabled=true,crdGuard.failurePolicy=Fail,crdGuard.groups={rollback.example.com}",
].map((value) => `--set=${value}`);
const install = (...more) =>
  installChart(home, "--wait", "-f", "examples/issuer/chart-values/values.yaml", ...values, ...more);
await install();
afterAll(async () => {
  // Only a running operator can take its finalizers off.
  await kubectl(["scale", "deployments", "--all", "--replicas=1", "-n", home]);
  await kubectl(["delete", "rk,deployments", "--all", "-n", shop]);
  await kubectl(["delete", "operators.dcontroller.io", "--all"]);
  await helm(["uninstall", "keelson", "-n", home, "--wait"]);
});
const [prometheus, postgres] = [await startPrometheus(file, home), await sharedPostgres(afterAll)];
const [cache, sessions] = [new RedkeyFixture(shop, "cache"), new RedkeyFixture(shop, "sessions")];
await sessions.volumes(file, 6, "");

const apply = async (...files) => {
  for (const one of files) {
    const objects = await readManifests([inRepository(`examples/${one}`)]);
    const where = objects.some(({ object }) => object.metadata.namespace) ? [] : ["-n", shop];
    await until(`${one} to be applied`, () => kubectl(["apply", ...where, "-f", `examples/${one}`]));
  }
};
const notes = (tag) =>
  helm([
    ...["upgrade", "--install", "notes", "examples/notes/chart", "-n", shop, ...notesValues(cluster.images)],
    `--set-string=image.tag=${tag}`,
  ]);
const statusOfAll = async () => JSON.parse((await cli(["status", "-A", "-o=json"])).stdout);
const reaches = (name, expected) =>
  until(
    `${name} to be ${JSON.stringify(expected)}`,
    async () => {
      const found = (await statusOfAll()).find((one) => one.name === name);
      expect(found).toMatchObject(expected);
      return found;
    },
    { timeoutMs: 240_000, everyMs: 1000 },
  );
const bucket = async () =>
  (await admin.get(kind("storage.k8s.io/v1", "StorageClass"), { name: "encrypted" })).metadata.annotations?.[
    "backup.example.com/bucket"
  ];
const configHash = async () =>
  (await admin.get(Deployment, { namespace: shop, name: "notes" })).spec.template.metadata.annotations[
    "example.com/config-hash"
  ];
const setColour = (colour) =>
  admin.apply(ConfigMap, { metadata: { namespace: shop, name: "settings" }, data: { colour } });
async function doctor() {
  const { code, stdout, stderr } = await cli(["doctor", "-o=json"]);
  expect(stderr).toBe("");
  const checks = JSON.parse(stdout);
  return { code, checks, problems: checks.filter(({ result }) => result !== "ok") };
}

test("the examples of every module run side by side", async () => {
  await admin.create(Secret, {
    metadata: { namespace: shop, name: "sessions-password" },
    stringData: { password: "example-only" },
  });
  await apply("redkey/cache.yaml", "redkey/sessions.yaml");
  await notes("1");
  const database = await postgres.newDatabase();
  for (const [tool, scheme] of [
    ["golang-migrate", "postgres"],
    ["alembic", "postgresql+psycopg2"],
  ]) {
    const url = `${database.url().replace("postgres", scheme)}?sslmode=disable`;
    await admin.apply(Secret, { metadata: { namespace: shop, name: "database" }, stringData: { url } });
    await apply(`${tool}/deployment.yaml`);
    await new App(shop, `${tool}-app`).migratedTo("1.0.0");
    await postgres.sql(database.name, "DROP TABLE orders");
  }
  await new App(shop, "notes").migratedTo("1");

  for (const folder of ["cluster-setting", "per-namespace"])
    await apply(...["given", "rbac", "patch"].map((one) => `${folder}/${one}.yaml`));
  await until("the setting", async () => (await bucket()) === "backups-eu-1");
  await until(
    "the team",
    async () => (await admin.get(ServiceAccount, { namespace: "tenants", name: "default" })).metadata.labels,
  );

  await admin.create(CustomResourceDefinition, clusterIssuerCrd);
  await apply("issuer/given.yaml", "issuer/issuer.yaml");
  expect((await admin.get(kind("cert-manager.io/v1", "ClusterIssuer"), { name: "public" })).spec.acme.email).toBe(
    "platform@example.com",
  );

  await apply("config-deployment/crd.yaml", "config-deployment/operator.yaml", "service-health/operator.yaml");
  await setColour("blue");
  const link = { metadata: { namespace: shop, name: "notes" }, spec: { configMap: "settings", deployment: "notes" } };
  await until("the link", () => admin.create(kind("dcontroller.io/v1alpha1", "ConfigDeployment"), link));
  await until("the hash", configHash);
  await kubectl(["label", "service", "notes", "-n", shop, "example.com/report-health=true"]);
  await until("the view", async () =>
    (await cli(["view", "get", "health", "notes", "-n", shop, "-o=json"])).stdout.includes('"ready": true'),
  );

  await apply("crd-rollback/new.yaml", "crd-rollback/databases.yaml");
  await expect(kubectl(["apply", "-f", "examples/crd-rollback/old.yaml"])).rejects.toThrow(
    "would erase spec.backupSchedule",
  );

  sessions.password = "example-only";
  for (const redkey of [cache, sessions]) await redkey.untilHealed(3, 1);
  expect(await sessions.names("pvc")).toHaveLength(6);
  const all = await until("all to be ready", async () => {
    const found = await statusOfAll();
    expect(found.filter(({ state }) => state !== "Ready")).toEqual([]);
    return found;
  });
  expect(
    all
      .map(({ kind }) => kind)
      .sort()
      .join(),
  ).toBe("Deployment,Deployment,Deployment,Deployment,Operator,Operator,Patch,Patch,Redkey,Redkey");
  expect((await cli(["status", "-A"])).code).toBe(0);
});

test("the recipes whose images cannot be had here get as far as an admitted pod", async () => {
  for (const tool of ["prisma", "rails", "flyway"]) {
    await apply(`${tool}/deployment.yaml`);
    const [pod] = await until(`${tool}'s pod`, async () => {
      const pods = await new App(shop, `${tool}-app`).jobPods();
      return pods.length > 0 && pods;
    });
    expect(pod.spec.securityContext.runAsNonRoot).toBe(true);
    await admin.delete(Deployment, { namespace: shop, name: `${tool}-app` });
  }
});

test("doctor finds nothing wrong, and has been through each webhook", async () => {
  const { code, checks, problems } = await doctor();
  expect([code, problems]).toEqual([0, []]);
  const subjects = (check) => checks.filter((one) => one.check === check).map(({ message }) => message);
  expect(
    subjects("webhook")
      .map((message) => message.split(".")[0])
      .sort(),
  ).toEqual(["annotated", "best-effort", "crd-guard", "inject", "openfga", "redkey-eviction", "strict"]);
  expect([subjects("leader").length, subjects("crds").length, subjects("rights").length]).toEqual([5, 5, 2]);
});

test("helm upgrade replaces every pod, drops no admission request, keeps the certificates and restarts no workload", async () => {
  const uids = async (namespace) =>
    (await admin.list(Pod, { namespace }))
      .filter(({ metadata }) => !metadata.deletionTimestamp)
      .map(({ metadata }) => metadata.uid);
  const servers = async () => [...(await cache.pods()), ...(await sessions.pods())].map(({ metadata }) => metadata.uid);
  const certificates = async () =>
    (await admin.list(Secret, { namespace: home })).flatMap(({ data }) => data?.["tls.crt"] ?? []);
  const before = { pods: await uids(home), servers: await servers(), certificates: await certificates() };
  const gated = { metadata: { namespace: shop, name: "p", labels: { "keelson.dev/migration-gate": "strict" } } };
  const issuer = { metadata: { name: "probe", annotations: { "redhat-cop.redhat.io/patch": "spec: {a: b}" } } };
  const answers = [];
  let isDone = false;
  const load = (async () => {
    while (!isDone) {
      const annotations = { "keelson.dev/probe": "/migration-gate" };
      answers.push(
        await admin
          .create(Pod, { metadata: { ...gated.metadata, annotations } }, { dryRun: true })
          .catch(({ message }) => message.replace(/.*: /, "")),
      );
      answers.push(
        await admin
          .create(kind("cert-manager.io/v1", "ClusterIssuer"), issuer, { dryRun: true })
          .then(({ spec }) => spec.a, String),
      );
    }
  })();

  await install("--set-string=podAnnotations.round=2");
  await until("the old pods to go", async () => (await admin.list(Pod, { namespace: home })).length === 4);
  isDone = true;
  await load;

  expect([...new Set(answers)]).toEqual(["the probe has reached Keelson", "b"]);
  expect((await uids(home)).filter((uid) => before.pods.includes(uid))).toEqual([]);
  expect([await servers(), await certificates()]).toEqual([before.servers, before.certificates]);
  expect(before.certificates).toHaveLength(2);
});

test("with every leader deleted, each module takes the next change", async () => {
  const leaders = () =>
    until("a leader for each Lease", async () => {
      const holders = (await admin.list(Lease, { namespace: home })).map(
        ({ spec }) => spec.holderIdentity?.split("_")[0],
      );
      return holders.every(Boolean) && [...new Set(holders)];
    });
  const [old, hash] = [await leaders(), await configHash()];
  await cache.cli(0, "-c", "set", "kept", "yes");
  for (const name of old) await admin.delete(Pod, { namespace: home, name });

  await notes("2");
  await admin.patch(Secret, { namespace: "storage", name: "backup-target" }, "merge", {
    stringData: { bucket: "moved" },
  });
  await setColour("green");
  await cache.change({ primaries: 4 });

  await new App(shop, "notes").migratedTo("2");
  await until("the new setting", async () => (await bucket()) === "moved");
  await until("the new hash", async () => (await configHash()) !== hash);
  await cache.untilHealed(4, 1);
  expect(await cache.cli(0, "-c", "get", "kept")).toContain("yes");
  expect((await leaders()).filter((name) => old.includes(name))).toEqual([]);
  await kubectl(["wait", "--for=condition=Ready", "pods", "--all", "-n", home]);
  expect((await doctor()).problems).toEqual([]);
});

test("what gets stuck shows in status with its cause and its fix, and fires its alert", async () => {
  for (const alert of ["MigrationFailing", "PatchContested", "PatchFailing", "ClusterUnhealthy", "WatchStale", "Down"])
    expect(await prometheus.firing(`Keelson${alert}`)).toEqual([]);
  await notes("3");
  await admin.delete(Secret, { namespace: shop, name: "sessions-password" });
  await admin.create(Patch, {
    metadata: { namespace: shop, name: "orphan" },
    spec: { serviceAccountRef: { name: "nobody" } },
  });
  const reader = { name: "read", sources: [{ apiGroup: "", kind: "Secret" }], pipeline: [], target: { kind: "Out" } };
  await admin.create(Operator, { metadata: { name: "nosy" }, spec: { controllers: [reader] } });
  const undo = { metadata: { annotations: { "backup.example.com/bucket": "mine" } } };
  await until("a fight", async () => {
    await admin.patch(kind("storage.k8s.io/v1", "StorageClass"), { name: "encrypted" }, "merge", undo);
    return (
      (await admin.get(Patch, { namespace: "storage", name: "backup-bucket" })).status.conditions[0].reason ===
      "Contested"
    );
  });

  const stuck = (reason, message, fix) => ({
    state: "Stuck",
    reason,
    message: expect.stringMatching(message),
    fix: expect.stringMatching(fix),
  });
  const fires = (alert, name) =>
    until(`${alert} to fire for ${name}`, async () =>
      (await prometheus.firing(`Keelson${alert}`)).some((labels) => labels.name === name),
    );
  await reaches("backup-bucket", stuck("Contested", /test/, /other writer/));
  await fires("PatchContested", "backup-bucket");
  await reaches("notes", stuck("AttemptsExhausted", /exit/, /keelson migration retry deployment\/notes/));
  await reaches("orphan", stuck("ServiceAccountNotFound", /nobody/, /kubectl create serviceaccount nobody/));
  await reaches("nosy", stuck("NotReady", /access denied.*secrets/, /Grant/));
  await reaches("sessions", stuck("SecretNotFound", /sessions-password/, /Restore the Secret/));
  for (const [alert, name] of Object.entries({
    MigrationFailing: "notes",
    PatchFailing: "orphan",
    ControllerNotReady: "nosy",
    ClusterUnhealthy: "sessions",
  }))
    await fires(alert, name);
  await reaches("notes-worker", stuck("AwaitedMigrationStuck", /deployment\/notes/, /that workload/));
  expect((await prometheus.firing("KeelsonMigrationFailing"))[0].namespace).toBe(shop);
  expect((await cli(["status", "-A"])).code).toBe(1);
});

test("every query of the dashboard and of the watch alert finds data", async () => {
  const { panels } = JSON.parse(await readFile(inRepository("charts/keelson/files/dashboard.generated.json"), "utf8"));
  const { groups } = parse(await readFile(inRepository("charts/keelson/files/alerts.yaml"), "utf8"));
  const stale = groups[0].rules.find(({ alert }) => alert === "KeelsonWatchStale").expr.replace(/> \d+$/, ">= 0");
  const queries = [stale, ...panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr))];
  expect(queries.length).toBeGreaterThan(15);
  for (const query of queries) {
    const expression = query.replaceAll("$job", "keelson").replaceAll("$__rate_interval", "10m");
    await until(`data for ${query}`, async () =>
      (await prometheus.query(expression)).some(({ value }) => value[1] !== "NaN"),
    );
  }
});

test("with no pods, the alerts say that nobody leads, and doctor says why", async () => {
  await until("each Lease to have a leader", async () => (await prometheus.firing("KeelsonNoLeader")).length === 0);
  await kubectl(["scale", "deployments", "--all", "--replicas=0", "-n", home]);

  await until("five Leases", async () => (await prometheus.firing("KeelsonNoLeader")).length === 5);
  await until("KeelsonDown", async () => (await prometheus.firing("KeelsonDown")).length === 1);
  const { code, problems } = await doctor();
  expect(code).toBe(1);
  const count = (pattern) => problems.filter(({ message }) => pattern.test(message)).length;
  expect([/scaled to 0/, /nobody renews/, /cannot be called/, /went on without it/].map(count)).toEqual([2, 5, 4, 3]);
});
