/** How Helm marks what a release owns, and what it remembers of one. */
import { gunzipSync } from "node:zlib";
import { isJsonObject } from "../../formats/json.ts";
import { parseDocuments } from "../../formats/yaml.ts";
import type { Client } from "../../kube/client.ts";
import { Secret } from "../../kube/kinds.ts";
import type { Crd } from "./crd.ts";

export interface Release {
  readonly name: string;
  readonly namespace: string;
}

export const helmManager = "helm";
export const policyAnnotation = "helm.sh/resource-policy";
const managedBy = "app.kubernetes.io/managed-by";
const [releaseName, releaseNamespace] = ["meta.helm.sh/release-name", "meta.helm.sh/release-namespace"];

export function releaseOf({ metadata: { labels, annotations } }: Crd): Release | undefined {
  const [name, namespace] = [annotations?.[releaseName], annotations?.[releaseNamespace]];
  return labels?.[managedBy] === "Helm" && name && namespace ? { name, namespace } : undefined;
}

export function marksOf({ name, namespace }: Release): {
  labels: Record<string, string>;
  annotations: Record<string, string>;
} {
  return { labels: { [managedBy]: "Helm" }, annotations: { [releaseName]: name, [releaseNamespace]: namespace } };
}

/** Whether uninstalling the release would delete this CRD. Helm takes the policy from its own record, not the live object. */
export async function wouldDelete(client: Client, { name, namespace }: Release, crd: string): Promise<boolean> {
  const records = await client.list(Secret, { namespace, labelSelector: { matchLabels: { owner: "helm", name } } });
  const revisionOf = ({ metadata }: Secret): number => Number(metadata.labels?.version);
  const [latest] = records.toSorted((a, b) => revisionOf(b) - revisionOf(a));
  if (latest === undefined || latest.metadata.labels?.status === "uninstalled") return false;
  return deletesOnUninstall(latest, crd);
}

/** `record` is the Secret in which Helm keeps one revision of a release. */
export function deletesOnUninstall(record: Secret, crd: string): boolean {
  const stored = Buffer.from(Buffer.from(record.data?.release ?? "", "base64").toString(), "base64");
  // Helm compresses what it writes, but reads plain JSON too.
  const isCompressed = stored[0] === 0x1f && stored[1] === 0x8b;
  const json = isCompressed ? gunzipSync(stored, { maxOutputLength: 2 ** 27 }) : stored;
  const { manifest = "" } = JSON.parse(json.toString()) as { manifest?: string };
  return parseDocuments(manifest, `release ${record.metadata.labels?.name}`).some(({ value }) => {
    if (!isJsonObject(value) || value.kind !== "CustomResourceDefinition") return false;
    const { metadata } = value as unknown as Crd;
    return metadata?.name === crd && String(metadata.annotations?.[policyAnnotation]).trim().toLowerCase() !== "keep";
  });
}
