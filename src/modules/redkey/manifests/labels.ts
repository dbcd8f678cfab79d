import type { Labels } from "../../../formats/selector.ts";
import { clusterLabel, componentLabel } from "../api/kind.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { nodeAt, type OverrideNode, textMapAt } from "./override.ts";

/** These are on every object, and every selector uses exactly these. */
export function baseLabels(name: string): Labels {
  return { [clusterLabel]: name, [componentLabel]: "redis" };
}

/** A map in the `metadata` of `override` replaces the spec's wholesale, unless it is empty. Base labels always win. */
export function labelsAndAnnotations(
  name: string,
  spec: RevisionSpec,
  override?: OverrideNode,
): { labels: Labels; annotations: Labels } {
  const chosen = (key: "labels" | "annotations"): Labels => {
    const overriding = override === undefined ? {} : textMapAt(nodeAt(override, "metadata"), key);
    return Object.keys(overriding).length > 0 ? overriding : { ...spec[key] };
  };
  return { labels: { ...chosen("labels"), ...baseLabels(name) }, annotations: chosen("annotations") };
}
