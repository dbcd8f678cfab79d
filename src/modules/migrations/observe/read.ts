/** Reads a workload's Job, pods and ConfigMaps, from the cache or from the API server, and has the cache's indexes. */
import { matchesSelector } from "../../../formats/selector.ts";
import type { Source } from "../../../kube/cache/informer.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { ConfigMap, type DaemonSet, Job, Pod } from "../../../kube/objects/kinds.ts";
import {
  controllerOf,
  type Kind,
  type KubeObject,
  keyOf,
  type ObjectRef,
  refOf,
} from "../../../kube/objects/object.ts";
import type { Cache, Watched } from "../../../runtime/controller/cache.ts";
import { type Relation, related } from "../../../runtime/controller/controller.ts";
import { revisionOf } from "../api/gate.ts";
import { idKey, jobOrigin } from "../api/identity.ts";
import { jobNameLabel } from "../api/job-metadata.ts";
import { hasProfileLabel } from "../api/profile.ts";
import { allPodsAvailable } from "../api/rollout.ts";
import { childNames, childRefs, podQuery, profileOf, type Workload } from "../api/workload.ts";
import { liveReader } from "./object-reader.ts";
import type { WorkloadObjects } from "./observe.ts";
import type { StartEvents } from "./start-events.ts";
import { HeldPods, isMigrationPod, kindOf, MigrationConfigMaps, MigrationJobs, MigrationPods } from "./watched.ts";

/** The key of the Job that a pod was made for. The label outlives the Job. */
export function byJob({ metadata }: Pod): string[] {
  const name = metadata.labels?.[jobNameLabel];
  return name === undefined ? [] : [keyOf({ namespace: metadata.namespace, name })];
}

/** The workloads whose Job or ConfigMap has this key. Matching by name also finds a deleted workload's leftovers. */
export function parentsOf(kind: Watched<Workload>, childKey: string, cache: Cache): ObjectRef[] {
  return cache.byIndex(kind, byChildName, childKey).map(({ metadata }) => metadata);
}

function byChildName(workload: Workload): string[] {
  return profileOf(workload) === undefined ? [] : Object.values(childRefs(workload)).map((ref) => keyOf(ref));
}

export function readFromCache(workload: Workload, cache: Cache): WorkloadObjects {
  const refs = childRefs(workload);
  return {
    workload,
    record: cache.get(MigrationConfigMaps, refs.record),
    state: cache.get(MigrationConfigMaps, refs.state),
    job: cache.get(MigrationJobs, refs.job),
    pods: cache.covers(MigrationPods, refs.job.namespace)
      ? cache.byIndex(MigrationPods, byJob, keyOf(refs.job))
      : undefined,
  };
}

/**
 * Resolves to `undefined` if the workload is gone.
 *
 * The order of the reads matters. A success is recorded before its Job can be deleted, so if the Job is read first and
 * is missing, a missing record means that it has not run. Pods outlive their Job, so they are read after it too.
 */
export async function readFromServer(
  cached: Workload,
  client: Client,
  events: StartEvents,
): Promise<WorkloadObjects | undefined> {
  const refs = childRefs(cached);
  const job = await client.get(Job, refs.job);
  const [workload, record, state, pods] = await Promise.all([
    client.get(kindOf(cached), cached.metadata),
    client.get(ConfigMap, refs.record),
    client.get(ConfigMap, refs.state),
    client.list(Pod, podsOf(cached)).catch(ignoring(403)),
  ]);
  return workload && { workload, record, state, job, pods, event: job && (await events.latest(job, pods, client)) };
}

/** The Jobs of these identities in a namespace, from the server. */
export function liveJobsOf(client: Client, namespace: string | undefined, ids: readonly string[]): Promise<Job[]> {
  const matchExpressions = [{ key: idKey, operator: "In", values: ids }] as const;
  return client.list(Job, { namespace, labelSelector: { matchExpressions } });
}

export function cachedHeldPods({ metadata }: KubeObject, cache: Cache): Pod[] {
  return cache.byIndex(HeldPods, byWorkload, keyOf(metadata));
}

export async function liveHeldPods(workload: Workload | DaemonSet, client: Client): Promise<Pod[]> {
  if (allPodsAvailable(workload)) return [];
  const pods = await liveReader(client).list({ ...HeldPods, ...podQuery(workload as Workload) });
  return pods?.filter((pod) => byWorkload(pod).includes(keyOf(workload.metadata))) ?? [];
}

/** Reconciles a workload of this kind when the gate holds or releases one of its pods. */
export function heldPodRelation(kind: Watched): Relation {
  return related(HeldPods, (pod, cache) =>
    byWorkload(pod)
      .map(refOf)
      .filter((ref) => cache.get(kind, ref)),
  );
}

/** The key of the workload that a pod belongs to. A ReplicaSet is named after its Deployment. */
function byWorkload(pod: Pod): string[] {
  const { namespace, labels } = pod.metadata;
  const name = controllerOf(pod)?.name.replace(`-${revisionOf("Deployment", labels)}`, "");
  return name === undefined ? [] : [keyOf({ namespace, name })];
}

/** An index of pods. */
export function byNamespace({ metadata }: KubeObject): string[] {
  return [metadata.namespace ?? ""];
}

/** An index of Jobs, by namespace and identity. */
export function byJobIdentity(job: Job): string[] {
  return [keyOf({ namespace: job.metadata.namespace, name: jobOrigin(job).identity.id })];
}

/** An index, by namespace, of the states of workloads that wait for a twin. */
export function byNamespaceIfHasTwins({ metadata, data }: ConfigMap): string[] {
  return data?.twinIds === undefined ? [] : [metadata.namespace ?? ""];
}

/** An object that the cache cannot see, with a narrow watch for it. */
export interface UncachedObject {
  readonly object: KubeObject;
  readonly source: Source;
}

export function uncachedIfUnlabelled(kind: Kind, object: KubeObject | undefined): UncachedObject[] {
  if (object === undefined || matchesSelector(hasProfileLabel, object.metadata.labels)) return [];
  return [{ object, source: { ...kind, namespace: object.metadata.namespace, name: object.metadata.name } }];
}

/** Whatever a live read found that the cache cannot see, such as someone else's Job. */
export function uncachedObjects({ workload, record, state, job, pods = [] }: WorkloadObjects): UncachedObject[] {
  return [
    ...uncachedIfUnlabelled(ConfigMap, record),
    ...uncachedIfUnlabelled(ConfigMap, state),
    ...uncachedIfUnlabelled(Job, job),
    ...pods
      .filter((pod) => !isMigrationPod(pod))
      .map((object) => ({ object, source: { ...Pod, ...podsOf(workload) } })),
  ];
}

function podsOf(workload: Workload): Pick<Source, "namespace" | "labelSelector"> {
  const labelSelector = { matchLabels: { [jobNameLabel]: childNames(workload).job } };
  return { namespace: workload.metadata.namespace, labelSelector };
}
