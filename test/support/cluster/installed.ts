/** What the end-to-end tests of one file share: a PostgreSQL, and a way to get a namespace with Keelson in it. */
import { operatorValues } from "../../../tools/cluster/commands.ts";
import { App, type AppOptions, type JobsSeen, watchJobs } from "../migrations/app.ts";
import { type Database, Postgres } from "../migrations/postgres.ts";
import { cluster, helm, newNamespace, type Scenario } from "./cluster.ts";

export interface Installed {
  readonly namespace: string;
  readonly database: Database;
  readonly app: App;
  readonly seen: JobsSeen;
  upgrade(...values: string[]): Promise<void>;
}

/** `afterAll` is vitest's. */
export async function sharedPostgres(afterAll: Scenario["onTestFinished"]): Promise<Postgres> {
  return new Postgres(await newNamespace({ onTestFinished: afterAll })).start();
}

/** Installs or upgrades the chart with the cluster's image. `flags` go to Helm last, so they override the others. */
export async function installChart(namespace: string, ...flags: string[]): Promise<void> {
  const release = ["keelson", "charts/keelson", "-n", namespace];
  await helm(["upgrade", "--install", ...release, ...operatorValues(cluster.images), ...flags]);
}

/** Installs the chart and waits for its pods. A machine's few CPUs could not cover the requests of many at once. */
export async function installKeelson(namespace: string, ...values: string[]): Promise<void> {
  const settings = ["resources.requests.cpu=1m", ...values].map((value) => `--set=${value}`);
  await installChart(namespace, "--wait", ...settings);
}

/** A namespace with Keelson as a pod, an empty database, and an app for it that has not been applied yet. */
export async function withKeelson(
  scenario: Scenario,
  postgres: Postgres,
  values: string[] = [],
  appOptions: AppOptions = {},
): Promise<Installed> {
  const namespace = await newNamespace(scenario);
  const [database, seen] = await Promise.all([
    postgres.newDatabase(),
    watchJobs(scenario, namespace),
    installKeelson(namespace, ...values),
  ]);
  // With the gate, a release has objects outside its namespace.
  scenario.onTestFinished(() => helm(["uninstall", "keelson", "-n", namespace]));
  const upgrade = (...more: string[]): Promise<void> => installKeelson(namespace, ...values, ...more);
  return {
    namespace,
    database,
    seen,
    upgrade,
    app: new App(namespace, "app", { container: { env: database.env() }, ...appOptions }),
  };
}
