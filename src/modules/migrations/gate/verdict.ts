/** Decides whether the gate holds a pod. It is pure, and the webhook and the release controller both use it. */
import type { ConfigMap, Pod } from "../../../kube/objects/kinds.ts";
import { waits } from "../api/annotations/wait-for.ts";
import { gateLabelOf, revisionOf } from "../api/gate.ts";
import { contentOf, readState } from "../api/stored.ts";
import { isStatefulSet, optsIn, profileOf, type Workload } from "../api/workload.ts";

/** The workload that controls a pod, and its state. */
export interface OwningWorkload {
  readonly workload: Workload;
  readonly state: ConfigMap | undefined;
}

/**
 * `none`: something other than a Deployment or StatefulSet is above the pod. `orphan`: nothing is above it, or above its
 * ReplicaSet. `missing`: an owner that it names was not found.
 */
export type OwnerChain = OwningWorkload | "none" | "orphan" | "missing";

/**
 * An `unmanaged` pod is released like a `cleared` one, since no migration will ever clear it. A pod that `waits` has
 * no migration of its own, and depends on the workloads that it names.
 */
export function decideOnPod(
  pod: Pick<Pod, "metadata" | "spec">,
  ownerChain: OwnerChain,
): "hold" | "cleared" | "unmanaged" | "waits" {
  const { labels, annotations } = pod.metadata;
  if (gateLabelOf(pod) === "off") return "unmanaged";
  // A deleted workload's pods are about to go too, and must not start first.
  if (ownerChain === "missing") return "hold";
  // A workload that was deleted with --cascade=orphan is about to be created again.
  const hasRevision = (revisionOf("Deployment", labels) ?? revisionOf("StatefulSet", labels)) !== undefined;
  if (ownerChain === "orphan" && hasRevision && optsIn(annotations)) return "hold";
  // A pod that opted in stays held when its workload is rolled back to a template that did not.
  if (typeof ownerChain === "string" || (profileOf(ownerChain.workload) === undefined && !optsIn(annotations)))
    return waits(pod) ? "waits" : "unmanaged";
  const { workload, state } = ownerChain;
  const cleared = contentOf(readState(state, workload))?.clearedRevisions ?? [];
  return cleared.includes(revisionOf(workload.kind, labels) ?? "") ? "cleared" : "hold";
}

/** Whether a StatefulSet has moved on from this held pod's revision. It would wait for the pod to be ready for ever. */
export function isAbandoned({ metadata }: Pod, ownerChain: OwnerChain): boolean {
  if (typeof ownerChain === "string" || !isStatefulSet(ownerChain.workload)) return false;
  const { workload } = ownerChain;
  const { status, spec } = workload;
  if (!status?.updateRevision || status.observedGeneration !== workload.metadata.generation) return false;
  const ordinal = Number(/\d+$/.exec(metadata.name)?.[0]);
  const firstUpdated = (spec.ordinals?.start ?? 0) + (spec.updateStrategy?.rollingUpdate?.partition ?? 0);
  return revisionOf(workload.kind, metadata.labels) !== status.updateRevision && ordinal >= firstUpdated;
}
