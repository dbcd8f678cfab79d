import { sameJson } from "../../../formats/json.ts";
import { ConfigMap, Pod } from "../../../kube/objects/kinds.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import type { Watched } from "../../../runtime/controller/cache.ts";
import {
  type Controller,
  defineController,
  type ReconcileContext,
  related,
} from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { updateData } from "../act/save-config-maps.ts";
import type { JobSettings } from "../api/settings.ts";
import { contentOf, readRecord, readState } from "../api/stored.ts";
import { childRefs, podQuery, profileOf, type Workload } from "../api/workload.ts";
import { cachedReader } from "../observe/object-reader.ts";
import { parentsOf } from "../observe/read.ts";
import { kindOf, MigrationConfigMaps } from "../observe/watched.ts";
import { clearedRevisions, revisionSource, revisionsOf, servingRevisions } from "./revisions.ts";

/** Keeps `clearedRevisions`, which the webhook and the release of held pods both go by. */
export function revisionsController(name: string, kind: Watched<Workload>, settings: JobSettings): Controller {
  return defineController({
    name,
    for: kind,
    watches: [related(MigrationConfigMaps, ({ metadata }, cache) => parentsOf(kind, keyOf(metadata), cache))],
    backoff: { minMs: 100, maxMs: 30_000 },
    reconcile: (workload, context) => clear(workload, settings, context),
  });
}

async function clear(workload: Workload, settings: JobSettings, context: ReconcileContext): Promise<ReconcileResult> {
  const { cache, client, watch, log } = context;
  if (profileOf(workload) === undefined || workload.metadata.deletionTimestamp !== undefined) return done();
  const refs = childRefs(workload);
  const reader = cachedReader(context);
  const state = readState(await reader.get(MigrationConfigMaps, refs.state), workload);
  if (state.is !== "usable" || state.found === undefined || state.value === undefined) return done();
  const stored = state.value.clearedRevisions;

  const after = (before: readonly string[], objects: readonly KubeObject[], record: ConfigMap | undefined): string[] =>
    clearedRevisions(before, revisionsOf(workload, objects), contentOf(readRecord(record, workload)), settings);
  const source = revisionSource(workload);
  const watched = await watch(source);
  // Until a migration has succeeded there is seldom a record, and so no need to watch for one that lacks our label.
  const hasSucceeded = state.value.phase === "Succeeded" || state.value.clearedImages !== undefined;
  const record = await (hasSucceeded ? reader : cache).get(MigrationConfigMaps, refs.record);
  const tentative = stored && after(stored, watched.list(), record);
  if (stored !== undefined && sameJson(stored, tentative)) return done();

  // Clearing or dropping a revision cannot be undone, so it is decided from the API server and not from the cache.
  const [live, objects] = [await client.get(kindOf(workload), workload.metadata), await client.list(source, source)];
  if (live?.metadata.generation !== workload.metadata.generation) return done();
  const before = stored ?? servingRevisions(workload, objects, await client.list(Pod, podQuery(workload)));
  const cleared = after(before, objects, await client.get(ConfigMap, refs.record));
  if (sameJson(stored, cleared)) return done();
  await updateData(client, state.found, { clearedRevisions: JSON.stringify(cleared) });
  log.info({ revisions: cleared }, "revisions cleared");
  return done();
}
