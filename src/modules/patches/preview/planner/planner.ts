/** The part of `keelson plan` that says what Patches write. */
import { ignoring } from "../../../../kube/errors.ts";
import { idOfObject } from "../../../../runtime/overlay/objects.ts";
import { type Ledger, plannedObjectOf, titleOf } from "../../../../runtime/plan/ledger.ts";
import { type Install, installFor, notServed, type Planner } from "../../../../runtime/plan/planner.ts";
import { touches, type Watcher } from "../../../../runtime/plan/watchers.ts";
import { Patch, patchAnnotation } from "../../api/kind.ts";
import { PatchPlan } from "./patch-plan.ts";
import { lookupsIn, watcherOf } from "./watcher.ts";

export function patchPlanner(installs: readonly Install[]): Planner {
  const plans = new Map<string, PatchPlan>();
  let listing: Promise<Map<string, Patch>> | undefined;
  const livePatches = (ledger: Ledger): Promise<Map<string, Patch>> => {
    listing ??= listLive(ledger, installs);
    return listing;
  };
  return {
    ownsNothing: [Patch],
    async answer(ledger, writes): Promise<void> {
      const byId = new Map(writes.map((write) => [write.id, write]));
      const live = await livePatches(ledger);
      const changes = new Map(ledger.changesOf(Patch).map((change) => [change.last.id, change]));
      for (const id of [...new Set([...live.keys(), ...changes.keys()])].sort()) {
        const change = changes.get(id);
        const patch = change ? (change.after ?? (change.last.before as unknown as Patch)) : live.get(id);
        const install = patch && installFor(installs, patch.metadata.namespace);
        if (patch === undefined || install === undefined) continue;
        const plan = plans.get(id) ?? new PatchPlan(ledger, change ? change.before : patch, install.namespace);
        const isDeleted = (change && !change.after) || patch.metadata.deletionTimestamp !== undefined;
        await plans.set(id, plan).get(id)?.answer(patch, isDeleted, byId);
      }
    },
    async assess(ledger): Promise<void> {
      for (const finding of [...plans.values()].flatMap(({ findings }) => findings)) ledger.findings.add(finding);
      for (const { last } of ledger.changesOf(Patch))
        if (!installFor(installs, last.entry.ref.namespace)) ledger.findings.add(notServed("patches", last));
      noteStaleInjections(ledger);
    },
    async watchers(ledger): Promise<Watcher[]> {
      const planned = ledger.changesOf(Patch).flatMap(({ after }) => after ?? []);
      const all = [...(await livePatches(ledger)).values(), ...planned];
      return all.filter(({ metadata }) => installFor(installs, metadata.namespace)).map(watcherOf);
    },
  };
}

/** By id. A caller who may not list them all still learns of those in the namespaces that the change is in. */
async function listLive(ledger: Ledger, installs: readonly Install[]): Promise<Map<string, Patch>> {
  const listIn = (namespace: string | undefined): Promise<Patch[] | undefined> =>
    ledger.attempt(
      "Patches",
      async ({ client }) => (await client.list(Patch, { namespace }).catch(ignoring(404))) ?? [],
      ledger.overlay.baseline(),
    );
  const found: Patch[] = [];
  for (const namespace of new Set(
    installs.flatMap<string | undefined>(({ scope }) => (scope === "all" ? [undefined] : scope)),
  )) {
    const listed = await listIn(namespace);
    found.push(...(listed ?? []));
    if (listed !== undefined || namespace !== undefined) continue;
    for (const narrow of new Set(ledger.writes.flatMap(({ entry }) => entry.ref.namespace ?? [])))
      found.push(...((await listIn(narrow)) ?? []));
  }
  return new Map(found.map((patch) => [idOfObject(patch), patch]));
}

/** The inject webhook takes part in the server's dry run, where its lookups find the cluster as it is today. */
function noteStaleInjections(ledger: Ledger): void {
  for (const write of ledger.writes) {
    const lookups = lookupsIn(write.entry.object?.metadata.annotations?.[patchAnnotation] ?? "");
    if (lookups.length > 0 && ledger.writes.some((other) => other.id !== write.id && touches(lookups, other)))
      ledger.gaps.add(
        `The patch annotation of ${titleOf(plannedObjectOf(write.entry))} may look up an object that changes too`,
      );
  }
}
