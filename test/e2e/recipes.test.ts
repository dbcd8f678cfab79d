import { afterAll, describe, expect, test } from "vitest";
import { Pod, Secret } from "../../src/kube/objects/kinds.ts";
import { until } from "../../tools/common/wait.ts";
import { admin, cluster, kubectl, migration } from "../support/cluster/cluster.ts";
import { sharedPostgres, withKeelson } from "../support/cluster/installed.ts";
import { volumeFor } from "../support/cluster/volumes.ts";
import { App } from "../support/migrations/app.ts";

const postgres = await sharedPostgres(afterAll);

describe.concurrent("recipes", () => {
  test.for([
    [
      "golang-migrate",
      "postgres",
      "SELECT indisvalid FROM pg_index WHERE indexrelid = 'orders_by_customer'::regclass",
      "t",
    ],
    [
      "alembic",
      "postgresql+psycopg2",
      "SELECT version_num FROM alembic_version WHERE to_regclass('orders') IS NOT NULL",
      "0001",
    ],
  ])("%s migrates, with the manifest as it stands", async ([tool, scheme, query, expected], t) => {
    t.skip(cluster.withoutWorkloads !== undefined, cluster.withoutWorkloads);
    const { namespace, database } = await withKeelson(t, postgres);
    const url = `${database.url().replace("postgres", scheme)}?sslmode=disable`;
    await admin.create(Secret, { metadata: { namespace, name: "database" }, stringData: { url } });

    await kubectl(["apply", "-n", namespace, "-f", `examples/${tool}/deployment.yaml`]);
    await new App(namespace, `${tool}-app`).migratedTo("1.0.0");

    expect(await postgres.sql(database.name, query)).toBe(expected);
  });

  test("pg-dump leaves a dump from before the migration, and one that fails keeps the migration from starting", async (t) => {
    t.skip(cluster.withoutWorkloads !== undefined, cluster.withoutWorkloads);
    const { namespace, database } = await withKeelson(t, postgres);
    const inPod = (command, volume) => ({
      restartPolicy: "Never",
      containers: [
        {
          name: "look",
          image: "postgres:17",
          command: ["sh", "-ec", command],
          securityContext: { runAsUser: 0 },
          volumeMounts: [{ name: "dumps", mountPath: "/dumps" }],
        },
      ],
      volumes: [{ name: "dumps", ...volume }],
    });
    const output = async (pod, spec) => {
      await admin.create(Pod, { metadata: { namespace, name: pod }, spec });
      await until(pod, async () => (await admin.get(Pod, { namespace, name: pod })).status.phase === "Succeeded");
      return kubectl(["logs", pod, "-n", namespace]);
    };
    const hostPath = await volumeFor(t, { namespace, name: "pg-dump-app-dumps" });
    await admin.create(Secret, { metadata: { namespace, name: "database" }, stringData: { url: database.url() } });
    const first = new App(namespace, "first", { container: { env: database.env() } });
    await first.apply();
    await first.migratedTo("1");
    const app = new App(namespace, "pg-dump-app");

    // A host's folder ignores fsGroup, so the first dump cannot be written.
    await kubectl(["apply", "-n", namespace, "-f", "examples/pg-dump/deployment.yaml"]);
    await app.reaches("AttemptsExhausted", /container dump exited/);
    expect(await database.schemaVersion()).toBe(1);
    await output("open", inPod("chmod 777 /dumps", { hostPath }));
    await migration(namespace, "retry", "deployment/pg-dump-app");
    await app.migratedTo("1.0.0");

    const dump = await output("read", inPod("pg_restore --file=- /dumps/*.dump", { hostPath }));
    expect([dump.includes("Feed the cat"), dump.includes("pinned"), await database.schemaVersion()]).toEqual([
      true,
      false,
      2,
    ]);
  });
});
