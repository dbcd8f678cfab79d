/** Reads a backup and the cluster side by side: which objects exist, which are missing, and who owns whom. */
import type { Client } from "../../../kube/client/client.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { ignoring, UnavailableError } from "../../../kube/errors.ts";
import { groupOf, type KubeObject, keyOf, type OwnerReference, type Resource } from "../../../kube/objects/object.ts";
import { awaitingAnnotation, restoringAnnotation } from "../api/annotations.ts";
import { Crd, hasWebhook, type LiveCrd, resourceOf, servedVersionsOf, type Version, versionOf } from "../api/crd.ts";
import { stagingRecordOf, unstaged } from "../api/staging.ts";
import { type Backup, definitionIn, type IndexEntry, savedObjectsOf } from "../backup/format.ts";
import {
  ownedResourceOf,
  PersistentVolume,
  PersistentVolumeClaim,
  reservedVolume,
  withoutBinding,
} from "../backup/owned-kinds.ts";
import { metadataOf, objectsByKey } from "./objects.ts";

export type CustomObject = KubeObject & { readonly status?: unknown };

/** A CRD of the backup. */
export interface RestoreCrd {
  readonly name: string;
  readonly entry: IndexEntry;
  readonly saved: Crd;
  readonly live: LiveCrd | undefined;
  /** As it will be once the restore is over. */
  readonly crd: Crd;
  /** This restore creates it, or one that was killed did. */
  readonly isNew: boolean;
  /** The saved objects that are taken, and the version that they are restored in. */
  readonly part: IndexEntry["objects"][number];
  readonly version: Version;
  readonly resource: Resource<CustomObject>;
  /** Its live objects, by namespace and name. */
  readonly objects: ReadonlyMap<string, CustomObject>;
}

/** An object of the backup. */
export interface RestoreItem {
  /** Absent for a Secret, ConfigMap or PersistentVolumeClaim. */
  readonly target?: RestoreCrd;
  readonly resource: Resource<CustomObject>;
  readonly saved: CustomObject;
  readonly live: CustomObject | undefined;
  /**
   * `keep`: it exists. `resume`: a killed run created it. `omit`: it was being deleted when saved, and its CRD was not.
   */
  readonly action: "create" | "resume" | "keep" | "omit";
  readonly owners: RestoreOwner[];
  readonly children: RestoreItem[];
}

/** An owner is known by its group, kind and name, since a restore changes its UID. */
export interface RestoreOwner {
  readonly saved: OwnerReference;
  /** If it is in this backup. */
  readonly item?: RestoreItem;
  /** If it is in the cluster, and is not being deleted. */
  readonly live?: KubeObject;
}

export interface ObservedRestore {
  readonly targets: readonly RestoreCrd[];
  /** In the order in which they are to be created: each before its owners. */
  readonly items: readonly RestoreItem[];
}

export function describeItem({ resource, saved }: RestoreItem): string {
  return `${resource.kind} ${keyOf(saved.metadata)}`;
}

/** Whether an earlier restore could not find all its owners. */
export function isAwaitingOwners({ saved, live }: RestoreItem): boolean {
  return live?.metadata.annotations?.[awaitingAnnotation] === saved.metadata.uid;
}

/** Whether a create through the real version would drop its status. */
export function hasOwnStatus({ saved, target }: RestoreItem): boolean {
  return saved.status !== undefined && Boolean(target?.version.subresources?.status);
}

/** `version` is the saved version to take, for the CRDs that have it. */
export async function observeRestore(
  client: Client,
  backup: Backup,
  version: string | undefined,
): Promise<ObservedRestore> {
  const targets: RestoreCrd[] = [];
  for (const entry of backup.index.crds) targets.push(await targetOf(client, backup, entry, version));
  const items: RestoreItem[] = [];
  const wasCrdTerminating = ({ saved }: RestoreCrd): boolean => saved.metadata.deletionTimestamp !== undefined;
  for await (const object of backup.index.owned ? savedObjectsOf(backup, backup.index.owned) : []) {
    const resource = ownedResourceOf(object);
    const live = await client.get(resource, object.metadata);
    items.push(itemOf({ resource, saved: withoutBinding(object), live }, targets.some(wasCrdTerminating)));
  }
  for (const target of targets)
    for await (const saved of savedObjectsOf(backup, target.part)) {
      const live = target.objects.get(keyOf(saved.metadata));
      items.push(itemOf({ target, resource: target.resource, saved, live }, wasCrdTerminating(target)));
    }
  await findOwners(client, items);
  return { targets, items: childrenFirst(items) };
}

async function targetOf(
  client: Client,
  backup: Backup,
  entry: IndexEntry,
  wanted: string | undefined,
): Promise<RestoreCrd> {
  const { name } = entry;
  const [saved, live] = [await definitionIn(backup, entry), await client.get(Crd, { name })];
  if (live?.metadata.deletionTimestamp) throw new Error(`${name} is being deleted; wait until it is gone`);
  const crd = live ? unstaged(live) : saved;
  const isServed = ({ version }: RestoreCrd["part"]): boolean => versionOf(crd, version)?.served === true;
  const [first] = entry.objects as [RestoreCrd["part"]];
  // Only a webhook could make a served version out of one that is not.
  const usable = hasWebhook(crd) ? (entry.objects.find(isServed) ?? first) : first;
  const part = entry.objects.find(({ version }) => version === wanted) ?? usable;
  const fallback = hasWebhook(crd) ? undefined : servedVersionsOf(crd)[0];
  const version = isServed(part) ? versionOf(crd, part.version) : fallback;
  if (version === undefined) throw new Error(`${name} no longer serves ${part.version}, the version that was saved`);
  const resource = resourceOf(crd, version.name);
  const isNew = live === undefined || stagingRecordOf(live)?.isNew === true;
  const objects = live ? await objectsByKey(client, resource) : new Map();
  return { name, entry, saved, live, crd, isNew, part, version, resource, objects };
}

function itemOf(
  found: Pick<RestoreItem, "target" | "resource" | "saved" | "live">,
  wasCrdTerminating: boolean,
): RestoreItem {
  const { saved, live } = found;
  const wasTerminating = !wasCrdTerminating && saved.metadata.deletionTimestamp !== undefined;
  const isUnfinished = live?.metadata.annotations?.[restoringAnnotation] === saved.metadata.uid;
  const action = isUnfinished ? "resume" : wasTerminating ? "omit" : live ? "keep" : "create";
  return { ...found, action, owners: [], children: [] };
}

async function findOwners(client: Client, items: readonly RestoreItem[]): Promise<void> {
  const idOf = (kind: OwnerReference | Resource, namespace: string | undefined, name: string): string =>
    [groupOf(kind), kind.kind, namespace, name].join("/");
  const byId = new Map(
    items.map((one) => [idOf(one.resource, one.saved.metadata.namespace, one.saved.metadata.name), one]),
  );
  const outside = new Map<string, KubeObject | undefined>();
  for (const child of items.filter(({ action }) => action !== "omit")) {
    const { namespace, ownerReferences = [] } = child.saved.metadata;
    for (const saved of ownerReferences) {
      const id = idOf(saved, namespace, saved.name);
      const item = byId.get(id) ?? byId.get(idOf(saved, undefined, saved.name));
      if (item === undefined && !outside.has(id) && (child.action !== "keep" || isAwaitingOwners(child)))
        outside.set(id, await lookUp(client, saved, namespace));
      const live = item ? item.live : outside.get(id);
      child.owners.push({ saved, item, live: live?.metadata.deletionTimestamp ? undefined : live });
      item?.children.push(child);
    }
  }
}

async function lookUp(
  client: Client,
  owner: OwnerReference,
  namespace: string | undefined,
): Promise<KubeObject | undefined> {
  const unlessUnknown = (error: unknown): undefined => {
    if (!(error instanceof UnavailableError && error.reason === "KindNotFound")) throw error;
  };
  const resource =
    (await client.discovery.resolve(owner).catch(unlessUnknown)) ??
    (await client.discovery.search(groupOf(owner), undefined, owner.kind).catch(unlessUnknown));
  return resource && client.get(resource, { namespace, name: owner.name });
}

function childrenFirst(items: readonly RestoreItem[]): RestoreItem[] {
  const [seen, ordered] = [new Set<RestoreItem>(), [] as RestoreItem[]];
  const visit = (item: RestoreItem): void => {
    if (seen.has(item)) return;
    seen.add(item);
    for (const child of item.children) visit(child);
    ordered.push(item);
  };
  for (const item of items) visit(item);
  return ordered;
}

export interface AbsentChild {
  /** Its kind, namespace and name. */
  readonly name: string;
  readonly controllers: readonly string[];
}

/** For each object that is to be created, a child that neither the backup nor the cluster has, if there is one. */
export async function absentChildrenOf(
  client: Client,
  { index }: Backup,
  items: readonly RestoreItem[],
): Promise<Map<RestoreItem, AbsentChild>> {
  const toCreate = new Map(
    items.filter(({ action }) => action === "create").map((one) => [one.saved.metadata.uid, one]),
  );
  const absent = new Map<RestoreItem, AbsentChild>();
  for (const { crd, kind, controllers, objects } of index.children ?? []) {
    if (!objects.some(({ owners }) => owners.some((uid) => toCreate.has(uid)))) continue;
    const live = (await metadataOf(client, crd).catch(ignoring(403))) ?? [];
    const present = new Set(
      live.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ metadata }) => keyOf(metadata)),
    );
    for (const child of objects.filter((one) => !present.has(keyOf(one))))
      for (const owner of child.owners.flatMap((uid) => toCreate.get(uid) ?? []))
        absent.set(owner, { name: `${kind} ${keyOf(child)}`, controllers });
  }
  return absent;
}

/** The update of its PersistentVolume that must precede the creation of a PVC, if any. */
export async function volumeUpdateFor(
  client: Client,
  { resource, saved }: RestoreItem,
): Promise<PersistentVolume | undefined> {
  const name = resource === PersistentVolumeClaim ? (saved as PersistentVolumeClaim).spec?.volumeName : undefined;
  return name ? reservedVolume(saved, await client.get(PersistentVolume, { name })) : undefined;
}

/** Runs `write` on the object as it is known, and after a conflict on the object as it is then. */
export function withLatest<T>(
  client: Client,
  item: RestoreItem,
  known: CustomObject | undefined,
  write: (now: CustomObject) => Promise<T>,
): Promise<T> {
  return retryingConflicts(10, async (isRepeat) => {
    const now = isRepeat ? await client.get(item.resource, item.saved.metadata) : known;
    if (now === undefined || now.metadata.uid !== known?.metadata.uid) throw new Error("it was deleted meanwhile");
    return write(now);
  });
}
