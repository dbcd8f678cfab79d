/** The label and annotations by which Helm records which release owns an object. */
import type { Crd } from "./crd.ts";

export interface Release {
  readonly name: string;
  readonly namespace: string;
}

export const helmManager = "helm";
export const policyAnnotation = "helm.sh/resource-policy";
const managedBy = "app.kubernetes.io/managed-by";
const [releaseName, releaseNamespace] = ["meta.helm.sh/release-name", "meta.helm.sh/release-namespace"];

export function releaseOf({ metadata: { labels, annotations } }: Pick<Crd, "metadata">): Release | undefined {
  const [name, namespace] = [annotations?.[releaseName], annotations?.[releaseNamespace]];
  return labels?.[managedBy] === "Helm" && name && namespace ? { name, namespace } : undefined;
}

export function releaseMetadataOf({ name, namespace }: Release): {
  labels: Record<string, string>;
  annotations: Record<string, string>;
} {
  return { labels: { [managedBy]: "Helm" }, annotations: { [releaseName]: name, [releaseNamespace]: namespace } };
}

/** Whether Helm keeps the CRD when an upgrade drops it. Helm reads the live object, and accepts only this spelling. */
export function isKeptOnUpgrade({ metadata }: Pick<Crd, "metadata">): boolean {
  return metadata.annotations?.[policyAnnotation] === "keep";
}
