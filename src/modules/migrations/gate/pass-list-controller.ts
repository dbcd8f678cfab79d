import { sameJson } from "../../../formats/json.ts";
import { pause } from "../../../kube/async/timing.ts";
import {
  MutatingWebhookConfiguration,
  type PodTemplate,
  type WebhookConfiguration,
} from "../../../kube/objects/kinds.ts";
import { controllerOf, keyOf } from "../../../kube/objects/object.ts";
import type { Cache, Watched } from "../../../runtime/controller/cache.ts";
import { type Controller, defineController, related } from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { awaitedBy, awaitedKey, byAwaited, templateOf, type Waiter, waits } from "../api/annotations/wait-for.ts";
import { revisionOf } from "../api/gate.ts";
import { imagesFrom, imagesOf, newestOfEach, repositoryOf, withoutInitContainers } from "../api/images.ts";
import { isServing } from "../api/rollout.ts";
import { contentOf, type MigrationState, readState } from "../api/stored.ts";
import { childRefs, isStatefulSet, profileOf, type Workload } from "../api/workload.ts";
import { cachedReader, type ObjectReader } from "../observe/object-reader.ts";
import {
  CronJobs,
  DaemonSets,
  Deployments,
  kindOf,
  MigrationConfigMaps,
  StatefulSets,
  waiterKinds,
} from "../observe/watched.ts";
import { type PassList, withPassList } from "./pass-list.ts";
import { revisionSource } from "./revisions.ts";

/** Each write has every API server compile the conditions again, so changes are gathered for this long. */
const gatherMs = 250;

interface Listed {
  readonly workload: Workload;
  readonly state: MigrationState | undefined;
  /** The pass list's entries for its cleared revisions. */
  readonly entries: readonly string[];
}

/** Keeps the pass list in the MutatingWebhookConfiguration of this name. */
export function passListController(name: string): Controller {
  const kind: Watched<WebhookConfiguration> = { ...MutatingWebhookConfiguration, name, optional: true };
  const isListed = (workload: Workload, cache: Cache): boolean =>
    profileOf(workload) !== undefined || waits(workload.spec.template) || waitersOf(workload, cache).length > 0;
  return defineController({
    name: "migration-pass-list",
    for: kind,
    watches: [
      related(MigrationConfigMaps, () => [{ name }]),
      ...[DaemonSets, CronJobs].map((each) =>
        related<Waiter>(each, (one) => (waits(templateOf(one)) ? [{ name }] : [])),
      ),
      ...[Deployments, StatefulSets].map((each) =>
        related(each, (one, cache) => (isListed(one, cache) ? [{ name }] : [])),
      ),
    ],
    backoff: { minMs: 100, maxMs: 10_000 },
    async reconcile(found, context): Promise<ReconcileResult> {
      const { cache, client, log, signal } = context;
      await pause(gatherMs, signal);
      const list = await passListOf(cache, cachedReader(context));
      const { metadata, webhooks = [] } = cache.get(kind, { name }) ?? found;
      const { hooks, isComplete } = withPassList(webhooks, list);
      if (sameJson(hooks, webhooks)) return done();
      if (!isComplete) log.warn("too many revisions are cleared to list them all; the rest need the webhook to start");
      await client.patch(kind, metadata, "merge", {
        metadata: { resourceVersion: metadata.resourceVersion },
        webhooks: hooks,
      });
      return done();
    },
  });
}

/** The pod templates of the workloads that wait for this one. */
function waitersOf({ kind, metadata }: Workload, cache: Cache): PodTemplate[] {
  const key = awaitedKey(metadata.namespace, { kind, name: metadata.name });
  return waiterKinds.flatMap((each) => cache.byIndex(each, byAwaited, key)).map(templateOf);
}

/** The workloads that have opted in or are awaited. An awaited one that has not opted in is not in the cache. */
async function listedWorkloads(cache: Cache, reader: ObjectReader): Promise<Workload[]> {
  const own = [...cache.list(Deployments), ...cache.list(StatefulSets)].filter(profileOf);
  const awaited = await Promise.all(
    waiterKinds
      .flatMap((kind) => cache.list(kind))
      .flatMap((waiter) =>
        awaitedBy(templateOf(waiter)).map((ref) =>
          reader.get(kindOf(ref), { namespace: waiter.metadata.namespace, name: ref.name }),
        ),
      ),
  );
  const byUid = new Map([...awaited.flatMap((one) => one ?? []), ...own].map((one) => [one.metadata.uid, one]));
  const order = ({ kind, metadata }: Workload): string => `${keyOf(metadata)} ${kind}`;
  return [...byUid.values()].sort((left, right) => order(left).localeCompare(order(right), "en"));
}

async function passListOf(cache: Cache, reader: ObjectReader): Promise<PassList> {
  const read = async (workload: Workload): Promise<Listed> => {
    const ref = childRefs(workload).state;
    const state = profileOf(workload) && contentOf(readState(await reader.get(MigrationConfigMaps, ref), workload));
    return { workload, state, entries: await revisionEntries(workload, state?.clearedRevisions ?? [], reader) };
  };
  const listed = await Promise.all((await listedWorkloads(cache, reader)).map(read));
  const openfga: string[] = [];
  // A pod that names several workloads passes only if one expression has them all, so a namespace is kept together.
  const byNamespace = new Map<string | undefined, string[]>();
  for (const { workload, state } of listed) {
    const { kind, metadata } = workload;
    const { namespace, name } = metadata;
    const [profile, waiters] = [profileOf(workload), waitersOf(workload, cache)];
    if (state?.clearedRevisions !== undefined && profile?.name === "openfga") openfga.push(`${namespace} ${name}`);
    const clearanceKeys = profile === undefined ? whileServing(workload, waiters) : recentClearances(state, waiters);
    const entries = byNamespace.get(namespace) ?? [];
    byNamespace.set(namespace, entries);
    entries.push(...clearanceKeys.map((one) => `${awaitedKey(namespace, { kind, name })} ${one}`));
  }
  return { revisions: listed.flatMap(({ entries }) => entries), openfga, waiters: [...byNamespace.values()] };
}

/** By UID, so that a workload that is created again starts with nothing cleared. */
async function revisionEntries(
  workload: Workload,
  cleared: readonly string[],
  reader: ObjectReader,
): Promise<string[]> {
  const { uid } = workload.metadata;
  if (isStatefulSet(workload)) return cleared.map((revision) => `${uid} ${revision}`);
  const replicaSets = cleared.length > 0 ? await reader.list(revisionSource(workload)) : [];
  return (replicaSets ?? [])
    .filter((replicaSet) => controllerOf(replicaSet)?.uid === uid)
    .filter(({ metadata }) => cleared.includes(revisionOf(workload.kind, metadata.labels) ?? ""))
    .map(({ metadata }) => `${metadata.uid} `)
    .sort();
}

function recentClearances(state: MigrationState | undefined, waiters: readonly PodTemplate[]): string[] {
  const { clearedImages = [], clearedWaiters = [] } = state ?? {};
  const wanted = [...newestOfEach(clearedImages, 2), ...waiters.flatMap(imagesOf)];
  return [...clearedImages.filter((image) => wanted.includes(image)), ...clearedWaiters];
}

/**
 * The entries for an awaited workload with no migration, such as a database. There are none if a waiter shares its
 * repository, because that waiter must be matched image by image.
 */
function whileServing(workload: Workload, waiters: readonly PodTemplate[]): string[] {
  const repositories = imagesOf(workload.spec.template).slice(0, 1).map(repositoryOf);
  const isShared = waiters
    .map(withoutInitContainers)
    .some((template) => repositories.some((one) => imagesFrom(one, template).length > 0));
  return isServing(workload) && !isShared ? ["*"] : [];
}
