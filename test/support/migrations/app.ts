/** A test workload that opts in to migrations, and a watch on the Jobs that Keelson creates for it. */
import { Informers } from "../../../src/kube/cache/informers.ts";
import type { Client } from "../../../src/kube/client/client.ts";
import { ConfigMap, Deployment, Job, Pod } from "../../../src/kube/objects/kinds.ts";
import type { RbacRule } from "../../../src/kube/rbac/access-review.ts";
import { isHeld } from "../../../src/modules/migrations/api/gate.ts";
import type { HistoryEntry } from "../../../src/modules/migrations/api/stored.ts";
import type { Workload } from "../../../src/modules/migrations/api/workload.ts";
import { isTerminal } from "../../../src/modules/migrations/job/progress.ts";
import { Deployments, StatefulSets } from "../../../src/modules/migrations/observe/watched.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, cluster, eventsOf, type Scenario } from "../cluster/cluster.ts";

const [read, leases] = [["get", "list", "watch"], { group: "coordination.k8s.io", resource: "leases" }];

/** The Role that OpenFGA's chart gives its own operator. */
export const upstreamRules: readonly RbacRule[] = [
  { group: "apps", resource: "deployments", verbs: read },
  { group: "apps", resource: "deployments/status", verbs: ["patch"] },
  { group: "batch", resource: "jobs", verbs: [...read, "create", "delete", "patch"] },
  { group: "", resource: "configmaps", verbs: [...read, "create", "update"] },
  { ...leases, verbs: [...read, "create", "update"] },
  { group: "", resource: "events", verbs: ["create", "patch"] },
];

export const upstreamLabels = {
  "app.kubernetes.io/part-of": "openfga",
  "app.kubernetes.io/component": "migration",
  "app.kubernetes.io/managed-by": "openfga-operator",
};

export interface AppOptions {
  readonly kind?: "Deployment" | "StatefulSet";
  readonly gate?: string;
  readonly spec?: object;
  readonly version?: string;
  readonly profile?: "openfga" | "generic" | "none";
  /** Without their prefix. */
  readonly annotations?: Readonly<Record<string, string>>;
  /** Always under `keelson.dev`, on the pod template. */
  readonly extras?: Readonly<Record<string, string>>;
  readonly replicas?: number | null;
  readonly container?: object;
  readonly sidecars?: readonly object[];
  readonly pod?: object;
}

const prefixed = (prefix: string, entries: object): object =>
  Object.fromEntries(Object.entries(entries).map(([key, value]) => [`${prefix}/${key}`, value]));

/** The example app as a Deployment, and what Keelson keeps about it. It stands in for OpenFGA by default. */
export class App {
  readonly namespace: string;
  readonly name: string;
  readonly #base: AppOptions;

  constructor(namespace: string, name = "app", base: AppOptions = {}) {
    this.namespace = namespace;
    this.name = name;
    this.#base = base;
  }

  manifest(changes: AppOptions = {}): { metadata: { namespace: string; name: string }; [field: string]: unknown } {
    const {
      kind = "Deployment",
      gate,
      spec,
      version = "1",
      profile = "openfga",
      replicas = 0,
      annotations,
      extras,
      container,
      sidecars = [],
      pod,
    } = { ...this.#base, ...changes };
    const optIn = { "migration-enabled": "true", ...annotations };
    const generic = profile === "generic" ? { "migration-args": '["migrate"]', ...optIn } : {};
    const labels = {
      "app.kubernetes.io/part-of": "openfga",
      "app.kubernetes.io/component": "authorization-controller",
    };
    const main = {
      name: "openfga",
      image: `${cluster.images.notes}:${version}`,
      args: ["serve"],
      ...this.#base.container,
      ...container,
    };
    const metadata = {
      namespace: this.namespace,
      name: this.name,
      labels,
      annotations: prefixed("openfga.dev", profile === "openfga" ? optIn : {}),
    };
    const template = {
      metadata: {
        labels: { app: this.name, "keelson.dev/migration-gate": gate },
        annotations: prefixed("keelson.dev", { ...generic, ...extras }),
      },
      spec: { containers: [main, ...sidecars], ...pod },
    };
    return {
      apiVersion: "apps/v1",
      kind,
      metadata,
      spec: { ...spec, replicas: replicas ?? undefined, selector: { matchLabels: { app: this.name } }, template },
    };
  }

  apply(changes?: AppOptions): Promise<Workload> {
    return admin.apply(this.#base.kind === "StatefulSet" ? StatefulSets : Deployments, this.manifest(changes), {
      force: true,
    });
  }

  /** Deletes the Deployment, and waits for it and for whatever it owns to go. */
  async remove(): Promise<void> {
    await admin.delete(Deployment, this.ref(""), { propagationPolicy: "Foreground" });
    await until(`${this.name} to go`, async () => !(await this.deployment()), { timeoutMs: 120_000, everyMs: 300 });
  }

  ref(suffix: string): { namespace: string; name: string } {
    const infix = this.#base.kind === "StatefulSet" && suffix !== "" ? "-sts" : "";
    return { namespace: this.namespace, name: `${this.name}${infix}${suffix}` };
  }

  deployment(): Promise<Deployment | undefined> {
    return admin.get(Deployment, this.ref(""));
  }

  job(): Promise<Job | undefined> {
    return admin.get(Job, this.ref("-migrate"));
  }

  jobPods(): Promise<Pod[]> {
    const labelSelector = { matchLabels: { "job-name": this.ref("-migrate").name } };
    return admin.list(Pod, { namespace: this.namespace, labelSelector });
  }

  pods(): Promise<Pod[]> {
    return admin.list(Pod, { namespace: this.namespace, labelSelector: { matchLabels: { app: this.name } } });
  }

  /** Waits until the pods that are not terminating are these, each as "version held", "version waiting" or "version ready". */
  hasPods(...expected: string[]): Promise<unknown> {
    const describe = (pod: Pod): string => {
      const isReady = pod.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True");
      return `${pod.spec.containers[0]?.image?.split(":").at(-1)} ${isHeld(pod) ? "held" : isReady ? "ready" : "waiting"}`;
    };
    const probe = async (): Promise<true> => {
      const actual = (await this.pods())
        .filter(({ metadata }) => !metadata.deletionTimestamp)
        .map(describe)
        .sort()
        .join();
      if (actual !== expected.join()) throw new Error(`they are ${actual}`);
      return true;
    };
    return until(`the pods of ${this.name} to be ${expected}`, probe, { timeoutMs: 120_000, everyMs: 300 });
  }

  async record(): Promise<Readonly<Record<string, string>> | undefined> {
    return (await admin.get(ConfigMap, this.ref("-migration-status")))?.data;
  }

  async state(): Promise<Readonly<Record<string, string>> | undefined> {
    return (await admin.get(ConfigMap, this.ref("-migration-state")))?.data;
  }

  /** Each entry as "outcome version". */
  async history(): Promise<string[]> {
    const entries: HistoryEntry[] = JSON.parse((await this.state())?.history ?? "[]");
    return entries.map(({ outcome, version }) => `${outcome} ${version}`);
  }

  async condition(): Promise<object | undefined> {
    return (await this.deployment())?.status?.conditions?.find(({ type }) => type === "MigrationFailed");
  }

  /** Waits for a state with this reason whose message matches. */
  reaches(reason: string, message = /./): Promise<Readonly<Record<string, string>>> {
    const probe = async (): Promise<Readonly<Record<string, string>>> => {
      const state = await this.state();
      if (state?.reason === reason && message.test(state.message ?? "")) return state;
      throw new Error(`the state is ${state?.reason}: ${state?.message}`);
    };
    return until(`${this.name} to reach ${reason} ${message}`, probe, { timeoutMs: 180_000, everyMs: 250 });
  }

  migratedTo(version: string): Promise<unknown> {
    return this.reaches("MigrationSucceeded", new RegExp(`to ${version}$`));
  }

  async event(reason: string): Promise<string | undefined> {
    return (
      await until(`a ${reason} Event`, async () => (await eventsOf(this.namespace, this.name, reason))[0], {
        everyMs: 500,
      })
    ).message;
  }
}

export interface JobsSeen {
  /** Every Job that was ever created, as "name version". */
  readonly jobs: string[];
  /** The most pods of one Job name that were ever unfinished at once. */
  mostLivePods: number;
}

/** Watches a namespace's Jobs and their pods, independently of the operator. */
export async function watchJobs(scenario: Scenario, namespace: string, client: Client = admin): Promise<JobsSeen> {
  const informers = new Informers(client, { onListenerError: console.error });
  scenario.onTestFinished(() => informers.stop());
  const seen: JobsSeen = { jobs: [], mostLivePods: 0 };
  const jobs = informers.subscribe(
    { ...Job, namespace },
    {
      onChange: ({ type, object: { metadata } }) => {
        const { "openfga.dev/desired-version": theirs, "keelson.dev/desired-version": ours } =
          metadata.annotations ?? {};
        if (type === "added") seen.jobs.push(`${metadata.name} ${theirs ?? ours ?? "other"}`);
      },
    },
  );
  const byJob = (pod: Pod): string[] =>
    isTerminal(pod) ? [] : [pod.metadata.labels?.["job-name"] ?? pod.metadata.uid];
  const pods = informers.subscribe(
    { ...Pod, namespace },
    {
      onChange: ({ object }) => {
        for (const name of byJob(object))
          seen.mostLivePods = Math.max(seen.mostLivePods, pods.informer.store.byIndex(byJob, name).length);
      },
    },
  );
  await until("the watches to start", () => jobs.informer.synced && pods.informer.synced);
  return seen;
}
