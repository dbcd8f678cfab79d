/** The built-in kinds that Keelson works with. Each name is both the type of the objects and their `Resource`. */
import type * as admission from "kubernetes-models/admissionregistration.k8s.io/v1";
import type * as apps from "kubernetes-models/apps/v1";
import type * as batch from "kubernetes-models/batch/v1";
import type * as coordination from "kubernetes-models/coordination.k8s.io/v1";
import type * as core from "kubernetes-models/v1";
import type { KubeObject, Resource } from "./object.ts";

type Frozen<T> = T extends object ? { readonly [K in keyof T]: Frozen<T[K]> } : T;
type Stored<Model> = KubeObject & Frozen<Omit<Model, keyof KubeObject>>;

export type Container = Frozen<core.IContainer>;
export type ContainerStatus = Frozen<core.IContainerStatus>;
export type EnvVar = Frozen<core.IEnvVar>;
export type PodSpec = Frozen<core.IPodSpec>;
export type Volume = Frozen<core.IVolume>;
export type VolumeMount = Frozen<core.IVolumeMount>;
export type PodAffinityTerm = Frozen<core.IPodAffinityTerm>;

export interface PodTemplate {
  readonly metadata?: Pick<KubeObject["metadata"], "labels" | "annotations">;
  readonly spec: PodSpec;
}

/** The API server refuses these kinds without a spec and a pod template, though their schemas call both optional. */
type WithTemplate<Model extends { spec?: unknown }> = Stored<Omit<Model, "spec">> & {
  readonly spec: Frozen<Omit<NonNullable<Model["spec"]>, "template">> & { readonly template: PodTemplate };
};

function namespaced<T extends KubeObject>(apiVersion: string, kind: string): Resource<T> {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
}

function clusterScoped<T extends KubeObject>(apiVersion: string, kind: string): Resource<T> {
  return { ...namespaced<T>(apiVersion, kind), namespaced: false };
}

export type ConfigMap = Stored<core.IConfigMap>;
export const ConfigMap = namespaced<ConfigMap>("v1", "ConfigMap");

export type Event = Stored<core.IEvent>;
export const Event = namespaced<Event>("v1", "Event");

export type Pod = Stored<core.IPod> & { readonly spec: PodSpec };
export const Pod = namespaced<Pod>("v1", "Pod");

export type Secret = Stored<core.ISecret>;
export const Secret = namespaced<Secret>("v1", "Secret");

export const Namespace = clusterScoped<KubeObject>("v1", "Namespace");

export const ServiceAccount = namespaced<KubeObject>("v1", "ServiceAccount");
export const PersistentVolumeClaim = namespaced<KubeObject>("v1", "PersistentVolumeClaim");

export type Deployment = WithTemplate<apps.IDeployment>;
export const Deployment = namespaced<Deployment>("apps/v1", "Deployment");

export type StatefulSet = WithTemplate<apps.IStatefulSet>;
export const StatefulSet = namespaced<StatefulSet>("apps/v1", "StatefulSet");

export type DaemonSet = WithTemplate<apps.IDaemonSet>;
export const DaemonSet = namespaced<DaemonSet>("apps/v1", "DaemonSet");

export type ReplicaSet = WithTemplate<apps.IReplicaSet>;
export const ReplicaSet = namespaced<ReplicaSet>("apps/v1", "ReplicaSet");

/** With the `data` that the StatefulSet controller writes. */
export type ControllerRevision = KubeObject & {
  readonly data?: { readonly spec?: { readonly template?: PodTemplate } };
};
export const ControllerRevision = namespaced<ControllerRevision>("apps/v1", "ControllerRevision");

export type Job = WithTemplate<batch.IJob>;
export const Job = namespaced<Job>("batch/v1", "Job");

export type CronJob = KubeObject & {
  readonly spec: {
    readonly jobTemplate: {
      readonly metadata?: PodTemplate["metadata"];
      readonly spec: { readonly template: PodTemplate };
    };
  };
  readonly status?: { readonly lastScheduleTime?: string };
};
export const CronJob = namespaced<CronJob>("batch/v1", "CronJob");

export type Lease = Stored<coordination.ILease>;
export const Lease = namespaced<Lease>("coordination.k8s.io/v1", "Lease");

export type WebhookConfiguration = Stored<admission.IValidatingWebhookConfiguration>;
const admissionVersion = "admissionregistration.k8s.io/v1";
export const MutatingWebhookConfiguration = clusterScoped<WebhookConfiguration>(
  admissionVersion,
  "MutatingWebhookConfiguration",
);
export const ValidatingWebhookConfiguration = clusterScoped<WebhookConfiguration>(
  admissionVersion,
  "ValidatingWebhookConfiguration",
);

export const CustomResourceDefinition = clusterScoped<KubeObject>(
  "apiextensions.k8s.io/v1",
  "CustomResourceDefinition",
);
