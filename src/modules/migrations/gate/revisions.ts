/** Works out which of a workload's revisions are cleared, which means that their pods may start. */
import { sameJson } from "../../../formats/json.ts";
import type { Source } from "../../../kube/cache/informer.ts";
import { ControllerRevision, type Pod, type PodTemplate, ReplicaSet } from "../../../kube/objects/kinds.ts";
import { controllerOf, type KubeObject } from "../../../kube/objects/object.ts";
import { revisionOf } from "../api/gate.ts";
import type { JobSettings } from "../api/settings.ts";
import type { MigrationRecord } from "../api/stored.ts";
import { isStatefulSet, podQuery, type Workload } from "../api/workload.ts";
import { isCleared } from "../history/record.ts";
import { planFor } from "../job/plan.ts";

export interface Revision {
  /** The value of its pods' revision label. */
  readonly name: string;
  /** The workload as it was in this revision. */
  readonly workload: Workload;
  /** It is the current one, or its controller still keeps pods of it. */
  readonly isInUse: boolean;
}

/** Where a workload's revisions are kept. They carry the labels of its pods. */
export function revisionSource(workload: Workload): Source {
  return { ...(isStatefulSet(workload) ? ControllerRevision : ReplicaSet), ...podQuery(workload) };
}

export function revisionsOf(workload: Workload, objects: readonly KubeObject[]): Revision[] {
  return objects.flatMap((object) => {
    if (controllerOf(object)?.uid !== workload.metadata.uid) return [];
    const { metadata } = object;
    const [name, template] = isStatefulSet(workload)
      ? [metadata.name, (object as ControllerRevision).data?.spec?.template]
      : [revisionOf(workload.kind, metadata.labels), (object as ReplicaSet).spec.template];
    if (name === undefined || template === undefined) return [];
    // A ReplicaSet keeps a copy of the Deployment's annotations, where the OpenFGA profile has its trigger. Removed
    // keys stay in that copy, so the current revision is judged by the Deployment itself.
    if (hasTemplate(workload, template)) return [{ name, workload, isInUse: true }];
    const then = {
      ...workload,
      metadata: { ...workload.metadata, annotations: metadata.annotations },
      spec: { ...workload.spec, template },
    };
    const isInUse = isStatefulSet(workload)
      ? workload.status?.currentRevision === name || workload.status?.updateRevision === name
      : (object as ReplicaSet).spec.replicas !== 0;
    return [{ name, workload: then as Workload, isInUse }];
  });
}

/** The revision with the workload's current template. The revision number cannot be used: it lags while paused. */
export function currentRevision(workload: Workload, revisions: readonly Revision[]): Revision | undefined {
  return revisions.find((revision) => hasTemplate(workload, revision.workload.spec.template));
}

function hasTemplate(workload: Workload, template: PodTemplate): boolean {
  const bare = ({ metadata, spec }: PodTemplate): object => ({
    spec,
    annotations: metadata?.annotations,
    labels: { ...metadata?.labels, "pod-template-hash": undefined },
  });
  return sameJson(bare(template), bare(workload.spec.template));
}

/** The revisions with a ready pod. They are cleared when the gate is first used, so that they can heal and scale. */
export function servingRevisions(workload: Workload, objects: readonly KubeObject[], pods: readonly Pod[]): string[] {
  // An earlier workload of this name can have left pods with the same labels, and they say nothing of this database.
  const { uid } = workload.metadata;
  const owners = [uid, ...objects.filter((one) => controllerOf(one)?.uid === uid).map(({ metadata }) => metadata.uid)];
  const isServing = (pod: Pod): boolean =>
    owners.includes(controllerOf(pod)?.uid ?? "") &&
    pod.status?.conditions?.some((one) => one.type === "Ready" && one.status === "True") === true;
  return pods.filter(isServing).flatMap(({ metadata }) => revisionOf(workload.kind, metadata.labels) ?? []);
}

/**
 * The revisions whose pods may start. One is judged by its own template alone, and stays cleared for as long as it is in
 * use. After that, going back to it is decided afresh.
 */
export function clearedRevisions(
  before: readonly string[],
  revisions: readonly Revision[],
  record: MigrationRecord | undefined,
  settings: JobSettings,
): string[] {
  const isMigrated = ({ workload }: Revision): boolean => {
    const plan = planFor(workload, settings);
    return plan.is === "off" || (plan.is === "valid" && isCleared(plan, record));
  };
  return revisions
    .filter((revision) => revision.isInUse && (before.includes(revision.name) || isMigrated(revision)))
    .map(({ name }) => name)
    .sort();
}
