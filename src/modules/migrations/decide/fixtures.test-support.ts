/** Builders for the objects that a migration is decided from. */
import { deepFreeze } from "../../../formats/json.ts";
import type { Labels } from "../../../formats/selector.ts";
import { timestamp } from "../../../formats/time.ts";
import type { ConfigMap, ContainerStatus, Job, Pod, PodSpec } from "../../../kube/objects/kinds.ts";
import { controlledBy, type KubeObject, type ObjectMeta } from "../../../kube/objects/object.ts";
import { ownerUidKey } from "../api/ownership.ts";
import type { Settings } from "../api/settings.ts";
import {
  type ConfigMapData,
  type HistoryEntry,
  type MigrationState,
  recordData,
  stateData,
  withData,
} from "../api/stored.ts";
import type { Workload } from "../api/workload.ts";
import { planFor, type ValidPlan } from "../job/plan.ts";
import { type Observed, observe, type RelatedObjects, type WorkloadObjects } from "../observe/observe.ts";
import { type Decision, decide } from "./decide.ts";

export const nowMs = Date.UTC(2025, 0, 1, 12);
export const settings: Settings = {
  backoffLimit: 3,
  activeDeadlineSeconds: 0,
  ttlSecondsAfterFinished: 300,
  logTail: true,
  self: "system:serviceaccount:shop:keelson",
};

export function ago(seconds: number): string {
  return timestamp(nowMs - seconds * 1000);
}

function meta(name: string, uid = `${name}-uid`): ObjectMeta {
  return { name, namespace: "shop", uid, resourceVersion: "1", generation: 1, creationTimestamp: ago(0) };
}

export function withMeta<T extends KubeObject>(object: T, changes: Partial<ObjectMeta>): T {
  return { ...object, metadata: { ...object.metadata, ...changes } };
}

/** Keys lack their prefix; a value that is not a string is written as JSON. */
export type Annotations = Readonly<Record<string, unknown>>;

function prefixed(prefix: string, extraAnnotations: Annotations): Labels {
  const text = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
  return Object.fromEntries(Object.entries(extraAnnotations).map(([key, value]) => [`${prefix}/${key}`, text(value)]));
}

function deployment(extraAnnotations: Annotations, spec: PodSpec): Workload {
  const labels = { app: "web" };
  const template = { metadata: { labels, annotations: prefixed("keelson.dev", extraAnnotations) }, spec };
  return deepFreeze({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: meta("web"),
    spec: { selector: { matchLabels: labels }, template },
  });
}

/** A Deployment in the generic profile. */
export function app(tag = "1", extraAnnotations: Annotations = {}, pod: Partial<PodSpec> = {}): Workload {
  const containers = [{ name: "web", image: `app:${tag}` }];
  return deployment(
    { "migration-enabled": "true", "migration-args": ["up"], ...extraAnnotations },
    { containers, ...pod },
  );
}

/** A Deployment as OpenFGA's chart renders it. `ours` are `keelson.dev` annotations for the pod template. */
export function fga(
  tag = "v1",
  extraAnnotations: Annotations = {},
  ours: Annotations = {},
  pod: Partial<PodSpec> = {},
): Workload {
  return withMeta(deployment(ours, { containers: [{ name: "openfga", image: `openfga:${tag}` }], ...pod }), {
    labels: { "app.kubernetes.io/part-of": "openfga", "app.kubernetes.io/component": "authorization-controller" },
    annotations: prefixed("openfga.dev", { "migration-enabled": "true", ...extraAnnotations }),
  });
}

export function planOf(workload: Workload, flags: Partial<Settings> = {}): ValidPlan {
  const plan = planFor(workload, { ...settings, ...flags });
  if (plan.is !== "valid") throw new Error(`the workload wants no Job: ${JSON.stringify(plan)}`);
  return plan;
}

export function jobOf(workload: Workload, status: Job["status"] = {}, uid = "job-1"): Job {
  const { job } = planOf(workload);
  return { ...job, apiVersion: "batch/v1", kind: "Job", metadata: { ...meta("", uid), ...job.metadata }, status };
}

export function ended(type: string, secondsAgo = 0): Job["status"] {
  const reason = type === "Complete" ? "CompletionsReached" : "BackoffLimitExceeded";
  const counts = type === "Complete" ? { succeeded: 1 } : { failed: 1 };
  return { ...counts, conditions: [{ type, status: "True", reason, lastTransitionTime: ago(secondsAgo) }] };
}

export function container(state: ContainerStatus["state"], name = "migrate-database"): ContainerStatus {
  return { name, state, image: "app:1", imageID: "app@sha256:abc", ready: false, restartCount: 0 };
}

export const running: Pod["status"] = { phase: "Running", containerStatuses: [container({ running: {} })] };

export function exited(exitCode: number, message = "", reason = "Error"): Pod["status"] {
  const containerStatuses = [container({ terminated: { exitCode, message, reason } })];
  return { phase: exitCode === 0 ? "Succeeded" : "Failed", containerStatuses };
}

export function podOf(job: Job, status: Pod["status"] = { phase: "Pending" }): Pod {
  const { creationTimestamp } = job.metadata;
  const metadata = { ...meta("web-migrate-x"), creationTimestamp, ownerReferences: [controlledBy(job)] };
  return { apiVersion: "v1", kind: "Pod", metadata, spec: job.spec.template.spec, status };
}

export function configMap(owner: Workload, name: string, data: ConfigMapData): ConfigMap {
  const metadata = { ...meta(name), labels: planOf(owner).profile.labels, ownerReferences: [controlledBy(owner)] };
  return { apiVersion: "v1", kind: "ConfigMap", metadata, data: withData({}, data) };
}

/** The record of `latest`, with `earlier` migrated before it. */
export function recordOf(latest: Workload, ...earlier: Workload[]): ConfigMap {
  const applied = [...earlier, latest].map((workload) => planOf(workload).identity.id);
  const record = { ...planOf(latest).identity, migratedAt: ago(600), jobName: "web-migrate", jobUid: "job-0", applied };
  return configMap(latest, "web-migration-status", recordData(record));
}

export function withKeys(map: ConfigMap, data: ConfigMapData): ConfigMap {
  return { ...map, data: withData(map.data, data) };
}

export function entryOf(workload: Workload, changes: Partial<HistoryEntry> = {}): HistoryEntry {
  return { ...planOf(workload).identity, jobUid: "job-1", end: ago(0), outcome: "Succeeded", attempts: 1, ...changes };
}

export function stateOf(workload: Workload, changes: Partial<MigrationState> = {}): ConfigMap {
  const state = { phase: "Pending", reason: "", message: "", advice: [], history: [], ...changes } as const;
  return configMap(workload, "web-migration-state", stateData(state));
}

export function foreign<T extends KubeObject>(object: T): T {
  return withMeta(object, { labels: {}, annotations: {}, ownerReferences: [] });
}

/** As left by a deleted workload of the same name. */
export function leftOver<T extends KubeObject>(object: T): T {
  if (object.kind !== "Job")
    return withMeta(object, { ownerReferences: [{ ...controlledBy(app()), uid: "earlier-uid" }] });
  return withMeta(object, { annotations: { ...object.metadata.annotations, [ownerUidKey]: "earlier-uid" } });
}

export function deleting<T extends KubeObject>(object: T): T {
  return withMeta(object, { deletionTimestamp: ago(0) });
}

/** Unless pods are given, a complete Job has the one that succeeded. */
export function observedFrom(found: Partial<WorkloadObjects> & RelatedObjects): Observed {
  const pods = found.job?.status?.succeeded ? [podOf(found.job, exited(0))] : [];
  const nothing = { workload: app(), record: undefined, state: undefined, job: undefined, pods };
  const { awaited, twins, appPods, waiters, allPods, heldPods } = found;
  return {
    ...observe(deepFreeze({ ...nothing, ...found }), settings),
    awaited,
    twins,
    appPods,
    waiters,
    allPods,
    heldPods,
  };
}

export function decisionFor(found: Partial<WorkloadObjects> & RelatedObjects): Decision {
  return decide(observedFrom(found), settings, nowMs);
}
