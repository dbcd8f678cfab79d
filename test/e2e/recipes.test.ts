import { afterAll, describe, expect, test } from "vitest";
import { Secret } from "../../src/kube/kinds.ts";
import { admin, cluster, kubectl } from "../support/cluster.ts";
import { sharedPostgres, withKeelson } from "../support/installed.ts";
import { App } from "../support/workloads.ts";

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
});
