/** Combines each pod with its server's reply. */

import { messageOf } from "../../../formats/text.ts";
import type { Pod, StatefulSet } from "../../../kube/objects/kinds.ts";
import { controllerOf } from "../../../kube/objects/object.ts";
import {
  evictableLabel,
  evictionRequestedAnnotation,
  ordinalOf,
  podNameLabel,
  primaryAnnotation,
  serverContainer,
  templateAnnotation,
} from "../api/names.ts";
import { stopMarkIn, titleDirective } from "../manifests/stop-hook.ts";
import type { ServerReply } from "../redis/cluster-client.ts";
import { StillLoading } from "../redis/state/node-state.ts";
import { closedSyncGateDelay } from "../redis-conf/managed-lines.ts";
import { ownsSlots } from "../topology/model/cluster-state.ts";
import type { PodRef } from "../topology/model/types.ts";
import type { Observed, ObservedPod, ReachablePod, Snapshot } from "./observed.ts";
import { withPodAddresses } from "./pod-services.ts";
import type { PersistentVolumeClaim } from "./watched.ts";

type ContainerStatus = NonNullable<NonNullable<Pod["status"]>["containerStatuses"]>[number];

const fatalWaitingReason = /^(ErrImage(Never)?Pull|ImagePullBackOff|InvalidImageName|(Create|Run)Container\w*Error)$/;
/** A request for an eviction lapses unless it is repeated within this time. */
const evictionRequestMs = 300_000;

export function podsOf(snapshot: Snapshot): Pick<Observed, "pods" | "reachable" | "orphans"> {
  const { labelledPods, objects, redkey } = snapshot;
  const pods = ownedBy(objects.statefulSet, labelledPods).map((pod) => observedPod(pod, snapshot));
  return {
    pods,
    reachable: pods.filter((pod): pod is ReachablePod => pod.server !== undefined),
    orphans: labelledPods.filter(
      (pod) => !controllerOf(pod) && pod.metadata.name === `${redkey.metadata.name}-${ordinalOf(pod.metadata.name)}`,
    ),
  };
}

/** The pods to query. A stopped pod is left out, since another pod may have its address by now. */
export function runningPods(statefulSet: StatefulSet | undefined, labelledPods: readonly Pod[]): PodRef[] {
  return ownedBy(statefulSet, labelledPods).flatMap((pod) => {
    const [{ name, uid }, ip] = [pod.metadata, pod.status?.podIP];
    return ip && isRunning(pod) ? [{ name, uid, ordinal: ordinalOf(name), ip }] : [];
  });
}

/** Whether the StatefulSet controller has seen the latest spec. Until then its status cannot show outdated pods. */
export function hasCurrentStatus(statefulSet: StatefulSet | undefined): boolean {
  const { metadata, status } = statefulSet ?? {};
  return status?.updateRevision !== undefined && status.observedGeneration === metadata?.generation;
}

export function isRunning(pod: Pod): boolean {
  return serverStatusOf(pod)?.state?.running !== undefined;
}

export function serverStartOf(pod: Pod): string | undefined {
  return serverStatusOf(pod)?.state?.running?.startedAt;
}

/** By name, since a sidecar may be listed before it. */
function serverStatusOf({ status }: Pod): ContainerStatus | undefined {
  return status?.containerStatuses?.find(({ name }) => name === serverContainer);
}

/** The names of the pods that the StatefulSet has not created yet. */
export function missingPods(statefulSet: StatefulSet | undefined, labelledPods: readonly Pod[]): string[] {
  const made = new Set(ownedBy(statefulSet, labelledPods).map(({ metadata }) => metadata.name));
  const length = statefulSet?.spec.replicas ?? 0;
  return Array.from({ length }, (_, ordinal) => `${statefulSet?.metadata.name}-${ordinal}`).filter(
    (name) => !made.has(name),
  );
}

/** A pod is ours by its owner's UID, never by its labels alone. */
function ownedBy(statefulSet: StatefulSet | undefined, pods: readonly Pod[]): Pod[] {
  return pods
    .filter((pod) => statefulSet !== undefined && controllerOf(pod)?.uid === statefulSet.metadata.uid)
    .sort((left, right) => ordinalOf(left.metadata.name) - ordinalOf(right.metadata.name));
}

function observedPod(object: Pod, snapshot: Snapshot): ObservedPod {
  const { metadata, spec, status } = object;
  const answer = snapshot.replies.get(metadata.name);
  const { state, node, password }: Partial<ServerReply> =
    answer === undefined || answer instanceof Error ? {} : withPodAddresses(answer, snapshot);
  const isSyncGated = state?.config["repl-diskless-sync-delay"] === closedSyncGateDelay;
  const isDeleted = metadata.deletionTimestamp !== undefined;
  const isKeptRunning = isDeleted && stopMarkIn(state?.config[titleDirective] ?? "") !== undefined;
  const drainCause = isKeptRunning ? "deleted" : drainCauseOf(object, snapshot);
  const evictable = metadata.labels?.[evictableLabel];
  const unschedulableMessage = status?.conditions?.find(({ reason }) => reason === "Unschedulable")?.message;
  const startFailure = whyFailing(object);
  return {
    object,
    name: metadata.name,
    uid: metadata.uid,
    ordinal: ordinalOf(metadata.name),
    ip: status?.podIP,
    host: spec.nodeName,
    isDeleted,
    isTerminating: isDeleted && !isKeptRunning,
    isRunning: isRunning(object),
    isOutdated: isOutdated(
      object,
      snapshot.objects.statefulSet,
      !isRunning(object) && Boolean(startFailure ?? unschedulableMessage),
    ),
    isBlockedByVolume: /volume/i.test(unschedulableMessage ?? "") && hasEarlierPvc(object, snapshot),
    isBeingDrained: drainCause !== undefined || evictable !== undefined,
    node: node && {
      ...node,
      usedBytes: state?.usedBytes ?? 0,
      dataBytes: state?.dataBytes,
      evicts: state?.evicts,
      isSyncGated,
    },
    server: state && {
      ...state,
      replication: state.replication && { ...state.replication, ...node?.replication },
      isSyncGated,
      password,
    },
    unreachableReason: state ? undefined : (unschedulableMessage ?? whyUnreachable(object, answer)),
    startFailure,
    unschedulableMessage,
    isLoading: answer instanceof StillLoading || state?.isLoading === true,
    isReady: status?.conditions?.some((one) => one.type === "Ready" && one.status === "True") === true,
    restarts: serverStatusOf(object)?.restartCount ?? 0,
    drainCause,
    evictableSinceMs: evictable === undefined ? undefined : Number(evictable) * 1000 || 0,
  };
}

/**
 * A pod with the stored template's hash is current, whatever its ControllerRevision. The exception is a pod that cannot
 * start, since a manual edit of the StatefulSet leaves the hash unchanged.
 */
function isOutdated({ metadata }: Pod, statefulSet: StatefulSet | undefined, cannotStart: boolean): boolean {
  const hash = cannotStart ? undefined : metadata.annotations?.[templateAnnotation];
  return (
    hasCurrentStatus(statefulSet) &&
    metadata.labels?.["controller-revision-hash"] !== statefulSet?.status?.updateRevision &&
    (hash === undefined || hash !== statefulSet?.metadata.annotations?.[templateAnnotation])
  );
}

/** A PVC created for this very pod does not count, or each unschedulable extra pod would cause another. */
function hasEarlierPvc({ metadata }: Pod, { pvcs }: Snapshot): boolean {
  const ageMs = (pvc: PersistentVolumeClaim): number =>
    Date.parse(metadata.creationTimestamp) - Date.parse(pvc.metadata.creationTimestamp);
  return pvcs.some(
    (pvc) => pvc.metadata.name.endsWith(`-${metadata.name}`) && pvc.status?.phase === "Bound" && ageMs(pvc) > 2000,
  );
}

function drainCauseOf({ metadata, spec }: Pod, { redkey, cordonedNodes, nowMs }: Snapshot): ObservedPod["drainCause"] {
  if (redkey.spec?.pdb?.enabled === false) return undefined;
  const requestedMs = Date.parse(metadata.annotations?.[evictionRequestedAnnotation] ?? "");
  if (Math.abs(nowMs - requestedMs) < evictionRequestMs) return "requested";
  // A pod that tolerates cordons is not moved: its replacement could land on the same node, again and again.
  const ignoresCordons = spec.tolerations?.some(
    ({ key, effect }) => (!key || key === "node.kubernetes.io/unschedulable") && (!effect || effect === "NoSchedule"),
  );
  return cordonedNodes.has(spec.nodeName ?? "") && !ignoresCordons ? "cordoned" : undefined;
}

function whyUnreachable({ status }: Pod, answer: unknown): string {
  if (answer instanceof Error) return messageOf(answer);
  const waiting = status?.containerStatuses?.find(({ state }) => state?.waiting)?.state?.waiting?.reason;
  return waiting ?? "it has not started";
}

function whyFailing({ metadata, status }: Pod): string | undefined {
  if (metadata.deletionTimestamp !== undefined) return undefined;
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  for (const { name, state, lastState, restartCount } of containers) {
    const { reason = "", message = reason } = state?.waiting ?? {};
    const exitCode = (state?.terminated ?? lastState?.terminated)?.exitCode;
    const isCrashing = reason === "CrashLoopBackOff" || (state?.terminated?.exitCode && restartCount > 0);
    if (isCrashing) return `container ${name} of ${metadata.name} keeps exiting with code ${exitCode}; see its log`;
    if (fatalWaitingReason.test(reason)) return `container ${name} of ${metadata.name} cannot start: ${message}`;
  }
  return undefined;
}

/** Unless the Redkey is a cluster: the ordinal of the pod that takes writes. The Service says, or else what outlives it. */
export function servingOrdinal({ objects, active, pvcs }: Observed): number {
  const recorded = Object.entries(active.status?.nodes ?? {}).find(([, { role }]) => role === "primary")?.[0];
  const onVolume = pvcs.find(({ metadata }) => ordinalOf(metadata.name) === 0)?.metadata.annotations?.[
    primaryAnnotation
  ];
  return ordinalOf(objects.service?.spec?.selector?.[podNameLabel] ?? recorded ?? onVolume ?? "") || 0;
}

/** Whether clients are sent to this server: it owns slots, or it is the one server that the Service selects. */
export function servesClients({ node, ordinal }: ObservedPod, observed: Observed): boolean {
  return node ? ownsSlots(node) : ordinal === servingOrdinal(observed);
}
