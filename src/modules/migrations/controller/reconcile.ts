/** One reconcile: observe, decide, act. It also chooses whether to observe the cache or the API server. */

import { pause } from "../../../kube/async/timing.ts";
import { ApiError } from "../../../kube/errors.ts";
import { Job } from "../../../kube/objects/kinds.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import type { Health } from "../../../runtime/status/health.ts";
import { act } from "../act/act.ts";
import { adopt } from "../act/adopt.ts";
import type { ActContext } from "../act/context.ts";
import { createJob } from "../act/create-job.ts";
import type { KeyedMutex } from "../act/keyed-mutex.ts";
import { RefusedWriteTracker } from "../act/refused-write-tracker.ts";
import { recordedOutcome } from "../api/job-metadata.ts";
import type { Report } from "../api/report.ts";
import type { Settings } from "../api/settings.ts";
import { contentOf } from "../api/stored.ts";
import { childNames, childRefs, type Workload } from "../api/workload.ts";
import { type Decision, decide } from "../decide/decide.ts";
import { hasStarted } from "../job/progress.ts";
import { cachedReader, liveReader } from "../observe/object-reader.ts";
import { type Observed, observe, type WorkloadObjects } from "../observe/observe.ts";
import {
  byJobIdentity,
  cachedHeldPods,
  readFromCache,
  readFromServer,
  type UncachedObject,
  uncachedIfUnlabelled,
  uncachedObjects,
} from "../observe/read.ts";
import { twinIdsOf, withRelated } from "../observe/related.ts";
import type { StartEvents } from "../observe/start-events.ts";
import { kindOf, MigrationJobs } from "../observe/watched.ts";
import { migrationHealth } from "../status/health.ts";
import { type Burst, mayStartFromCache } from "./burst.ts";
import type { EndedPods } from "./ended-pods.ts";
import type { UncachedJobs } from "./uncached-jobs.ts";

export interface Dependencies {
  readonly settings: Settings;
  readonly locks: KeyedMutex;
  readonly uncached: UncachedJobs;
  readonly events: StartEvents;
  readonly endedPods: EndedPods;
  readonly burst: Burst;
  /** As last reported, by key. */
  readonly healthByKey: Map<string, Health>;
  readonly memories: Map<string, WorkloadMemory>;
}

/** What earlier reconciles have learnt about a workload. It is lost at a restart, and learnt again. */
export interface WorkloadMemory {
  readonly refusals: RefusedWriteTracker;
  /** Present while the server has objects for it that the cache cannot see: the UIDs of those that we have tried to label. */
  unlabelled?: Set<string>;
  revertedChanges?: readonly string[];
  /** The UID of the last Job that this process created for it. It is "" until the server has answered. */
  jobUid?: string;
  /** That Job was started in a burst, and its state, conditions and Event are still to be written. */
  unreported?: { readonly sinceMs: number; readonly generation: number | undefined };
}

const maxRevertedChanges = 8;
/** A burst is over once no Job has been started for this long. */
const quietMs = 250;
/** Reporting a Job's start takes three writes. In a burst, other workloads' Jobs go first for at most this long. */
const maxStatusDelayMs = 10_000;
const statusRecheckMs = 1000;
/** How long a start waits for another's verified start before it reads from the server itself. */
const verifiedStartWaitMs = 1000;
const verifiedStartPollMs = 10;

export class Reconciliation {
  readonly #workload: Workload;
  readonly #context: ReconcileContext;
  readonly #dependencies: Dependencies;
  readonly #memory: WorkloadMemory;
  #hasWaited = false;

  constructor(workload: Workload, context: ReconcileContext, dependencies: Dependencies) {
    this.#workload = workload;
    this.#context = context;
    this.#dependencies = dependencies;
    const key = keyOf(workload.metadata);
    this.#memory = dependencies.memories.get(key) ?? { refusals: new RefusedWriteTracker() };
    dependencies.memories.set(key, this.#memory);
  }

  async run(): Promise<ReconcileResult> {
    const holdMs = this.#memory.refusals.holdMs(Date.now());
    if (holdMs > 0) return done(holdMs);
    const found = readFromCache(this.#workload, this.#context.cache);
    if (this.#defersStatus(found)) return done(statusRecheckMs);
    this.#memory.unreported = undefined;

    const own = this.#observe(found);
    const isCacheComplete = this.#memory.unlabelled === undefined;
    const first = this.#decide(own);
    if (isCacheComplete && mayStartFromCache(own, first, this.#memory.jobUid)) return this.#startFromCache(own, first);
    const cached = await withRelated(own, cachedReader(this.#context), async (ids) => this.#cachedJobsOf(ids));
    const tentative = this.#decide(cached);
    if (cached.plan.is !== "off" && !(isCacheComplete && mayActOnCache(cached, tentative)))
      return this.#runLive(tentative.step.do === "record" ? cached : undefined);
    const isOver = cached.job === undefined || recordedOutcome(cached.job.object) !== undefined;
    if (isOver) this.#dependencies.endedPods.forget(keyOf(childRefs(this.#workload).job));
    return this.#act(cached, tentative);
  }

  /** Whether the status can wait for the end of a burst, because it would only say that the Job is starting. */
  #defersStatus({ workload, job, pods }: WorkloadObjects): boolean {
    const { unreported, jobUid } = this.#memory;
    if (unreported === undefined || job === undefined || job.metadata.uid !== jobUid) return false;
    const nowMs = performance.now();
    return (
      nowMs - this.#dependencies.burst.lastStartMs < quietMs &&
      nowMs - unreported.sinceMs < maxStatusDelayMs &&
      workload.metadata.generation === unreported.generation &&
      !hasStarted({ job, pods })
    );
  }

  /** Call it in the same tick as the cache was read. */
  async #startFromCache(observed: Observed, decision: Decision): Promise<ReconcileResult> {
    const { cache, signal } = this.#context;
    const { burst } = this.#dependencies;
    const { metadata } = this.#workload;
    const isExpected = (): boolean => burst.expectsVerifiedStart(metadata.namespace, cache, performance.now());
    if (!this.#hasWaited && isExpected()) {
      this.#hasWaited = true;
      const dueMs = performance.now() + verifiedStartWaitMs;
      while (isExpected() && performance.now() < dueMs && !signal.aborted) await pause(verifiedStartPollMs, signal);
      return cache.get(kindOf(this.#workload), metadata) === this.#workload ? this.run() : done(0);
    }
    const untilMs = burst.cacheTrustedUntilMs(metadata.namespace, cache, performance.now());
    if (untilMs !== undefined && (await this.#createFromCache(observed, decision, untilMs)))
      return done(statusRecheckMs);
    return burst.runVerifiedStart(metadata.namespace, () => this.#runLive(undefined));
  }

  /** Resolves to whether the Job was created, which is only tried before `untilMs`. */
  async #createFromCache(observed: Observed, { step, report }: Decision, untilMs: number): Promise<boolean> {
    const { client } = this.#context;
    const { burst, locks } = this.#dependencies;
    const { plan, workload } = observed;
    const { namespace, generation } = workload.metadata;
    if (plan.is !== "valid" || step.do !== "createJob") return false;
    if (await burst.mayHaveLivePod(workload, client)) return false;
    return locks.runExclusive(keyOf({ namespace, name: plan.identity.id }), async () => {
      if ((await this.#mayHaveTwins(twinIdsOf(observed, plan))) || performance.now() >= untilMs) return false;
      const actContext = this.#actContext(observed, undefined);
      // The fallback, a verified start, finds out why the Job was refused and reports it.
      const created = await createJob(step.job, actContext).catch((error: unknown) => {
        if (!(error instanceof ApiError)) throw error;
      });
      if (created === undefined) return false;
      burst.lastStartMs = performance.now();
      this.#memory.unreported = { sinceMs: burst.lastStartMs, generation };
      if (report !== undefined) actContext.onReport(report);
      return true;
    });
  }

  /** Observes the API server. `success` is what the cache showed, if that was a successful Job to record. */
  async #runLive(success: Observed | undefined): Promise<ReconcileResult> {
    const { client } = this.#context;
    const { burst, events, locks, uncached } = this.#dependencies;
    const [memory, { namespace }, beganMs] = [this.#memory, this.#workload.metadata, performance.now()];
    const found = await readFromServer(this.#workload, client, events);
    if (found === undefined) return done();
    const live = this.#observe(found);
    memory.unlabelled = uncachedObjects(found).length > 0 ? (memory.unlabelled ?? new Set()) : undefined;
    if (memory.unlabelled && (await adopt(client, live, memory.unlabelled))) return done(0);
    if (!(await watchUncached(uncachedObjects(found), this.#context))) return done(250);
    // Someone else may have deleted the Job as it finished. A success that we have seen is final, and is not run again.
    if (found.job === undefined && success !== undefined) {
      const seen = this.#observe({ ...found, job: success.job?.object, pods: success.job?.pods });
      const decision = this.#decide(seen);
      if (decision.step.do === "record") return this.#act(seen, decision);
    }
    const decideAndAct = async (): Promise<ReconcileResult> => {
      const observed = await withRelated(live, liveReader(client), async (ids) =>
        (await this.#mayHaveTwins(ids)) ? uncached.readLive(namespace, ids, client) : [],
      );
      const uncachedTwins = (observed.twins ?? []).flatMap((twin) => uncachedIfUnlabelled(Job, twin));
      if (!(await watchUncached(uncachedTwins, this.#context))) return done(250);
      const decision = this.#decide(observed);
      const outcome = await this.#act(observed, decision);
      if (decision.step.do === "createJob" && memory.jobUid && outcome.do === "rest")
        burst.noteVerifiedStart([this.#workload, found.workload], memory.jobUid, beganMs);
      return outcome;
    };
    const mayCreate = live.plan.is === "valid" && live.job === undefined;
    return mayCreate
      ? locks.runExclusive(keyOf({ namespace, name: live.plan.identity.id }), decideAndAct)
      : decideAndAct();
  }

  #observe(found: WorkloadObjects): Observed {
    const { endedPods, settings } = this.#dependencies;
    return {
      ...observe({ ...found, pods: endedPods.restore(keyOf(childRefs(this.#workload).job), found.pods) }, settings),
      heldPods: cachedHeldPods(this.#workload, this.#context.cache),
      revertedChanges: this.#memory.revertedChanges,
    };
  }

  #decide(observed: Observed): Decision {
    return decide(observed, this.#dependencies.settings, Date.now());
  }

  #act(observed: Observed, decision: Decision): Promise<ReconcileResult> {
    const { healthByKey, settings } = this.#dependencies;
    if (decision.report === undefined) healthByKey.delete(keyOf(this.#workload.metadata));
    return act(observed, decision, settings, this.#actContext(observed, decision.stillHeld?.report));
  }

  #actContext(observed: Observed, held: Report | undefined): ActContext {
    const { healthByKey, locks, uncached } = this.#dependencies;
    const memory = this.#memory;
    return {
      ...this.#context,
      locks,
      refusals: memory.refusals,
      onReport: (report) => {
        const shown = report.phase === "Succeeded" ? (held ?? report) : report;
        healthByKey.set(keyOf(this.#workload.metadata), migrationHealth(observed, shown));
      },
      onReverted: (change) => {
        memory.revertedChanges = [...(memory.revertedChanges ?? []), change].slice(-maxRevertedChanges);
      },
      onJob: (job) => {
        uncached.note(job);
        memory.jobUid = job.metadata.uid ?? "";
      },
    };
  }

  #cachedJobsOf(ids: readonly string[]): Job[] {
    const { namespace } = this.#workload.metadata;
    return ids.flatMap((id) =>
      this.#context.cache.byIndex(MigrationJobs, byJobIdentity, keyOf({ namespace, name: id })),
    );
  }

  /** Whether another workload may have a Job of one of these identities. */
  async #mayHaveTwins(ids: readonly string[]): Promise<boolean> {
    const { cache, client } = this.#context;
    const { uncached } = this.#dependencies;
    const { namespace } = this.#workload.metadata;
    await uncached.catchUp(namespace, client);
    const names = [
      ...uncached.namesOf(namespace, ids, cache),
      ...this.#cachedJobsOf(ids).map((job) => job.metadata.name),
    ];
    return names.some((name) => name !== childNames(this.#workload).job);
  }
}

/**
 * Only waiting is decided from the cache. Creating, deleting and adding to the history need a read from the server,
 * and so does a stuck Job, whose cause is in Events.
 */
function mayActOnCache({ state, job, strayPod }: Observed, { step, history, report }: Decision): boolean {
  const stored = contentOf(state);
  if (step.do !== "wait" || history !== undefined || stored === undefined || strayPod !== undefined) return false;
  if (stored.reason === "MigrationJobConflict" || report?.reason === "MigrationStuck") return false;
  // The Job cache can be ahead of the pod cache, and would then show a start that never happened.
  return !job?.hasStarted || job.progress.is !== "betweenPods";
}

/** Watches objects that the caches filter out. Resolves to false if one changed before its watch began. */
async function watchUncached(unseen: readonly UncachedObject[], { watch }: ReconcileContext): Promise<boolean> {
  let agree = true;
  for (const { object, source } of unseen) {
    const watched = (await watch({ ...source, metadataOnly: true })).get(object.metadata);
    agree &&= watched?.metadata.resourceVersion === object.metadata.resourceVersion;
  }
  return agree;
}
