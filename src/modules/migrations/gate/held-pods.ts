/** A workload is not ready while the gate still holds a pod that may start. */
import { sameJson } from "../../../formats/json.ts";
import type { DaemonSet, Pod, PodTemplate } from "../../../kube/kinds.ts";
import { controllerOf } from "../../../kube/objects.ts";
import type { Observed } from "../observe.ts";
import { overdueAfter, type TimedReport } from "../report.ts";
import { contentOf, type Report } from "../stored.ts";
import { imagesOf, isSameImage } from "../waiting/images.ts";
import type { Workload } from "../workload.ts";
import { heldReason, revisionOf } from "./marks.ts";

export interface Holdup extends TimedReport {
  readonly pod: Pod;
  /** The gate has had time enough, so it is worth asking whether its writes are refused. */
  readonly isLate: boolean;
}

const lateMs = 5000;
/** Long enough for another replica to take over the gate. */
const patienceMs = 60_000;

/** Of the held pods that bear the workload's name, its own that have its present template, or one of these revisions. */
export function clearedAmong(
  pods: readonly Pod[],
  workload: Workload | DaemonSet,
  revisions: readonly string[] = [],
): Pod[] {
  const { kind, metadata, spec } = workload;
  return pods.filter((pod) => {
    const [owner, revision = ""] = [controllerOf(pod), revisionOf(kind, pod.metadata.labels)];
    const isOwn = kind === "Deployment" ? owner?.kind === "ReplicaSet" : owner?.uid === metadata.uid;
    return (
      isOwn &&
      pod.metadata.deletionTimestamp === undefined &&
      (revisions.includes(revision) || isOfTemplate(pod, spec.template))
    );
  });
}

function isOfTemplate(pod: Pod, template: PodTemplate): boolean {
  const asks = ({ metadata }: PodTemplate): object =>
    Object.fromEntries(Object.entries(metadata?.annotations ?? {}).filter(([key]) => key.startsWith("keelson.dev/")));
  const images = imagesOf(pod);
  return (
    sameJson(asks(pod), asks(template)) &&
    imagesOf(template).every((image) => images.some((one) => isSameImage(one, image)))
  );
}

/** For pods that have been free to start since `clearedMs`. */
export function holdupOf(pods: readonly Pod[], clearedMs: number, nowMs: number): Holdup | undefined {
  const order = ({ metadata }: Pod): string => `${metadata.creationTimestamp} ${metadata.name}`;
  const [pod] = pods.toSorted((left, right) => order(left).localeCompare(order(right)));
  if (pod === undefined) return undefined;
  const sinceMs = Math.max(clearedMs, Date.parse(pod.metadata.creationTimestamp));
  const message = `Pod ${pod.metadata.name} may start, but the gate has not let it go`;
  const { report, forMs } = overdueAfter(patienceMs, { reason: heldReason, message }, sinceMs, nowMs);
  const earlyMs = sinceMs + lateMs - nowMs;
  return { pod, report, isLate: earlyMs <= 0, forMs: earlyMs > 0 ? earlyMs : forMs };
}

/** For a workload with a migration of its own, about which `report` would otherwise be the last word. */
export function holdupAfter(observed: Observed, report: Report | undefined, nowMs: number): Holdup | undefined {
  const { workload, plan, heldPods = [] } = observed;
  if (plan.is !== "wanted" || report?.phase !== "Succeeded" || report.reason === "AfterCommandDue") return undefined;
  const state = contentOf(observed.state);
  const stored = state?.id === plan.identity.id ? state : undefined;
  const succeededMs = (stored?.phase === "Succeeded" && Date.parse(stored.since ?? "")) || nowMs;
  const pods = clearedAmong(heldPods, workload, state?.clearedRevisions);
  return holdupOf(pods, stored?.reason === heldReason ? 0 : succeededMs, nowMs);
}
