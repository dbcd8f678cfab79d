import { createHash } from "node:crypto";
import { afterAll, describe, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { run } from "../../../tools/common/shell.ts";
import { helm, kubectl, newNamespace } from "../../support/cluster/cluster.ts";
import { keelson } from "../../support/common/processes.ts";
import { builtOpenfgaChart } from "../../support/migrations/openfga-chart.ts";

const chart = await builtOpenfgaChart(afterAll);
const renderText = (values, namespace = "auth") =>
  helm(["template", "fga", chart, "-n", namespace, "-f", "-"], { input: JSON.stringify(values) });
const render = async (values) =>
  parseAllDocuments(await renderText(values))
    .map((document) => document.toJS())
    .filter(Boolean);
const server = async (values) =>
  (await render(values)).find(({ kind, metadata }) => kind === "Deployment" && metadata.name === "fga-openfga");
const trigger = async (values) => (await server(values)).metadata.annotations["openfga.dev/migration-trigger"];
const postgres = (uri = "postgres://app:one@db/fga", rest = {}) => ({
  datastore: { engine: "postgres", uri, ...rest },
});
const mysql = (uri) => ({ datastore: { engine: "mysql", uri } });
const fromSecret = (existingSecret, uriKey) => postgres("", { existingSecret, secretKeys: { uriKey } });

describe.concurrent("the openfga chart", () => {
  test("it lints", async () => {
    expect(await helm(["lint", "--strict", chart])).toContain("0 chart(s) failed");
  });

  test.for([
    [{}, undefined],
    [postgres(undefined, { applyMigrations: false }), undefined],
    [postgres(), "true"],
    [mysql("app:one@tcp(db)/fga"), "true"],
    [{ ...postgres(), keelson: { enabled: false } }, "true"],
  ])("with %j, migration-enabled is %s", async ([values, enabled]) => {
    expect((await server(values)).metadata.annotations?.["openfga.dev/migration-enabled"]).toBe(enabled);
  });

  test("keelson.enabled switches the subchart", async () => {
    expect(await renderText({})).toContain('name: "fga-keelson"');
    expect((await render({ keelson: { enabled: false } })).map(({ kind }) => kind).sort()).toEqual([
      "Deployment",
      "Service",
      "ServiceAccount",
    ]);
  });

  test.for([
    [postgres(), postgres("postgresql://other:t%40wo@db/fga?sslmode=require&password=a@b")],
    [postgres(), postgres(undefined, { username: "app", password: "two" })],
    [postgres(), { ...postgres(), log: { level: "debug" }, replicaCount: 5 }],
    [postgres("host=db dbname=fga password=one"), postgres("password='two host=x' dbname=fga user=u host=db")],
    [mysql("app:one@tcp(db:3306)/fga?parseTime=true"), mysql("root:t@w/o?@tcp(db:3306)/fga?timeout=5s")],
  ])("the trigger is the same for %j and %j", async ([left, right]) => {
    expect(await trigger(right)).toBe(await trigger(left));
  });

  test("the trigger differs with the engine, host, port, database, schema, Secret, key and migration.trigger", async () => {
    const uris = ["db/fga", "other/fga", "db:5433/fga", "db/other", "db/fga?search_path=a", "db/fga?dbname=b"].map(
      (rest) => postgres(`postgres://app:one@${rest}`),
    );
    const variants = [
      ...uris,
      ...["host=db dbname=fga", "host=db dbname=other"].map((uri) => postgres(uri)),
      ...["a:b@tcp(db)/fga", "a:b@tcp(other)/fga", "a:b@tcp(db)/other"].map(mysql),
      ...[fromSecret("a", "url"), fromSecret("b", "url"), fromSecret("a", "other"), postgres("", { uriSecret: "c" })],
      { ...postgres(), migration: { trigger: 2 } },
    ];
    const triggers = [];
    for (const values of variants) triggers.push(await trigger(values));
    expect(new Set(triggers).size).toBe(variants.length);
  });

  // Another derivation would make every installation migrate again and roll its pods.
  test("the trigger is a fixed function of the database's location", async () => {
    expect(await trigger(postgres())).toBe(
      createHash("sha256").update('{"DATASTORE_URI":"db/fga","engine":"postgres"}').digest("hex").slice(0, 16),
    );
  });

  test("with no webhook to add the gate, it is written in the template", async () => {
    const values = {
      ...postgres(),
      strategy: null,
      migration: { gate: "strict" },
      keelson: { migrations: { gate: { enabled: true, webhook: false } } },
    };
    expect((await server(values)).spec.template.spec.schedulingGates).toEqual([{ name: "keelson.dev/migration" }]);
  });

  test("replicas are rendered as given, and left out under autoscaling", async () => {
    expect((await server({ ...postgres(), replicaCount: 3 })).spec.replicas).toBe(3);
    expect((await server({ ...postgres(), autoscaling: { enabled: true } })).spec).not.toHaveProperty("replicas");
  });

  test.for([
    [{ datastore: { engine: "postgres" } }, "needs datastore.uri"],
    [{ datastore: { engine: "sqlite" } }, "engine"],
    [{ datastore: { migrationType: "job" } }, "migrationType"],
    [{ keelson: { replicas: 2 } }, "replicas"],
    [{ migrate: { timeout: 300 } }, "timeout"],
    [
      { ...postgres(), migration: { gate: "strict" }, keelson: { migrations: { gate: { enabled: false } } } },
      "needs keelson.migrations.gate.enabled",
    ],
  ])("%j is refused", async ([values, message]) => {
    await expect(renderText(values)).rejects.toThrow(new RegExp(`failed: .*${message}`, "s"));
  });

  test("everything under migrate reaches the Job, with no hook and no credential, and the server accepts it all", async (t) => {
    const values = {
      ...postgres("postgres://app:hunter2@db/fga", {
        maxOpenConns: 1000000,
        migrations: { resources: { limits: { memory: "64Mi" } } },
      }),
      migration: { gate: "strict", serviceAccount: { create: true } },
      migrate: {
        labels: { team: "auth" },
        annotations: { "helm.sh/hook": "post-install", note: 'say "yes"\n: - #' },
        extraVolumes: [{ name: "scratch", emptyDir: {} }],
        extraVolumeMounts: [{ name: "scratch", mountPath: "/scratch" }],
        extraInitContainers: [{ name: "backup", image: "localhost/backup:1" }],
        sidecars: [{ name: "proxy", image: "localhost/proxy:1" }],
        timeout: "5m",
      },
      keelson: { migrations: { gate: { enabled: true } } },
      authn: { method: "preshared", preshared: { keys: ["hunter2"] } },
      extraEnvVars: [{ name: "OPENFGA_LOG_LEVEL", value: "warn" }],
      autoscaling: { enabled: true },
      grpc: { tls: { enabled: true } },
    };
    const input = await renderText(values, await newNamespace(t));
    const job = await run(keelson[0], [keelson[1], "migration", "render", "-f", "-"], { input });

    expect(input).not.toMatch(/helm\.sh\/hook|hunter2/);
    expect(parse(job).spec.template).toMatchObject({
      metadata: { labels: { team: "auth" }, annotations: { note: values.migrate.annotations.note } },
      spec: {
        serviceAccountName: "fga-openfga-migration",
        volumes: values.migrate.extraVolumes,
        initContainers: [{ name: "proxy", restartPolicy: "Always" }, { name: "backup" }],
        containers: [
          {
            args: ["migrate"],
            resources: values.datastore.migrations.resources,
            volumeMounts: values.migrate.extraVolumeMounts,
            env: expect.arrayContaining([
              { name: "OPENFGA_TIMEOUT", value: "5m" },
              { name: "OPENFGA_DATASTORE_MAX_OPEN_CONNS", value: "1000000" },
            ]),
          },
        ],
      },
    });
    const accepted = await kubectl(["apply", "--server-side", "--dry-run=server", "--validate=strict", "-f", "-"], {
      input: `${input}---\n${job}`,
    });
    expect(accepted).toMatch(
      /serviceaccount\/fga-openfga-migration.*horizontalpodautoscaler.*mutatingwebhookconfiguration.*job\.batch/s,
    );
  });
});
