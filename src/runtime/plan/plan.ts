/** What `keelson plan` finds. `-o json` prints it as it is, so its fields are documented. */

/** The worst comes first. `Attention` is safe, but takes time, restarts pods or waits for a person. */
export const severities = ["DataLoss", "Refused", "Unverified", "Attention", "Change"] as const;
export type Severity = (typeof severities)[number];

export interface PlannedObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
}

/** One thing that would happen, and what follows from it. No text in it has a Secret's value. */
export interface PlanStep {
  readonly severity: Severity;
  /** The worst severity of this step and of all that follows from it. */
  readonly worst: Severity;
  /** One of few words, such as `Changed` or `MigrationRuns`. */
  readonly reason: string;
  /** Absent if the step is about no one object. */
  readonly object?: PlannedObject;
  /** The Patch or the Operator that does it. */
  readonly by?: PlannedObject;
  /** The file and line, for a change that is in the manifests. */
  readonly origin?: string;
  /** One line that names the object. */
  readonly summary: string;
  /** Further lines. One that starts with `+ `, `- ` or `~ ` is a field that is added, removed or changed. */
  readonly details: readonly string[];
  /** The worst comes first. */
  readonly consequences: readonly PlanStep[];
}

export interface Plan {
  readonly verdict: "Safe" | "Unsafe" | "Unverified";
  /** One line that sums the plan up. */
  readonly summary: string;
  /** The worst comes first. */
  readonly changes: readonly PlanStep[];
  /** How many manifests change nothing. */
  readonly unchanged: number;
}
