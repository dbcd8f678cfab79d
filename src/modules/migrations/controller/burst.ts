/**
 * Starts many migrations of one namespace without reading each one's objects from the server.
 *
 * A live read shows an object as it was a moment before the Job is created. So does a cache that has heard of a write
 * made a moment ago, because a watch delivers changes in order. In a burst, a few workloads start the thorough way and
 * serve as witnesses: once the caches show a witness's Job, state and conditions, they lack nothing from before it began.
 * Its dry runs have also shown that the namespace takes such ConfigMaps. No resource versions are compared, so a restore
 * of etcd cannot mislead this.
 */
import type { Client } from "../../../kube/client/client.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { Cache } from "../../../runtime/controller/cache.ts";
import { findCondition } from "../../../runtime/status/conditions.ts";
import { currentCondition } from "../api/conditions.ts";
import { contentOf } from "../api/stored.ts";
import { childNames, type Workload } from "../api/workload.ts";
import type { Decision } from "../decide/decide.ts";
import { entryOfJob } from "../history/entries.ts";
import { isTerminal } from "../job/progress.ts";
import { liveReader } from "../observe/object-reader.ts";
import type { Observed } from "../observe/observe.ts";
import { byJob } from "../observe/read.ts";
import { kindOf, MigrationConfigMaps, MigrationJobs, MigrationPods } from "../observe/watched.ts";

export interface BurstTiming {
  /** How long after a witness began others may go by it. */
  readonly trustMs: number;
  /** When the next witness begins, so that it has been heard of in time. */
  readonly renewMs: number;
}

interface VerifiedStart {
  readonly beganMs: number;
  readonly workload: Pick<Workload, "kind"> & { readonly metadata: ObjectRef & { readonly generation?: number } };
  readonly jobUid: string;
}

interface NamespaceStarts {
  /** When a start last began to go the thorough way. */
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
  /** When a Job was last started on a witness's word. */
  lastStartMs = Number.NEGATIVE_INFINITY;

  constructor(timing: BurstTiming = { trustMs: 1000, renewMs: 300 }) {
    this.#timing = timing;
  }

  /** Until when a Job may be created on what the cache shows now. Absent if this start has to be a witness. */
  cacheTrustedUntilMs(namespace: string | undefined, cache: Cache, nowMs: number): number | undefined {
    const starts = this.#startsIn(namespace, nowMs);
    const start = this.#latestInCache(starts, cache, nowMs);
    if (start !== undefined && nowMs - starts.renewedMs < this.#timing.renewMs)
      return start.beganMs + this.#timing.trustMs;
    starts.renewedMs = nowMs;
    return undefined;
  }

  /** No witness can vouch yet, but one soon may. Starts that read everything meanwhile would only slow it down. */
  expectsVerifiedStart(namespace: string | undefined, cache: Cache, nowMs: number): boolean {
    const starts = this.#startsIn(namespace, nowMs);
    const isComing = starts.inProgress > 0 || starts.verified.some((one) => this.#isRecent(one, nowMs));
    return isComing && this.#latestInCache(starts, cache, nowMs) === undefined;
  }

  /** Runs a start that may become a witness. */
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
    // Conditions that were there before would say nothing about the cache of workloads.
    if (copies.some((one) => one.metadata.generation !== generation || currentCondition(one) !== undefined)) return;
    const starts = this.#startsIn(namespace, beganMs);
    const start = { beganMs, workload: { kind, metadata: { namespace, name, generation } }, jobUid };
    starts.verified = [...starts.verified.filter((one) => this.#isRecent(one, beganMs)), start];
    starts.verified.sort((left, right) => left.beganMs - right.beganMs);
  }

  /** No witness speaks for the cache of pods, and an earlier leader may have died before it noted its last Jobs. */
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
    return busy.has(keyOf({ namespace, name: childNames(workload).job }));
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
  const { namespace, generation } = workload.metadata;
  const names = childNames(workload);
  const cached = cache.get(kindOf(workload), workload.metadata);
  return (
    cached !== undefined &&
    cached.metadata.generation === generation &&
    currentCondition(cached) !== undefined &&
    cache.get(MigrationJobs, { namespace, name: names.job })?.metadata.uid === jobUid &&
    cache.get(MigrationConfigMaps, { namespace, name: names.state })?.data?.jobUid === jobUid
  );
}

/**
 * A start that depends on nothing but the workload's own objects, after a migration that went well. Both ConfigMaps
 * exist, so no quota can keep its outcome from being recorded. `lastJobUid` is the last Job that this process made for it.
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
