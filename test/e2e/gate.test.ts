import { afterAll, describe, expect, test } from "vitest";
import { Deployment, MutatingWebhookConfiguration, Pod, Secret } from "../../src/kube/objects/kinds.ts";
import { until } from "../../tools/common/wait.ts";
import { admin, cluster, kind, kubectl, migration } from "../support/cluster/cluster.ts";
import { sharedPostgres, withKeelson } from "../support/cluster/installed.ts";
import { volumeFor } from "../support/cluster/volumes.ts";
import { App } from "../support/migrations/app.ts";

const postgres = await sharedPostgres(afterAll);

async function setUp(t, shape = {}, ...values) {
  const installed = await withKeelson(t, postgres, values);
  const { namespace, database } = installed;
  const container = {
    env: database.env(),
    // Ready on any schema, so that nothing but the gate holds a pod back.
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
    lifecycle: { preStop: { sleep: { seconds: 5 } } },
    ...shape.container,
  };
  const app = new App(namespace, "app", {
    profile: "generic",
    gate: "strict",
    replicas: 2,
    spec: { strategy: { rollingUpdate: { maxUnavailable: 0 } } },
    ...shape,
    container,
  });
  // The Service's route to the webhook may come a moment after its pod is Ready.
  const probe = {
    metadata: { namespace, name: "probe", labels: { "keelson.dev/migration-gate": "strict" } },
    spec: { containers: [{ name: "a", image: "a" }] },
  };
  await until("the webhook", async () => (await admin.create(Pod, probe, { dryRun: true })).spec.schedulingGates);
  return { ...installed, app };
}

describe.concurrent("the gate with real pods", () => {
  test("a failing migration and then a fixed one cost no request, and no new pod is scheduled until then", async (t) => {
    const { namespace, app, database } = await setUp(t, {}, "replicaCount=2");
    await app.apply({ version: "2" });
    await app.hasPods("2 ready", "2 ready");
    await admin.create(kind("v1", "Service"), {
      metadata: app.ref(""),
      spec: { selector: { app: "app" }, ports: [{ port: 8080 }] },
    });
    const client = `const counts = { ok: 0, failed: 0 };
      http.createServer((_, out) => out.end(JSON.stringify(counts))).listen(8080);
      const get = () => new Promise((done) => http.get("http://app:8080/", { agent: false }, (r) => done(r.resume().statusCode === 200)).on("error", () => done(false)));
      (async () => { for (let n = 0; n < 20000; n++) { if (await get()) counts.ok++; else if (counts.ok) counts.failed++; await new Promise((r) => setTimeout(r, 20)); } })()`;
    const spec = {
      terminationGracePeriodSeconds: 0,
      containers: [{ name: "client", image: `${cluster.images.notes}:1`, command: ["node", "-e", client] }],
    };
    await admin.create(Pod, { metadata: { namespace, name: "client" }, spec });
    const counts = async () =>
      JSON.parse(await kubectl(["get", "--raw", `/api/v1/namespaces/${namespace}/pods/client:8080/proxy/`]));
    await until("traffic", async () => (await counts()).ok > 0, { everyMs: 500 });

    await app.apply({ version: "3" });
    expect(await migration(namespace, "wait", "deployment/app")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("contains null values"),
    });
    await app.hasPods("2 ready", "2 ready", "3 held");
    const during = await counts();

    await postgres.sql(database.name, "DELETE FROM notes");
    expect(await migration(namespace, "retry", "deployment/app")).toMatchObject({ code: 0 });
    expect(await migration(namespace, "wait", "deployment/app")).toMatchObject({ code: 0 });
    await app.hasPods("3 ready", "3 ready");
    await until("the old pods to go", async () => (await app.pods()).length === 2, { everyMs: 500 });

    const after = await counts();
    console.log(`Through a failed and a fixed migration: ${after.ok} requests served, ${after.failed} failed`);
    expect([after.failed, after.ok > during.ok]).toEqual([0, true]);
    const { migratedAt } = await app.record();
    const scheduledAt = (await app.pods()).map(
      ({ status }) => status.conditions.find(({ type }) => type === "PodScheduled").lastTransitionTime,
    );
    expect(scheduledAt.filter((time) => time < migratedAt)).toEqual([]);
  });

  test("while a new version is held, the serving one heals and scales unheld", async (t) => {
    const { namespace, app, database } = await setUp(t);
    await app.apply();
    await app.hasPods("1 ready", "1 ready");
    const release = await database.hold();
    await app.apply({ version: "2" });
    await app.hasPods("1 ready", "1 ready", "2 held");
    const old = (await app.pods()).find(({ spec }) => spec.nodeName);

    // What admission does to a pod of the serving revision, before any controller could release it.
    const { labels, ownerReferences } = old.metadata;
    const twin = await admin.create(
      Pod,
      {
        metadata: { namespace, name: "twin", labels, ownerReferences },
        spec: { containers: [{ name: "a", image: "a" }] },
      },
      { dryRun: true },
    );
    expect(twin.spec.schedulingGates).toBeUndefined();
    await admin.delete(Pod, old.metadata);
    await admin.patch(Deployment, app.ref(""), "merge", { spec: { replicas: 3 } });
    await app.hasPods("1 ready", "1 ready", "1 ready", "2 held");

    await release();
    await app.hasPods("2 ready", "2 ready", "2 ready");
  });

  test("a StatefulSet with claims and its own command is migrated, and recovers unaided from a rollback of a held pod", async (t) => {
    const claim = {
      metadata: { name: "data" },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } },
    };
    const { namespace, app } = await setUp(t, {
      kind: "StatefulSet",
      replicas: 1,
      spec: { volumeClaimTemplates: [claim] },
      container: { volumeMounts: [{ name: "data", mountPath: "/data" }] },
      annotations: { "migration-command": '["node", "/app/main.js", "migrate"]', "migration-args": "" },
    });
    await volumeFor(t, { namespace, name: "data-app-0" });
    for (const version of ["1", "2"]) {
      await app.apply({ version });
      await app.migratedTo(version);
      await app.hasPods(`${version} ready`);
    }
    expect(await app.record()).toMatchObject({ version: "2", jobName: "app-sts-migrate" });

    await app.apply({ version: "3" });
    await app.reaches("AttemptsExhausted");
    await app.hasPods("3 held");
    await app.apply({ version: "2" });

    await app.hasPods("2 ready");
    await app.migratedTo("2");
  });

  test("with the webhook down, strict creates no pod and best-effort an unheld one", async (t) => {
    const { namespace, app } = await setUp(t, { replicas: 1 });
    const lenient = new App(namespace, "lenient", { profile: "generic", gate: "best-effort", replicas: 1 });
    await kubectl(["scale", "deployment/keelson", "-n", namespace, "--replicas=0"]);
    await until("the operator to go", async () => (await admin.list(Pod, { namespace })).length === 0, {
      everyMs: 500,
    });

    await Promise.all([app.apply(), lenient.apply()]);

    const failure = await until("the refusal", async () =>
      (await app.deployment()).status.conditions?.find(({ type }) => type === "ReplicaFailure"),
    );
    expect([failure.message, await app.pods()]).toEqual([
      expect.stringContaining("strict.migration-gate.keelson.dev"),
      [],
    ]);
    await lenient.hasPods("1 ready");
    await kubectl(["scale", "deployment/keelson", "-n", namespace, "--replicas=1"]);
    await kubectl(["rollout", "status", "deployment/keelson", "-n", namespace]);
  });

  test("two replicas agree on one certificate, which an upgrade of the chart keeps", async (t) => {
    const { namespace, upgrade } = await setUp(t, {}, "replicaCount=2");
    const trust = async () => [
      (await admin.get(Secret, { namespace, name: "keelson-webhook" })).data["ca.crt"],
      ...(await admin.get(MutatingWebhookConfiguration, { name: `keelson.${namespace}` })).webhooks.map(
        ({ clientConfig }) => clientConfig.caBundle,
      ),
    ];
    const [authority] = await trust();

    await upgrade("logLevel=debug");

    expect(await trust()).toEqual(Array(5).fill(authority));
    expect(atob(authority).match(/BEGIN CERTIFICATE/g)).toHaveLength(1);
  });
});
