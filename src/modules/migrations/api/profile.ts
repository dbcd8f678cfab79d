import type { Labels } from "../../../formats/selector.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";

/** The set of annotations by which a workload opts in: those of OpenFGA's chart, or Keelson's generic ones. */
export interface Profile {
  readonly name: "openfga" | "generic";
  readonly prefix: string;
  /** On the Job, its pods and both ConfigMaps. */
  readonly labels: Labels;
}

export const managedBy = "app.kubernetes.io/managed-by";
export const component = "app.kubernetes.io/component";
export const partOf = "app.kubernetes.io/part-of";

export const openfga = {
  name: "openfga",
  prefix: "openfga.dev",
  labels: { [partOf]: "openfga", [component]: "migration", [managedBy]: "openfga-operator" },
} as const satisfies Profile;

export const generic = {
  name: "generic",
  prefix: "keelson.dev",
  labels: { [component]: "migration", [managedBy]: "keelson" },
} as const satisfies Profile;

/** On the Job and both ConfigMaps. The caches select by it, because other webhooks rewrite the common labels. */
export const profileKey = "keelson.dev/migration-profile";
export const hasProfileLabel = { matchExpressions: [{ key: profileKey, operator: "Exists" }] } as const;

/** The profile under which a ConfigMap was last written. Older ones lack `profileKey`, so the common labels decide. */
export function profileOfStored({ metadata: { labels = {} } }: KubeObject): Profile {
  const profiles = [generic, openfga];
  return (
    profiles.find(({ name }) => name === labels[profileKey]) ??
    profiles.find((profile) => profile.labels[managedBy] === labels[managedBy]) ??
    (labels[partOf] === "openfga" ? openfga : generic)
  );
}

export function hasOpenfgaLabels(labels: Labels | undefined): boolean {
  return labels?.[partOf] === "openfga" && labels[component] === "authorization-controller";
}

export function openfgaOptsIn(annotations: Labels | undefined): boolean {
  return annotations?.["openfga.dev/migration-enabled"] === "true";
}

export const isMigrationKey = (key: string): boolean => /^keelson\.dev\/(migration-|container-name$)/.test(key);
