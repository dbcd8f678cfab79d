/** The custom objects that a backup's objects own, and that it leaves out because their CRDs were not named. */
import type { Client } from "../../../../kube/client/client.ts";
import { ApiError, ignoring, NetworkError } from "../../../../kube/errors.ts";
import { type KubeObject, keyOf } from "../../../../kube/objects/object.ts";
import { Crd, servedResourceOf } from "../../api/crd.ts";
import { refusalText } from "../../api/errors.ts";
import { type Backup, type Children, type Entry, groupIn } from "../../backup/format.ts";
import { controllersIn } from "../../observe/controllers.ts";
import type { Item } from "../../observe/restore.ts";
import { addOwned, ownersIn } from "./owned.ts";

export async function crdNamesIn(client: Client, groups: readonly (string | undefined)[]): Promise<string[]> {
  const all = await client.list(Crd, { metadataOnly: true });
  return all.map(({ metadata }) => metadata.name).filter((name) => groups.includes(groupIn(name)));
}

/** The backup with an index that names those in the API groups of `entries`. It reads metadata only. */
export async function withChildren(client: Client, backup: Backup, entries: readonly Entry[]): Promise<Backup> {
  const { uids } = await ownersIn(backup, entries);
  if (uids.size === 0) return backup;
  const unread: string[] = [];
  const noting =
    (what: string) =>
    (error: unknown): never[] => {
      if (!(error instanceof ApiError || error instanceof NetworkError)) throw error;
      unread.push(`${what}: ${refusalText(error)}`);
      return [];
    };
  const groups = entries.map(({ name }) => groupIn(name));
  const names = await crdNamesIn(client, groups).catch(noting("the other CRDs of their API group"));
  const others = new Map<string, KubeObject[]>();
  for (const name of names.filter((one) => !backup.index.crds.some((entry) => entry.name === one)))
    others.set(name, await metadataOf(client, name).catch(noting(name)));
  const saved = new Set(uids);
  addOwned(uids, [...others.values()].flat());
  const children = [...others].flatMap(([crd, all]): Children[] => {
    const owned = all.filter(({ metadata }) => uids.has(metadata.uid));
    const objects = owned.map(({ metadata: { namespace, name, ownerReferences = [] } }) => ({
      ...{ namespace, name },
      owners: ownerReferences.map(({ uid }) => uid).filter((uid) => saved.has(uid)),
    }));
    return owned[0] ? [{ crd, kind: owned[0].kind, controllers: controllersIn(owned), objects }] : [];
  });
  const found = { ...(children.length > 0 && { children }), ...(unread.length > 0 && { unreadChildren: unread }) };
  return { ...backup, index: { ...backup.index, ...found } };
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
  items: readonly Item[],
): Promise<Map<Item, AbsentChild>> {
  const due = new Map(items.filter(({ action }) => action === "create").map((one) => [one.saved.metadata.uid, one]));
  const absent = new Map<Item, AbsentChild>();
  for (const { crd, kind, controllers, objects } of index.children ?? []) {
    if (!objects.some(({ owners }) => owners.some((uid) => due.has(uid)))) continue;
    const live = (await metadataOf(client, crd).catch(ignoring(403))) ?? [];
    const present = new Set(
      live.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ metadata }) => keyOf(metadata)),
    );
    for (const child of objects.filter((one) => !present.has(keyOf(one))))
      for (const owner of child.owners.flatMap((uid) => due.get(uid) ?? []))
        absent.set(owner, { name: `${kind} ${keyOf(child)}`, controllers });
  }
  return absent;
}

async function metadataOf(client: Client, name: string): Promise<KubeObject[]> {
  const crd = await client.get(Crd, { name });
  return crd ? client.list(servedResourceOf(crd), { metadataOnly: true }) : [];
}
