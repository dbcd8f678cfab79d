/** A workload is not ready while the gate still holds a pod that may start. */
import { sameJson } from "../../../formats/json.ts";
import type { DaemonSet, Pod, PodTemplate } from "../../../kube/objects/kinds.ts";
import { controllerOf } from "../../../kube/objects/object.ts";
import { heldReason, revisionOf } from "../api/gate.ts";
import { isSameImage, mayBeSameVersion } from "../api/images.ts";
import { pendingThenBlocked, type Report, type TimedReport } from "../api/report.ts";
import { hasOnlyNewPods, rolloutOf } from "../api/rollout.ts";
import { contentOf } from "../api/stored.ts";
import { containersOf, isStatefulSet, keelsonAnnotationsOf, type Workload } from "../api/workload.ts";
import type { Observed } from "../observe/observe.ts";

export interface StillHeld extends TimedReport {
  readonly pod: Pod;
  /** The gate should have released the pod by now, so the operator checks whether its writes are refused. */
  readonly isLate: boolean;
}

const lateMs = 5000;
/** Long enough for another replica to take over the gate. */
const blockAfterMs = 60_000;

/** Held pods are indexed by workload name alone. This keeps the workload's own, unless they are terminating. */
function ownPods(pods: readonly Pod[], { kind, metadata }: Workload | DaemonSet): Pod[] {
  return pods.filter((pod) => {
    const owner = controllerOf(pod);
    const isOwn = kind === "Deployment" ? owner?.kind === "ReplicaSet" : owner?.uid === metadata.uid;
    return isOwn && pod.metadata.deletionTimestamp === undefined;
  });
}

/**
 * A waiting workload's held pods that are of its current template. Its revisions are not read, and a webhook may have
 * rewritten a pod's images. So during a rollout every pod counts unless it is clearly of another template.
 */
export function podsOfCurrentTemplate(pods: readonly Pod[], waiter: Workload | DaemonSet): Pod[] {
  const { kind, spec } = waiter;
  const rollout = rolloutOf(waiter);
  const own = ownPods(pods, waiter);
  if (rollout.total > 0 && hasOnlyNewPods(rollout)) return own;
  const workload = waiter as Workload;
  const revision = rollout.isObserved && isStatefulSet(workload) ? workload.status?.updateRevision : undefined;
  return own.filter((pod) =>
    revision ? revisionOf(kind, pod.metadata.labels) === revision : isOfTemplate(pod, spec.template, mayBeSameVersion),
  );
}

function isOfTemplate(pod: Pod, template: PodTemplate, isAlike: (left: string, right: string) => boolean): boolean {
  return (
    sameJson(keelsonAnnotationsOf(pod), keelsonAnnotationsOf(template)) &&
    containersOf(template.spec).every(({ name, image = "" }) =>
      containersOf(pod.spec).some((one) => one.name === name && isAlike(one.image ?? "", image)),
    )
  );
}

/** For pods that have been free to start since `clearedMs`. */
export function stillHeldSince(pods: readonly Pod[], clearedMs: number, nowMs: number): StillHeld | undefined {
  const order = ({ metadata }: Pod): string => `${metadata.creationTimestamp} ${metadata.name}`;
  const [pod] = pods.toSorted((left, right) => order(left).localeCompare(order(right)));
  if (pod === undefined) return undefined;
  const sinceMs = Math.max(clearedMs, Date.parse(pod.metadata.creationTimestamp));
  const message = `Pod ${pod.metadata.name} may start, but the gate has not let it go`;
  const { report, requeueAfterMs } = pendingThenBlocked(blockAfterMs, { reason: heldReason, message }, sinceMs, nowMs);
  const earlyMs = sinceMs + lateMs - nowMs;
  return { pod, report, isLate: earlyMs <= 0, requeueAfterMs: earlyMs > 0 ? earlyMs : requeueAfterMs };
}

/** For a workload with its own migration, once `report` says that it has succeeded. */
export function stillHeldAfter(observed: Observed, report: Report | undefined, nowMs: number): StillHeld | undefined {
  const { workload, plan, heldPods = [] } = observed;
  if (plan.is !== "valid" || report?.phase !== "Succeeded" || report.reason === "AfterCommandDue") return undefined;
  const state = contentOf(observed.state);
  const stored = state?.id === plan.identity.id ? state : undefined;
  const succeededMs = (stored?.phase === "Succeeded" && Date.parse(stored.since ?? "")) || nowMs;
  const pods = ownPods(heldPods, workload).filter(
    (pod) =>
      state?.clearedRevisions?.includes(revisionOf(workload.kind, pod.metadata.labels) ?? "") ||
      isOfTemplate(pod, workload.spec.template, isSameImage),
  );
  return stillHeldSince(pods, stored?.reason === heldReason ? 0 : succeededMs, nowMs);
}
