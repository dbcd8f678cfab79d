/** The example app with default settings, and a watch on the order in which its pods and migrations run. */
import { Informers } from "../../../src/kube/cache/informers.ts";
import { Job, Pod } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, type Scenario } from "../cluster/cluster.ts";
import { App, type AppOptions } from "./app.ts";
import type { Database } from "./postgres.ts";

/** Ready on any schema, so that only Keelson can hold a pod back. */
export const readyOnAnySchema = { readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 } };
/** Ready only once its own migrations are applied, and not while the database is held. */
export const readyOnOwnSchema = { readinessProbe: { httpGet: { path: "/ready", port: 8080 }, periodSeconds: 1 } };

/** One replica that opts in with the README's two annotations. */
export function notesApp(namespace: string, name: string, database: Database, appOptions: AppOptions = {}): App {
  return new App(namespace, name, {
    profile: "generic",
    replicas: 1,
    pod: { terminationGracePeriodSeconds: 1 },
    ...appOptions,
    container: { env: database.env(), ...(appOptions.container ?? readyOnAnySchema) },
  });
}

export function versionOf({ spec }: Pod): string | undefined {
  return spec.containers[0]?.image?.split(":").at(-1);
}

export function isReady({ status }: Pod): boolean {
  return status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") === true;
}

/** Waits until the migration of this version is running, and resolves to its Job. */
export function runningMigration(app: App, version: string): Promise<Job> {
  const isRunning = (pod: Pod): boolean => versionOf(pod) === version && pod.status?.phase === "Running";
  const probe = async (): Promise<Job | undefined> => ((await app.jobPods()).some(isRunning) ? app.job() : undefined);
  return until(`the migration of ${app.name} to ${version} to run`, probe, { everyMs: 300 });
}

/** Waits until a pod of this version exists, held or not. */
export function podOf(app: App, version: string): Promise<Pod> {
  const probe = async (): Promise<Pod | undefined> =>
    (await app.pods()).find((pod) => versionOf(pod) === version && !pod.metadata.deletionTimestamp);
  return until(`a pod of ${app.name} ${version}`, probe, { everyMs: 300 });
}

export interface Rollouts {
  /** Each pod that got a node before its version's migration had exited with 0, as "app version". */
  readonly scheduledEarly: Set<string>;
  /** Every Job, as it was first seen. */
  readonly jobs: Job[];
}

/**
 * Watches a namespace, independently of the operator. One watch delivers the pods of both the apps and the migrations,
 * so their order is the API server's. `migratorOf` names the Deployment that migrates for the pods with an `app` label.
 */
export async function watchRollouts(
  scenario: Scenario,
  namespace: string,
  migratorOf: (app: string) => string = (app) => app,
): Promise<Rollouts> {
  const informers = new Informers(admin, { onListenerError: console.error });
  scenario.onTestFinished(() => informers.stop());
  const seen: Rollouts = { scheduledEarly: new Set(), jobs: [] };
  const succeeded = new Set<string>();
  const onPod = (pod: Pod): void => {
    const { app, "job-name": job } = pod.metadata.labels ?? {};
    const version = versionOf(pod);
    if (pod.status?.containerStatuses?.[0]?.state?.terminated?.exitCode === 0) succeeded.add(`${job} ${version}`);
    if (app !== undefined && pod.spec.nodeName && !succeeded.has(`${migratorOf(app)}-migrate ${version}`))
      seen.scheduledEarly.add(`${app} ${version}`);
  };
  const pods = informers.subscribe({ ...Pod, namespace }, { onChange: ({ object }) => onPod(object) });
  const jobs = informers.subscribe(
    { ...Job, namespace },
    {
      onChange: ({ object }) => {
        if (!seen.jobs.some(({ metadata }) => metadata.uid === object.metadata.uid)) seen.jobs.push(object);
      },
    },
  );
  await until("the watches to start", () => pods.informer.synced && jobs.informer.synced);
  return seen;
}
