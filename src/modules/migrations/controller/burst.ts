/**
 * Lets many migrations of one namespace start together without reading each one's objects from the API server.
 *
 * A few workloads make a verified start: they read everything from the server and make the dry runs. A watch delivers
 * changes in order, so once the caches show that start's Job, state and conditions, they have every change from before
 * it began. For a short time, other workloads may then start from the cache. The dry runs have also shown that the
 * namespace accepts such ConfigMaps. No resource versions are compared, so a restore of etcd cannot mislead this.
 */
import type { Client } from "../../../kube/client/client.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { Cache } from "../../../runtime/controller/cache.ts";
import { findCondition } from "../../../runtime/status/conditions.ts";
import { currentCondition } from "../api/conditions.ts";
import { contentOf } from "../api/stored.ts";
import { childRefs, type Workload } from "../api/workload.ts";
import type { Decision } from "../decide/decide.ts";
import { entryOfJob } from "../history/entries.ts";
import { isTerminal } from "../job/progress.ts";
import { liveReader } from "../observe/object-reader.ts";
import type { Observed } from "../observe/observe.ts";
import { byJob } from "../observe/read.ts";
import { kindOf, MigrationConfigMaps, MigrationJobs, MigrationPods } from "../observe/watched.ts";

export interface BurstTiming {
  /** How long after a verified start began the cache is trusted. */
  readonly trustMs: number;
  /** When the next verified start begins, so that it reaches the cache before that trust ends. */
  readonly renewMs: number;
}

interface VerifiedStart {
  readonly beganMs: number;
  readonly workload: Pick<Workload, "kind"> & { readonly metadata: ObjectRef & { readonly generation?: number } };
  readonly jobUid: string;
}

interface NamespaceStarts {
  /** When the last verified start began. */
  renewedMs: number;
  inProgress: number;
  /** Oldest first. */
  verified: VerifiedStart[];
  /** The Jobs that had a live pod when this leader first looked. */
  busyJobs?: Promise<Set<string>>;
}

/** For the workloads of one kind. */
export class Burst {
  readonly #timing: BurstTiming;
  readonly #namespaces = new Map<string | undefined, NamespaceStarts>();
  /** When a Job was last started from the cache. */
  lastStartMs = Number.NEGATIVE_INFINITY;

  constructor(timing: BurstTiming = { trustMs: 1000, renewMs: 300 }) {
    this.#timing = timing;
  }

  /** Until when a Job may be created from what the cache shows now. Absent if this start has to be a verified one. */
  cacheTrustedUntilMs(namespace: string | undefined, cache: Cache, nowMs: number): number | undefined {
    const starts = this.#startsIn(namespace, nowMs);
    const start = this.#latestInCache(starts, cache, nowMs);
    if (start !== undefined && nowMs - starts.renewedMs < this.#timing.renewMs)
      return start.beganMs + this.#timing.trustMs;
    starts.renewedMs = nowMs;
    return undefined;
  }

  /** Whether a verified start will soon reach the cache. More reads from the server would only slow it down. */
  expectsVerifiedStart(namespace: string | undefined, cache: Cache, nowMs: number): boolean {
    const starts = this.#startsIn(namespace, nowMs);
    const isComing = starts.inProgress > 0 || starts.verified.some((one) => this.#isRecent(one, nowMs));
    return isComing && this.#latestInCache(starts, cache, nowMs) === undefined;
  }

  async runVerifiedStart<T>(namespace: string | undefined, start: () => Promise<T>): Promise<T> {
    const starts = this.#startsIn(namespace, performance.now());
    starts.inProgress += 1;
    try {
      return await start();
    } finally {
      starts.inProgress -= 1;
    }
  }

  /** `copies` are the workload as the cache and the server had it, no earlier than `beganMs`. */
  noteVerifiedStart(copies: readonly [Workload, ...Workload[]], jobUid: string, beganMs: number): void {
    const [{ kind, metadata }] = copies;
    const { namespace, name, generation } = metadata;
    // Conditions that were already current would prove nothing about the cache of workloads.
    if (copies.some((one) => one.metadata.generation !== generation || currentCondition(one) !== undefined)) return;
    const starts = this.#startsIn(namespace, beganMs);
    const start = { beganMs, workload: { kind, metadata: { namespace, name, generation } }, jobUid };
    starts.verified = [...starts.verified.filter((one) => this.#isRecent(one, beganMs)), start];
    starts.verified.sort((left, right) => left.beganMs - right.beganMs);
  }

  /** A verified start does not cover the pod cache, and an earlier leader may have left Jobs that it never stored. */
  async mayHaveLivePod(workload: Workload, client: Client): Promise<boolean> {
    const { namespace } = workload.metadata;
    const starts = this.#startsIn(namespace, performance.now());
    starts.busyJobs ??= liveReader(client)
      .list({ ...MigrationPods, namespace })
      .then((pods = []) => new Set(pods.filter((pod) => !isTerminal(pod)).flatMap(byJob)));
    const busy = await starts.busyJobs.catch((error: unknown) => {
      starts.busyJobs = undefined;
      throw error;
    });
    return busy.has(keyOf(childRefs(workload).job));
  }

  #startsIn(namespace: string | undefined, nowMs: number): NamespaceStarts {
    const starts = this.#namespaces.get(namespace) ?? { renewedMs: nowMs, inProgress: 0, verified: [] };
    this.#namespaces.set(namespace, starts);
    return starts;
  }

  #isRecent({ beganMs }: VerifiedStart, nowMs: number): boolean {
    return nowMs < beganMs + this.#timing.trustMs;
  }

  #latestInCache({ verified }: NamespaceStarts, cache: Cache, nowMs: number): VerifiedStart | undefined {
    return verified.findLast((one) => this.#isRecent(one, nowMs) && isInCache(one, cache));
  }
}

function isInCache({ workload, jobUid }: VerifiedStart, cache: Cache): boolean {
  const refs = childRefs(workload);
  const cached = cache.get(kindOf(workload), workload.metadata);
  return (
    cached !== undefined &&
    cached.metadata.generation === workload.metadata.generation &&
    currentCondition(cached) !== undefined &&
    cache.get(MigrationJobs, refs.job)?.metadata.uid === jobUid &&
    cache.get(MigrationConfigMaps, refs.state)?.data?.jobUid === jobUid
  );
}

/**
 * Whether a start depends only on the workload's own objects, and follows a migration that succeeded. Both ConfigMaps
 * then exist, so no quota can refuse its record. `lastJobUid` is the last Job that this process created for it.
 */
export function mayStartFromCache(observed: Observed, decision: Decision, lastJobUid: string | undefined): boolean {
  const { plan } = observed;
  const { step } = decision;
  const state = contentOf(observed.state);
  if (plan.is !== "valid" || step.do !== "createJob" || step.job !== plan.job || state === undefined) return false;
  const hasSucceeded = (uid: string | undefined): boolean =>
    uid === undefined || entryOfJob(state.history, uid)?.outcome === "Succeeded";
  return (
    plan.options.waitFor.length === 0 &&
    contentOf(observed.record) !== undefined &&
    state.phase === "Succeeded" &&
    state.started === undefined &&
    findCondition(observed.workload, "Migrated")?.status === "True" &&
    state.refusal === undefined &&
    [state.jobUid, lastJobUid].every(hasSucceeded)
  );
}
