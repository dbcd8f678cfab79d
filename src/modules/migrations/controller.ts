import type { Pod } from "../../kube/kinds.ts";
import { keyOf, type ObjectRef } from "../../kube/objects.ts";
import type { Cache, Watched } from "../../runtime/cache.ts";
import { type Context, type Controller, defineController, related } from "../../runtime/controller.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import type { Outlook } from "../../runtime/outlook.ts";
import { act } from "./act.ts";
import { type Decision, decide } from "./decide.ts";
import { beyondCache, byJob, findCached, findLive, OurConfigMaps, OurJobPods, OurJobs, parentsOf } from "./find.ts";
import { type Found, type Observed, observe } from "./observe.ts";
import { migrationOutlook } from "./outlook.ts";
import type { Settings } from "./plan.ts";
import { contentOf } from "./stored.ts";
import type { Workload } from "./workload.ts";

/** As last reported, by key: a workload has no status of ours to read it from. */
type Outlooks = Map<string, Outlook>;

export function migrationController(name: string, kind: Watched<Workload>, settings: Settings): Controller {
  const parents = (keys: readonly string[], cache: Cache): ObjectRef[] =>
    keys.flatMap((key) => parentsOf(kind, key, cache));
  const outlooks: Outlooks = new Map();
  return defineController({
    name,
    for: kind,
    watches: [
      related(OurJobs, ({ metadata }, cache) => parents([keyOf(metadata)], cache)),
      related(OurConfigMaps, ({ metadata }, cache) => parents([keyOf(metadata)], cache)),
      related(OurJobPods, (pod: Pod, cache) => parents(byJob(pod), cache)),
    ],
    concurrency: 16,
    backoff: { minMs: 100, maxMs: 60_000 },
    reconcile: (workload, context) => reconcile(workload, settings, context, outlooks),
    outlook: ({ metadata }) => outlooks.get(keyOf(metadata)),
    forget: (ref) => outlooks.delete(keyOf(ref)),
  });
}

async function reconcile(
  workload: Workload,
  settings: Settings,
  context: Context,
  outlooks: Outlooks,
): Promise<Outcome> {
  const carryOut = (observed: Observed, decision: Decision): Promise<Outcome> => {
    const key = keyOf(workload.metadata);
    if (decision.report === undefined) outlooks.delete(key);
    return act(observed, decision, settings, {
      ...context,
      onReport: (report) => outlooks.set(key, migrationOutlook(observed, report)),
    });
  };
  const cached = observe(findCached(workload, context.cache), settings);
  const tentative = decide(cached, settings, Date.now());
  if (cacheSuffices(cached, tentative)) return carryOut(cached, tentative);

  const found = await findLive(workload, context.client);
  if (found === undefined) return done();
  if (!(await watchBeyondCache(found, context))) return done(250);
  // Someone else may have deleted the Job as it finished. A success that we have seen is final, and is not run again.
  if (found.job === undefined && tentative.step.do === "record") {
    const witnessed = observe({ ...found, job: cached.job?.object }, settings);
    const decision = decide(witnessed, settings, Date.now());
    if (decision.step.do === "record") return carryOut(witnessed, decision);
  }
  const observed = observe(found, settings);
  return carryOut(observed, decide(observed, settings, Date.now()));
}

/** Waiting can be decided from the cache. Nothing is created, deleted or entered in the history on its word. */
function cacheSuffices({ plan, state }: Observed, { step, history }: Decision): boolean {
  if (plan.is === "off") return true;
  const stored = contentOf(state);
  return (
    step.do === "wait" && history === undefined && stored !== undefined && stored.reason !== "MigrationJobConflict"
  );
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
