/** Which volumes the pods have, as they may come from several templates. */

import type { PodTemplate } from "../../../../kube/objects/kinds.ts";
import { hasVolume } from "../../manifests/pod-spec.ts";
import type { Observed } from "../../observe/observed.ts";

/** Those of the pods that exist, and of any that the StatefulSet would make. */
export function podSpecsOf({ objects, pods, orphans }: Observed): Pick<PodTemplate, "spec">[] {
  const template = objects.statefulSet?.spec.template;
  return [...(template ? [template] : []), ...pods.map(({ object }) => object), ...orphans];
}

export function allPodsMount(observed: Observed, volume: string): boolean {
  return podSpecsOf(observed).every((pod) => hasVolume(pod, volume));
}
