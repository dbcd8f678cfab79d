import type { ConfigMap, Pod } from "../../../kube/kinds.ts";
import { contentOf, readState } from "../stored.ts";
import { isStatefulSet, profileOf, type Workload } from "../workload.ts";
import { revisionOf } from "./marks.ts";

/** The workload that controls a pod, and its state. */
export interface Lineage {
  readonly workload: Workload;
  readonly state: ConfigMap | undefined;
}

/** `none`: no Deployment or StatefulSet is above the pod. `missing`: an owner that it names was not found. */
export type Ancestry = Lineage | "none" | "missing";

export function isCleared(labels: Pod["metadata"]["labels"], { workload, state }: Lineage): boolean {
  const revision = revisionOf(workload.kind, labels);
  return revision !== undefined && contentOf(readState(state, workload))?.clearedRevisions?.includes(revision) === true;
}

/** What becomes of a held pod. `unmanaged` is a release too, of a pod that no migration will ever clear. */
export function verdictOn(pod: Pod, lineage: Ancestry): "hold" | "cleared" | "unmanaged" | "replace" {
  // A deleted workload's pods are about to go too, and must not start first.
  if (typeof lineage === "string") return lineage === "none" ? "unmanaged" : "hold";
  // Rolling back to a template from before the opt-in abandons the revision that asked for a migration; it does not clear it.
  const askedItself = pod.metadata.annotations?.["keelson.dev/migration-enabled"] === "true";
  if (profileOf(lineage.workload) === undefined && !askedItself) return "unmanaged";
  if (isCleared(pod.metadata.labels, lineage)) return "cleared";
  return isStranded(pod, lineage.workload) ? "replace" : "hold";
}

/** A StatefulSet waits for a pod to be ready before it replaces it, so a held pod of an abandoned revision stops it for good. */
function isStranded({ metadata }: Pod, workload: Workload): boolean {
  if (!isStatefulSet(workload)) return false;
  const { status, spec } = workload;
  if (!status?.updateRevision || status.observedGeneration !== workload.metadata.generation) return false;
  const ordinal = Number(/\d+$/.exec(metadata.name)?.[0]);
  const firstUpdated = (spec.ordinals?.start ?? 0) + (spec.updateStrategy?.rollingUpdate?.partition ?? 0);
  return revisionOf(workload.kind, metadata.labels) !== status.updateRevision && ordinal >= firstUpdated;
}
