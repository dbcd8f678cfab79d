/** What the server answers to the browser. */
import type { Plan } from "../../../runtime/plan/plan.ts";
import type { Readable } from "../../../runtime/status/detail.ts";
import type { CheckResult } from "../../doctor/collect.ts";
import type { ManagedObject } from "../../status/collect.ts";

export interface Session {
  /** The API server's host. */
  readonly cluster: string;
  /** The namespace of the overview. Absent means all. */
  readonly namespace: string | undefined;
  readonly hasPlan: boolean;
}

/**
 * How far the content can be trusted.
 *
 * - `live`: a watch would have reported a change.
 * - `polled`: it is read again at intervals, and some changes show only then.
 * - `behind`: the cluster has changed in the last seconds, and the next read has not ended.
 * - `outdated`: it has been behind for long, or changes may have been missed.
 * - `disconnected`: the API server does not answer.
 * - `failed`: the last read ended in an error.
 */
export type Freshness =
  | { readonly is: "loading" | "live" | "polled" | "behind" | "outdated" }
  | { readonly is: "disconnected" | "failed"; readonly message: string };

export interface Snapshot<T> {
  readonly freshness: Freshness;
  readonly isReading: boolean;
  /** When the read that gave the content began, in milliseconds since the epoch. */
  readonly readAtMs: number | undefined;
  /** Identifies the content. It is empty before the first read. */
  readonly revision: string;
  /** Left out if the browser has said that it has this revision. */
  readonly content?: Readable<T>;
}

/** Added to the content of a page that comes from an object's status, if no operator keeps that current. */
export interface Unattended {
  /** Why not, as a clause. */
  readonly unattended: string;
}

export interface Overview {
  readonly objects: readonly ManagedObject[];
  /** One sentence for each kind that may not be read. */
  readonly forbidden: readonly string[];
}

export interface PlanPage extends Plan {
  /** False if they are as they were when the command started. */
  readonly areManifestsReread: boolean;
}

export type Checks = readonly CheckResult[];
