/** The operator's flags that concern migrations. */
import type { Backoff } from "../../../kube/async/timing.ts";
import type { GateMode } from "./gate.ts";

/** What a plan depends on, apart from the workload. */
export interface JobSettings {
  /** For the OpenFGA profile. A generic migration is repeated only where its workload asks for that. */
  readonly backoffLimit: number;
  /** 0 is none. */
  readonly activeDeadlineSeconds: number;
  /** Quote the end of a failed container's output. */
  readonly logTail?: boolean;
  /** The operator's own user name. */
  readonly self?: string;
}

export interface Settings extends JobSettings {
  readonly ttlSecondsAfterFinished: number;
  /** Absent outside the operator, where it is not known. */
  readonly gate?: GateMode;
}

/** For code that runs without the operator's flags. They affect only Jobs that are still to be created. */
export const placeholderSettings: Settings = { backoffLimit: 0, activeDeadlineSeconds: 0, ttlSecondsAfterFinished: 0 };

/** For retries of a reconcile, and of a write that is refused. */
export const backoff: Backoff = { minMs: 100, maxMs: 60_000 };
