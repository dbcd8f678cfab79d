import { afterAll, describe, expect, test } from "vitest";
import { Job, Secret } from "../../src/kube/objects/kinds.ts";
import { controlledBy } from "../../src/kube/objects/object.ts";
import { notesValues } from "../../tools/cluster/commands.ts";
import { until } from "../../tools/common/wait.ts";
import { admin, cluster, grant, helm, kubectl, newNamespace } from "../support/cluster/cluster.ts";
import { installKeelson, sharedPostgres, withKeelson } from "../support/cluster/installed.ts";
import { App, upstreamLabels, upstreamRules, watchJobs } from "../support/migrations/app.ts";

const postgres = await sharedPostgres(afterAll);
const image = (version) => `${cluster.images.notes}:${version}`;
const script = (name, code) => ({
  name,
  image: image("1"),
  command: ["node", "-e", `process.on("SIGTERM", () => process.exit()); ${code}`],
});
const migrationJob = (metadata, database, labels) => ({
  metadata,
  spec: {
    template: {
      metadata: { labels },
      spec: {
        restartPolicy: "Never",
        containers: [{ name: "migrate-database", image: image("1"), args: ["migrate"], env: database.env() }],
      },
    },
  },
});

describe.concurrent("migrations with real pods", () => {
  test("a Job that cannot start is reported with its cause, and is rebuilt and succeeds once that is fixed", async (t) => {
    const { namespace, seen } = await withKeelson(t, postgres);
    const faults = {
      key: [
        {
          container: {
            env: [{ name: "DATABASE_URL", valueFrom: { secretKeyRef: { name: "database", key: "wrong" } } }],
          },
        },
        /couldn't find key wrong in Secret/,
      ],
      image: [{ version: "absent" }, /cannot pull image .*:absent/],
      node: [{ pod: { nodeSelector: { disk: "absent" } } }, /cannot be scheduled/],
      account: [
        { annotations: { "migration-service-account": "absent" } },
        /its pod is refused: .*serviceaccount "absent" not found/,
      ],
    };
    await admin.create(Secret, { metadata: { namespace, name: "database" }, stringData: { right: "" } });

    await Promise.all(
      Object.entries(faults).map(async ([name, [fault, cause]]) => {
        const database = await postgres.newDatabase();
        const trigger = { "migration-trigger": name };
        const app = new App(namespace, name, { container: { env: database.env() }, annotations: trigger });
        await app.apply({ ...fault, annotations: { ...trigger, ...fault.annotations } });
        expect(await app.reaches("MigrationStuck", cause)).toMatchObject({ phase: "Pending" });
        expect(await app.event("MigrationStuck")).toMatch(cause);

        await app.apply();
        await app.migratedTo("1");
        expect(await database.schemaVersion()).toBe(1);
      }),
    );

    expect([seen.jobs.length, seen.mostLivePods]).toEqual([8, 1]);
  });

  test("helm install --wait and helm upgrade --wait return with the schema migrated, and no hook", async (t) => {
    const namespace = await newNamespace(t);
    const [seen] = await Promise.all([watchJobs(t, namespace), installKeelson(namespace)]);
    const release = (...args) =>
      helm([...args, "notes", "examples/notes/chart", "-n", namespace, "--wait", ...notesValues(cluster.images)]);
    const notes = () =>
      until("the app", async () =>
        JSON.parse(await kubectl(["get", "--raw", `/api/v1/namespaces/${namespace}/services/notes:80/proxy/`])),
      );

    await release("install");
    expect(await notes()).toEqual([{ id: 1, body: "Feed the cat" }]);
    await release("upgrade", "--set=image.tag=2");
    expect(await notes()).toEqual([{ id: 1, body: "Feed the cat", pinned: false }]);

    await new App(namespace, "notes").migratedTo("2");
    expect(seen.jobs).toEqual(["notes-migrate 1", "notes-migrate 2"]);
    expect((await helm(["get", "hooks", "notes", "-n", namespace])).trim()).toBe("");
  });

  test("from another namespace and under upstream's Role, there is one Job, a record and a Ready pod", async (t) => {
    const [home, namespace, database] = [await newNamespace(t), await newNamespace(t), await postgres.newDatabase()];
    for (const where of [home, namespace]) await grant(where, "keelson", upstreamRules, home);
    const [seen] = await Promise.all([
      watchJobs(t, namespace),
      installKeelson(home, "rbac.create=false", `watchNamespaces={${namespace}}`),
    ]);
    const app = new App(namespace, "app", {
      replicas: 1,
      container: { env: database.env(), readinessProbe: { httpGet: { path: "/ready", port: 8080 }, periodSeconds: 1 } },
    });

    await app.apply();
    await kubectl(["rollout", "status", "deployment/app", "-n", namespace]);
    await app.migratedTo("1");

    expect([seen.jobs, (await app.record()).version]).toEqual([["app-migrate 1"], "1"]);
    expect((await app.state()).unheld).toContain("lacks the rights");
  });

  test("a proxy sidecar serves the migration on localhost, and does not keep the Job alive", async (t) => {
    const { app, database } = await withKeelson(t, postgres);
    const forward = `setTimeout(() => net.createServer((near) => near.on("error", () => {}).pipe(net.connect(5432, "${postgres.host}").on("error", () => {})).pipe(near)).listen(5432), 3000)`;
    const proxy = { ...script("proxy", forward), readinessProbe: { tcpSocket: { port: 5432 } } };

    await app.apply({ container: { env: database.env("127.0.0.1") }, sidecars: [proxy] });
    await app.migratedTo("1");

    expect(await database.schemaVersion()).toBe(1);
    expect((await app.job()).status.failed).toBeUndefined();
  });

  test("a trigger that names an empty database has it migrated", async (t) => {
    const { app } = await withKeelson(t, postgres);
    await app.apply();
    await app.migratedTo("1");
    const empty = await postgres.newDatabase();

    await app.apply({ container: { env: empty.env() }, annotations: { "migration-trigger": empty.name } });
    await until("the new record", async () => (await app.record()).trigger === empty.name);

    expect(await empty.schemaVersion()).toBe(1);
  });

  test("a finished Helm hook labelled with the new version proves nothing: a real migration runs", async (t) => {
    const { app, database, seen } = await withKeelson(t, postgres);
    const labels = { "app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/version": "2" };
    await admin.create(
      Job,
      migrationJob({ ...app.ref("-migrate"), labels, annotations: { "helm.sh/hook": "post-install" } }, database),
    );
    await until("the hook", async () => (await app.job()).status.completionTime);

    await app.apply({ version: "2" });
    await app.migratedTo("2");

    expect([seen.jobs, await database.schemaVersion()]).toEqual([["app-migrate other", "app-migrate 2"], 2]);
  });

  test("a running Job of OpenFGA's operator is taken over, with no extra run", async (t) => {
    const [namespace, database] = [await newNamespace(t), await postgres.newDatabase()];
    const app = new App(namespace, "app", { container: { env: database.env() } });
    const [seen, release] = [await watchJobs(t, namespace), await database.hold()];
    const annotations = {
      "openfga.dev/desired-version": "1",
      "openfga.dev/migration-trigger": "",
      "openfga.dev/pod-template-hash": "0123456789abcdef",
    };
    const metadata = {
      ...app.ref("-migrate"),
      labels: upstreamLabels,
      annotations,
      ownerReferences: [controlledBy(await app.apply())],
    };
    const theirs = await admin.create(Job, migrationJob(metadata, database, upstreamLabels));
    await until("their Job to run", async () => (await app.job()).status.ready);

    await installKeelson(namespace);
    await app.reaches("JobRunning");
    await release();
    await app.migratedTo("1");

    expect([seen.jobs, (await app.record()).jobUid]).toEqual([["app-migrate 1"], theirs.metadata.uid]);
  });

  test.for([
    ["a newer version", "2.1"],
    ["the version before", "1"],
  ])("a running migration with an unready sidecar is finished and recorded before %s", async ([, next], t) => {
    const neverReady = {
      ...script("sidecar", "setInterval(() => {}, 1000)"),
      startupProbe: {
        exec: { command: ["node", "--version"] },
        periodSeconds: 1,
        timeoutSeconds: 20,
        failureThreshold: 60,
      },
      readinessProbe: { tcpSocket: { port: 1 } },
    };
    const { app, database, seen } = await withKeelson(t, postgres, [], { sidecars: [neverReady] });
    await app.apply();
    await app.migratedTo("1");
    const release = await database.hold();
    await app.apply({ version: "2" });
    await app.reaches("JobRunning", /to 2$/);
    const running = await app.job();
    expect(running.status.ready).toBe(0);

    // The advice is how we can tell that the operator has seen the change.
    await app.apply({ version: next, extras: { "migration-marker": "" } });
    await until("the change to be seen", async () => (await app.state()).advice.includes("migration-marker"));
    expect((await app.job()).metadata).toMatchObject({ uid: running.metadata.uid, generation: 1 });
    await release();
    await app.migratedTo(next);

    expect(await app.history()).toEqual(["Succeeded 1", "Succeeded 2", `Succeeded ${next}`]);
    expect([seen.jobs.length, seen.mostLivePods]).toEqual([3, 1]);
  });

  test("after a running Job is deleted with orphaning, no new one starts until its pod ends", async (t) => {
    const { app, database, seen } = await withKeelson(t, postgres);
    const release = await database.hold();
    await app.apply();
    await app.reaches("JobRunning");

    await admin.delete(Job, app.ref("-migrate"), { propagationPolicy: "Orphan" });
    await app.reaches("EarlierPodRunning");
    expect(await app.job()).toBeUndefined();
    await release();
    await app.migratedTo("1");

    expect([seen.jobs.length, seen.mostLivePods]).toEqual([2, 1]);
  });
});
