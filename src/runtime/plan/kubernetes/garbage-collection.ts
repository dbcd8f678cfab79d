/** What Kubernetes deletes with an object: the contents of a namespace, the objects of a CRD, and what it owns. */
import { inParallel } from "../../../kube/async/parallel.ts";
import type { Query } from "../../../kube/client/paths.ts";
import { CustomResourceDefinition, Namespace, PersistentVolumeClaim } from "../../../kube/objects/kinds.ts";
import { groupKind } from "../../../kube/objects/known-kinds.ts";
import { groupOf, type Kind, keyOf, type Resource } from "../../../kube/objects/object.ts";
import { resourcesOf } from "../../overlay/custom-kinds.ts";
import type { StoredObject } from "../../overlay/objects.ts";
import { type Attribution, deletes, type Ledger, plannedObjectOf, titleOf, type Write } from "../ledger.ts";
import type { Planner } from "../planner.ts";
import { isMadeByKubernetes } from "./namespaces.ts";
import { claimsDeletedWith } from "./volumes.ts";

type Found = readonly [Resource, StoredObject];

export function garbageCollector(ownsNothing: readonly Kind[]): Planner {
  const deletedUids = new Set<string>();
  return {
    async answer(ledger, writes): Promise<void> {
      const deletions = writes.filter(deletes);
      for (const { before } of deletions) deletedUids.add(String(before?.metadata.uid));
      for (const write of deletions) await deleteContents(ledger, write);
      const owners = deletions.filter(({ entry }) => !ownsNothing.map(groupKind).includes(groupKind(entry.resource)));
      await deleteDependents(ledger, owners, deletedUids);
      for (const cause of writes)
        for (const claim of await claimsDeletedWith(ledger, cause))
          remove(ledger, [PersistentVolumeClaim, claim], { cause, because: "by the StatefulSet's retention policy" });
    },
  };
}

async function deleteContents(ledger: Ledger, cause: Write): Promise<void> {
  const { resource, ref } = cause.entry;
  const isNamespace = groupKind(resource) === groupKind(Namespace);
  if (!isNamespace && groupKind(resource) !== groupKind(CustomResourceDefinition)) return;
  const resources = isNamespace ? await resourcesIn(ledger, ref.name) : resourcesOf(cause.before).slice(0, 1);
  const found = await listAll(ledger, resources, { namespace: isNamespace ? ref.name : undefined });
  const because = `with its ${isNamespace ? "namespace" : "CRD"}`;
  for (const one of found) remove(ledger, one, { cause, because, isQuiet: true });
  // The objects that the change deletes by name are gone already.
  const lost = found.flatMap(([, object]) => (isNamespace && isMadeByKubernetes(object) ? [] : object));
  if (lost.length === 0) return;
  const object = plannedObjectOf(cause.entry);
  ledger.findings.add({
    severity: "DataLoss",
    reason: "ObjectsLost",
    object,
    summary: `${titleOf(object)} takes ${lost.length === 1 ? "1 object" : `${lost.length} objects`} with it`,
    details: lost.map((one) => `- ${titleOf(plannedObjectOf(one))}`),
    cause,
  });
}

/** Only another operator's object is likely to own any kind, so for a built-in owner only claims are looked for. */
async function deleteDependents(ledger: Ledger, owners: readonly Write[], deletedUids: Set<string>): Promise<void> {
  const byUid = new Map(owners.map((write) => [write.before?.metadata.uid, write]));
  const isCustom = ({ entry }: Write): boolean => /\.(?!k8s\.io$)[^.]+\.[^.]+$/.test(`.${groupOf(entry.resource)}`);
  const searched = owners.filter((write) => isCustom(write) || write.entry.ref.namespace !== undefined);
  for (const namespace of new Set(searched.map(({ entry }) => entry.ref.namespace))) {
    const hasCustom = searched.some((write) => write.entry.ref.namespace === namespace && isCustom(write));
    const resources = hasCustom ? await resourcesIn(ledger, namespace) : [PersistentVolumeClaim];
    for (const [resource, { metadata }] of await listAll(ledger, resources, { namespace, metadataOnly: true })) {
      const references = metadata.ownerReferences ?? [];
      const cause = references.map(({ uid }) => byUid.get(uid)).find(Boolean);
      if (cause === undefined || !references.every(({ uid }) => deletedUids.has(uid))) continue;
      const object = await ledger.attempt(`${resource.kind} ${keyOf(metadata)}`, (fork) =>
        fork.get(resource, metadata),
      );
      if (object !== undefined) remove(ledger, [resource, object], { cause, because: "with its owner", isQuiet: true });
    }
  }
}

function remove(ledger: Ledger, [resource, object]: Found, attribution: Attribution): void {
  const ref = { namespace: object.metadata.namespace, name: object.metadata.name };
  const known = ledger.overlay.layer.find(resource, ref);
  ledger.commit({ resource, ref, live: known ? known.live : object, object: undefined }, attribution);
}

/** Without a namespace, the kinds of the whole cluster. Events are left out. */
async function resourcesIn(ledger: Ledger, namespace: string | undefined): Promise<Resource[]> {
  const { live } = ledger.overlay.shared;
  const { resources, unavailable } = await live.once(["deletable"], () => live.client.discovery.deletable());
  for (const group of unavailable)
    ledger.gaps.add(`The API group ${group} does not answer, so its objects are unknown`);
  return resources.filter(({ kind, namespaced }) => kind !== "Event" && (namespaced || namespace === undefined));
}

async function listAll(ledger: Ledger, resources: readonly Resource[], query: Query): Promise<Found[]> {
  const lists: Found[][] = [];
  await inParallel(resources, async (resource, index) => {
    const objects = await ledger.attempt(`the ${resource.plural} that are deleted`, (fork) =>
      fork.list(resource, query),
    );
    lists[index] = (objects ?? []).map((object) => [resource, object]);
  });
  return lists.flat();
}
