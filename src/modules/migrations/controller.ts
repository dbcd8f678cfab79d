import type { Job, Pod } from "../../kube/kinds.ts";
import { keyOf, type ObjectRef } from "../../kube/objects.ts";
import type { Cache, Watched } from "../../runtime/cache.ts";
import { type Context, type Controller, defineController, related } from "../../runtime/controller.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import type { Outlook } from "../../runtime/outlook.ts";
import { act } from "./act.ts";
import { adopt } from "./adoption.ts";
import { type Decision, decide } from "./decide.ts";
import {
  beyondCache,
  byJob,
  byJobIdentity,
  byNamespaceIfBehind,
  cachedHeldPods,
  findCached,
  findLive,
  heldPodRelation,
  liveJobsOf,
  parentsOf,
} from "./find.ts";
import { type Found, type Observed, observe } from "./observe.ts";
import { migrationOutlook } from "./outlook.ts";
import type { Settings } from "./plan.ts";
import { PodEndings } from "./pod-endings.ts";
import { recordedOutcome } from "./progress.ts";
import { cachedReader, liveReader } from "./reader.ts";
import { backoff, Refusals } from "./refusals.ts";
import { withRelated } from "./related.ts";
import type { StartEvents } from "./start-events.ts";
import { contentOf } from "./stored.ts";
import type { Turns } from "./turns.ts";
import type { UncachedJobs } from "./uncached-jobs.ts";
import { awaitedRelations, reconcileWaiter } from "./waiting/controller.ts";
import { OurConfigMaps, OurJobPods, OurJobs } from "./watched.ts";
import { childNames, profileOf, type Workload } from "./workload.ts";

interface Dependencies {
  readonly settings: Settings;
  readonly turns: Turns;
  readonly uncached: UncachedJobs;
  readonly events: StartEvents;
  readonly endings: PodEndings;
  /** As last reported, by key. */
  readonly outlooks: Map<string, Outlook>;
  readonly memories: Map<string, Memory>;
}

/** What earlier runs have learnt about a workload. After a restart it is learnt again. */
interface Memory {
  readonly refusals: Refusals;
  /** Present while the server has objects for it that the cache cannot see: the UIDs of those that we have tried to label. */
  unlabelled?: Set<string>;
  undone?: readonly string[];
}

const maxUndone = 8;

export function migrationController(
  name: string,
  kind: Watched<Workload>,
  settings: Settings,
  shared: Pick<Dependencies, "turns" | "uncached" | "events">,
): Controller {
  const parents = (keys: readonly string[], cache: Cache): ObjectRef[] =>
    keys.flatMap((key) => parentsOf(kind, key, cache));
  const twins = ({ metadata }: Job, cache: Cache): ObjectRef[] =>
    parents(
      cache.byIndex(OurConfigMaps, byNamespaceIfBehind, metadata.namespace ?? "").map((state) => keyOf(state.metadata)),
      cache,
    );
  const [outlooks, memories, endings] = [new Map<string, Outlook>(), new Map<string, Memory>(), new PodEndings()];
  const dependencies = { ...shared, settings, endings, outlooks, memories };
  return defineController({
    name,
    for: kind,
    watches: [
      related(OurJobs, (job, cache) => [...parents([keyOf(job.metadata)], cache), ...twins(job, cache)]),
      related(OurConfigMaps, ({ metadata }, cache) => parents([keyOf(metadata)], cache)),
      related(OurJobPods, (pod: Pod, cache) => {
        const workloads = parents(byJob(pod), cache);
        if (workloads.length > 0) endings.note(pod);
        return workloads;
      }),
      ...awaitedRelations(kind),
      heldPodRelation(kind),
    ],
    concurrency: 16,
    backoff,
    async reconcile(workload: Workload, context: Context): Promise<Outcome> {
      const outcome = await reconcile(workload, context, dependencies);
      return profileOf(workload) === undefined ? reconcileWaiter(workload, settings, context, outlooks) : outcome;
    },
    outlook: ({ metadata }) => outlooks.get(keyOf(metadata)),
    forget: (ref) => {
      outlooks.delete(keyOf(ref));
      memories.delete(keyOf(ref));
      endings.forget(jobKeyOf({ kind: kind.kind, metadata: ref }));
    },
  });
}

function jobKeyOf(workload: { readonly kind: string; readonly metadata: ObjectRef }): string {
  return keyOf({ namespace: workload.metadata.namespace, name: childNames(workload).job });
}

async function reconcile(workload: Workload, context: Context, dependencies: Dependencies): Promise<Outcome> {
  const { settings, turns, uncached, endings, outlooks, memories } = dependencies;
  const { cache, client } = context;
  const { namespace } = workload.metadata;
  const [key, jobKey] = [keyOf(workload.metadata), jobKeyOf(workload)];
  const memory = memories.get(key) ?? { refusals: new Refusals() };
  memories.set(key, memory);
  const holdMs = memory.refusals.holdMs(Date.now());
  if (holdMs > 0) return done(holdMs);
  const see = (found: Found): Observed => ({
    ...observe({ ...found, pods: endings.restore(jobKey, found.pods) }, settings),
    heldPods: cachedHeldPods(workload, cache),
    undone: memory.undone,
  });
  const carryOut = (observed: Observed, decision: Decision): Promise<Outcome> => {
    if (decision.report === undefined) outlooks.delete(key);
    return act(observed, decision, settings, {
      ...context,
      refusals: memory.refusals,
      onReport: (report) =>
        outlooks.set(
          key,
          migrationOutlook(observed, (report.phase === "Succeeded" && decision.holdup?.report) || report),
        ),
      onUndone: (change) => {
        memory.undone = [...(memory.undone ?? []), change].slice(-maxUndone);
      },
      onJob: (job) => uncached.note(job),
    });
  };

  const cachedJobsOf = (ids: readonly string[]): Job[] =>
    ids.flatMap((id) => cache.byIndex(OurJobs, byJobIdentity, keyOf({ namespace, name: id })));
  const jobsOf = async (ids: readonly string[]): Promise<Job[]> => {
    await uncached.catchUp(namespace, client);
    const names = [...uncached.namesOf(namespace, ids, cache), ...cachedJobsOf(ids).map((job) => job.metadata.name)];
    return names.some((name) => name !== childNames(workload).job) ? liveJobsOf(client, namespace, ids) : [];
  };

  const cached = await withRelated(see(findCached(workload, cache)), cachedReader(context), async (ids) =>
    cachedJobsOf(ids),
  );
  const tentative = decide(cached, settings, Date.now());
  if (cached.plan.is === "off" || (memory.unlabelled === undefined && cacheSuffices(cached, tentative))) {
    const isOver = cached.job === undefined || recordedOutcome(cached.job.object) !== undefined;
    if (isOver) endings.forget(jobKey);
    return carryOut(cached, tentative);
  }

  const found = await findLive(workload, client, dependencies.events);
  if (found === undefined) return done();
  const live = see(found);
  memory.unlabelled = beyondCache(found).length > 0 ? (memory.unlabelled ?? new Set()) : undefined;
  if (memory.unlabelled && (await adopt(client, live, memory.unlabelled))) return done(0);
  if (!(await watchBeyondCache(found, context))) return done(250);
  // Someone else may have deleted the Job as it finished. A success that we have seen is final, and is not run again.
  if (found.job === undefined && tentative.step.do === "record") {
    const witnessed = see({ ...found, job: cached.job?.object, pods: cached.job?.pods });
    const decision = decide(witnessed, settings, Date.now());
    if (decision.step.do === "record") return carryOut(witnessed, decision);
  }
  const decideAndAct = async (): Promise<Outcome> => {
    const observed = await withRelated(live, liveReader(client), jobsOf);
    return carryOut(observed, decide(observed, settings, Date.now()));
  };
  const mayCreate = live.plan.is === "wanted" && live.job === undefined;
  return mayCreate ? turns.take(keyOf({ namespace, name: live.plan.identity.id }), decideAndAct) : decideAndAct();
}

/**
 * Waiting can be decided from the cache. Nothing is created, deleted or entered in the history on its word, and it has
 * no Events to say why a Job is stuck.
 */
function cacheSuffices({ state, job, strayPod }: Observed, { step, history, report }: Decision): boolean {
  const stored = contentOf(state);
  if (step.do !== "wait" || history !== undefined || stored === undefined || strayPod !== undefined) return false;
  if (stored.reason === "MigrationJobConflict" || report?.reason === "MigrationStuck") return false;
  // The Job's cache can be ahead of its pod's, and would then suggest a start that never was.
  return !job?.hasStarted || job.progress.is !== "betweenPods";
}

/** Resolves to false if something changed or went before its watch began, so that no event will tell of it. */
async function watchBeyondCache(found: Found, { watch }: Context): Promise<boolean> {
  let agree = true;
  for (const { object, source } of beyondCache(found)) {
    const watched = (await watch({ ...source, metadataOnly: true })).get(object.metadata);
    agree &&= watched?.metadata.resourceVersion === object.metadata.resourceVersion;
  }
  return agree;
}
