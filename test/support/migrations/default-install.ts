/** For tests of what a newcomer gets: one Keelson for the whole cluster, installed as the README says. */
import { Pod } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, cli, helm, kubectl, newNamespace, type Scenario } from "../cluster/cluster.ts";
import { installChart } from "../cluster/installed.ts";
import type { App, AppOptions } from "./app.ts";
import type { Database, Postgres } from "./postgres.ts";
import { notesApp, type Rollouts, watchRollouts } from "./rollouts.ts";

export const system = "keelson-system";

/** `afterAll` is vitest's. */
export async function installAsReadme(afterAll: Scenario["onTestFinished"]): Promise<void> {
  await installChart(system, "--create-namespace", "--wait", "--set=clusterWide=true");
  afterAll(() => helm(["uninstall", "keelson", "-n", system, "--wait"]));
}

export async function scaleKeelson(replicas: 0 | 1): Promise<void> {
  await kubectl(["scale", "deployment/keelson", "-n", system, `--replicas=${replicas}`]);
  await kubectl(["rollout", "status", "deployment/keelson", "-n", system]);
  const hasScaled = async (): Promise<boolean> => (await admin.list(Pod, { namespace: system })).length === replicas;
  await until("Keelson's pods", hasScaled, { everyMs: 300 });
}

export interface AppFixture {
  readonly namespace: string;
  readonly database: Database;
  readonly seen: Rollouts;
  readonly web: App;
  /** A Deployment with no migration that waits for `web`. */
  worker(name?: string, appOptions?: AppOptions): App;
  /** The row of `keelson status` for this name. */
  row(name: string): Promise<Readonly<Record<string, string>> | undefined>;
}

export async function newAppFixture(
  scenario: Scenario,
  postgres: Postgres,
  appOptions: AppOptions = {},
): Promise<AppFixture> {
  const [namespace, database] = await Promise.all([newNamespace(scenario), postgres.newDatabase()]);
  // The machine has room for only so many pods.
  scenario.onTestFinished(() => kubectl(["delete", "namespace", namespace, "--wait=false"]));
  const waits: AppOptions = { profile: "none", extras: { "migration-wait-for": "deployment/web" } };
  return {
    namespace,
    database,
    seen: await watchRollouts(scenario, namespace, () => "web"),
    web: notesApp(namespace, "web", database, appOptions),
    worker: (name = "worker", more = {}) => notesApp(namespace, name, database, { ...waits, ...more }),
    row: async (name) => {
      const rows: Record<string, string>[] = JSON.parse((await cli(["status", "-n", namespace, "-o=json"])).stdout);
      return rows.find((row) => row.name === name);
    },
  };
}

/** Annotations that run JavaScript as the migration. */
export function runs(code: string): Record<string, string> {
  return { "migration-command": JSON.stringify(["node", "-e", code]), "migration-args": "" };
}

export function evict({ metadata: { namespace, name } }: Pod): Promise<string> {
  const input = JSON.stringify({ apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name } });
  return kubectl(["create", "--raw", `/api/v1/namespaces/${namespace}/pods/${name}/eviction`, "-f", "-"], { input });
}
