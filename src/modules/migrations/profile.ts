import type { Labels } from "../../formats/selector.ts";

/** How a workload asks for migrations: as OpenFGA's chart does, or in Keelson's own words. */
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

/** Matches what either profile creates. */
export const madeByUs = {
  matchLabels: { [component]: "migration" },
  matchExpressions: [
    { key: managedBy, operator: "In", values: [openfga.labels[managedBy], generic.labels[managedBy]] },
  ],
} as const;
