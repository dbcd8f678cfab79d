/**
 * What the module caches. Other people's workloads and pods are left out, so memory does not grow with the cluster. An
 * object that a cache lacks may therefore still exist: `cachedReader` can tell.
 */
import type { Labels } from "../../../formats/selector.ts";
import type { Trim } from "../../../kube/cache/trim.ts";
import type { Client } from "../../../kube/client/client.ts";
import {
  ConfigMap,
  CronJob,
  DaemonSet,
  Deployment,
  Job,
  Pod,
  type PodTemplate,
  ReplicaSet,
  StatefulSet,
} from "../../../kube/objects/kinds.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import type { Watched } from "../../../runtime/controller/cache.ts";
import { intendsToWait } from "../api/annotations/opt-in-mistakes.ts";
import { templateOf, type Waiter, waits } from "../api/annotations/wait-for.ts";
import { hasMigrationConditions, refusedPodsCondition } from "../api/conditions.ts";
import { gateLabelOf, isHeld } from "../api/gate.ts";
import { jobNameLabel, migrationContainer } from "../api/job-metadata.ts";
import { hasOpenfgaLabels, hasProfileLabel, isMigrationKey, openfgaOptsIn } from "../api/profile.ts";
import { isManaged, optsIn, type Workload } from "../api/workload.ts";

function only<T extends KubeObject>(name: string, isKept: (object: T) => boolean): Trim<T> {
  return { key: `migrations: ${name}`, apply: (object) => (isKept(object) ? object : undefined) };
}

function hasMigrationKeys(annotations: Labels = {}): boolean {
  return Object.keys(annotations).some(isMigrationKey);
}

/** Whether the gate's webhook may be called for the pods of this template, which belongs to `owner`. */
function isRelevantToGate(template: PodTemplate, owner: KubeObject): boolean {
  return (
    hasMigrationKeys(template.metadata?.annotations) ||
    gateLabelOf(template) !== undefined ||
    isHeld(template) ||
    hasOpenfgaLabels(template.metadata?.labels) ||
    openfgaOptsIn(owner.metadata.annotations)
  );
}

/** It has opted in, was meant to, or has opted out and still has Keelson's conditions. */
function isRelevant(workload: Waiter): boolean {
  return (
    isRelevantToGate(templateOf(workload), workload) ||
    hasMigrationKeys(workload.metadata.annotations) ||
    intendsToWait(workload) ||
    hasMigrationConditions(workload) ||
    refusedPodsCondition(workload) !== undefined
  );
}

export const Deployments: Watched<Workload> = { ...Deployment, trim: only<Workload>("ours", isRelevant) };
/** Optional, because the Role of OpenFGA's operator does not allow reading StatefulSets. */
export const StatefulSets: Watched<Workload> = { ...StatefulSet, trim: Deployments.trim, optional: true };
export const DaemonSets: Watched<DaemonSet> = {
  ...DaemonSet,
  trim: only<DaemonSet>("ours", isRelevant),
  optional: true,
};
export const CronJobs: Watched<CronJob> = { ...CronJob, trim: only<CronJob>("ours", isRelevant), optional: true };
/** The kinds of waiter that keep creating pods. */
export const waiterKinds: readonly Watched<Waiter>[] = [Deployments, StatefulSets, DaemonSets, CronJobs];

export function kindOf({ kind }: { readonly kind: string }): Watched<Workload> {
  return kind === "Deployment" ? Deployments : StatefulSets;
}

/** The Deployments and StatefulSets that have opted in, from the server. */
export async function listManagedWorkloads(client: Client, namespace: string | undefined): Promise<Workload[]> {
  const lists = await Promise.all([Deployments, StatefulSets].map((kind) => client.list(kind, { namespace })));
  return lists.flat().filter(isManaged);
}

/** Only their owners are kept. A watch of metadata alone would not show which ones have opted in. */
export const ReplicaSetOwners: Watched = {
  ...ReplicaSet,
  trim: {
    key: "migrations: owners",
    apply(replicaSet: ReplicaSet): KubeObject | undefined {
      const { apiVersion, kind, metadata, spec } = replicaSet;
      if (!isRelevantToGate(spec.template, replicaSet)) return undefined;
      return { apiVersion, kind, metadata: { ...metadata, annotations: undefined } };
    },
  },
};

export const MigrationJobs: Watched<Job> = { ...Job, labelSelector: hasProfileLabel };
export const MigrationConfigMaps: Watched<ConfigMap> = { ...ConfigMap, labelSelector: hasProfileLabel };

export function isMigrationPod({ spec }: Pod): boolean {
  return spec.containers.some(({ name }) => name === migrationContainer);
}

/** Recognised by their container's name, since the template of a running Job cannot be given a label. */
export const MigrationPods: Watched<Pod> = {
  ...Pod,
  labelSelector: { matchExpressions: [{ key: jobNameLabel, operator: "Exists" }] },
  trim: only("migrating", isMigrationPod),
  optional: true,
};

export const HeldPods: Watched<Pod> = {
  ...Pod,
  fieldSelector: "spec.nodeName=",
  trim: only<Pod>("held", isHeld),
  optional: true,
};

/** The pods that an after-command may wait for. Of other people's, only the labels of those that are terminating count. */
export const awaitedPods: Trim<Pod> = {
  key: "migrations: awaited",
  apply(pod: Pod): Pod | undefined {
    const { apiVersion, kind, metadata, spec, status } = pod;
    if (waits(pod) || optsIn(metadata.annotations)) return pod;
    if (metadata.deletionTimestamp === undefined) return undefined;
    return {
      apiVersion,
      kind,
      metadata: { ...metadata, annotations: undefined },
      spec: { containers: [], schedulingGates: spec.schedulingGates },
      status: { phase: status?.phase },
    };
  },
};

/** The kinds that can wait and cannot migrate. Unscheduled pods represent controllers of any other kind. */
export const waitOnlyKinds: readonly Watched<Waiter>[] = [
  DaemonSet,
  CronJob,
  Job,
  { ...Pod, fieldSelector: "spec.nodeName=" },
];
