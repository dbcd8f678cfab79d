import { fitName } from "../../../formats/names.ts";
import type { LabelSelector, Labels } from "../../../formats/selector.ts";
import type { Source } from "../../../kube/cache/informer.ts";
import type { Container, Deployment, PodSpec, PodTemplate, StatefulSet } from "../../../kube/objects/kinds.ts";
import { type KubeObject, keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import { generic, hasOpenfgaLabels, openfga, openfgaOptsIn, type Profile } from "./profile.ts";

export type Workload = Deployment | StatefulSet;
type Child = "job" | "record" | "state";

/** A workload, by kind and name within a namespace. */
export interface WorkloadRef {
  readonly kind: "Deployment" | "StatefulSet";
  readonly name: string;
}

export function isDeployment(workload: Workload): workload is Deployment {
  return workload.kind === "Deployment";
}

export function isStatefulSet(workload: Workload): workload is StatefulSet {
  return workload.kind === "StatefulSet";
}

/** As kubectl writes it: `deployment/web`. */
export function refText({ kind, name }: { readonly kind: string; readonly name: string }): string {
  return `${kind.toLowerCase()}/${name}`;
}

export function refTextOf({ kind, metadata }: KubeObject): string {
  return refText({ kind, name: metadata.name });
}

/** Selects a workload's pods. Its ReplicaSets and ControllerRevisions have the same labels. */
export function podQuery({ metadata, spec }: Workload): Pick<Source, "namespace" | "labelSelector"> {
  return { namespace: metadata.namespace, labelSelector: spec.selector as LabelSelector };
}

export const enabledKey = "keelson.dev/migration-enabled";

export function optsIn(annotations: Labels | undefined): boolean {
  return annotations?.[enabledKey] === "true";
}

export function keelsonAnnotationsOf({ metadata }: PodTemplate): Labels {
  return Object.fromEntries(
    Object.entries(metadata?.annotations ?? {}).filter(([key]) => key.startsWith("keelson.dev/")),
  );
}

/** A workload, or only its kind and name. */
interface Parent {
  readonly kind?: string;
  readonly metadata: ObjectRef;
}

/** The names are fixed, so the Job's name is the lock that keeps two migrations of one workload from overlapping. */
export function childNames({ kind, metadata }: Parent): Record<Child, string> {
  const stem = kind === "StatefulSet" ? `${metadata.name}-sts` : metadata.name;
  return {
    job: fitName(`${stem}-migrate`, 63),
    record: fitName(`${stem}-migration-status`, 253),
    state: fitName(`${stem}-migration-state`, 253),
  };
}

export function childRefs(parent: Parent): Record<Child, ObjectRef> {
  const { job, record, state } = childNames(parent);
  const { namespace } = parent.metadata;
  return { job: { namespace, name: job }, record: { namespace, name: record }, state: { namespace, name: state } };
}

export function containersOf({ containers, initContainers = [] }: PodSpec): Container[] {
  return [...containers, ...initContainers];
}

/** The profile under which the workload has opted in, if it has. */
export function profileOf(workload: Workload): Profile | undefined {
  if (optsIn(workload.spec.template.metadata?.annotations)) return generic;
  const { labels, annotations } = workload.metadata;
  return isDeployment(workload) && hasOpenfgaLabels(labels) && openfgaOptsIn(annotations) ? openfga : undefined;
}

export function isManaged(workload: Workload): boolean {
  return profileOf(workload) !== undefined && workload.metadata.deletionTimestamp === undefined;
}

export function titleOf({ kind, metadata }: Workload): string {
  return `${kind} ${keyOf(metadata)}`;
}
