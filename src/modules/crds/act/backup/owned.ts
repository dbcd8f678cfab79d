/** Finds what a backup's objects own: Secrets, ConfigMaps and PVCs, and custom objects of CRDs that it lacks. */

import { join } from "node:path";
import { stringifyJson } from "../../../../formats/json.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { hasCode } from "../../../../kube/errors.ts";
import { Deployment, StatefulSet } from "../../../../kube/objects/kinds.ts";
import type { KubeObject, Resource } from "../../../../kube/objects/object.ts";
import { groupOfCrdName } from "../../api/crd.ts";
import { describeRequestError, isRequestError } from "../../api/errors.ts";
import { type Backup, type Children, type IndexEntry, savedObjectsOf, writePrivately } from "../../backup/format.ts";
import { ownedResourceOf, savedKinds } from "../../backup/owned-kinds.ts";
import { controllersIn } from "../../observe/controllers.ts";
import { crdNamesIn } from "../../observe/crds.ts";
import { metadataOf } from "../../observe/objects.ts";

/** These are not saved, as a controller recreates them. They are followed to find the objects that they own. */
const workloadKinds: readonly Resource[] = [StatefulSet, Deployment];

/** Returns the backup with the owned objects saved or counted in its index. Counting reads metadata only. */
export async function withOwned(
  client: Client,
  backup: Backup,
  entries: readonly IndexEntry[],
  action: "count" | "save",
): Promise<Backup> {
  const unread = new Map<string, string>();
  const recordingFailure =
    (resource: Resource) =>
    (error: unknown): undefined => {
      if (!hasCode(error, 403)) throw error;
      unread.set(resource.kind, `${resource.kind}s: ${error.message}`);
    };
  const found = await findOwned(backup, entries, (resource, namespace) =>
    client.list(resource, { namespace, metadataOnly: true }).catch(recordingFailure(resource)),
  );
  const lines: string[] = [];
  const left: Record<string, number> = {};
  for (const object of found) {
    const resource = ownedResourceOf(object);
    const whole =
      action === "save" ? await client.get(resource, object.metadata).catch(recordingFailure(resource)) : undefined;
    if (whole) lines.push(`${stringifyJson(whole)}\n`);
    if (action === "count") left[object.kind] = (left[object.kind] ?? 0) + 1;
  }
  const { folder } = backup;
  const index = {
    ...backup.index,
    ...(Object.keys(left).length > 0 && { left }),
    ...(unread.size > 0 && { unread: [...unread.values()] }),
  };
  if (lines.length === 0) return { folder, index };
  const file = "owned.jsonl";
  const owned = { file, sha256: await writePrivately(join(folder, file), lines), count: lines.length };
  return { folder, index: { ...index, version: 2, owned } };
}

async function findOwned(
  backup: Backup,
  entries: readonly IndexEntry[],
  list: (resource: Resource, namespace: string | undefined) => Promise<KubeObject[] | undefined>,
): Promise<KubeObject[]> {
  const { uids, namespaces } = await ownersIn(backup, entries);
  let found: KubeObject[] = [];
  // A cluster-scoped object can own things in any namespace.
  for (const namespace of namespaces.has(undefined) ? [undefined] : namespaces) {
    const listAll = async (resources: readonly Resource[]): Promise<KubeObject[]> =>
      (await Promise.all(resources.map((resource) => list(resource, namespace)))).flatMap((items) => items ?? []);
    const candidates = await listAll(savedKinds);
    const ownerKinds = new Set(
      candidates.flatMap(({ metadata }) => metadata.ownerReferences ?? []).map(({ kind }) => kind),
    );
    const all = [...(await listAll(workloadKinds.filter(({ kind }) => ownerKinds.has(kind)))), ...candidates];
    addOwned(uids, all);
    found = found.concat(candidates.filter(({ metadata }) => uids.has(metadata.uid)));
  }
  return found;
}

async function ownersIn(
  backup: Backup,
  entries: readonly IndexEntry[],
): Promise<{ uids: Set<string>; namespaces: Set<string | undefined> }> {
  const [uids, namespaces] = [new Set<string>(), new Set<string | undefined>()];
  for (const part of entries.flatMap(({ objects }) => objects.slice(0, 1)))
    for await (const { metadata } of savedObjectsOf(backup, part)) {
      uids.add(metadata.uid);
      namespaces.add(metadata.namespace);
    }
  return { uids, namespaces };
}

/** Adds to `uids` those of `all` that they own, directly or through others. */
function addOwned(uids: Set<string>, all: readonly KubeObject[]): void {
  for (let known = 0; known < uids.size; ) {
    known = uids.size;
    for (const { metadata } of all)
      if (metadata.ownerReferences?.some(({ uid }) => uids.has(uid))) uids.add(metadata.uid);
  }
}

/** Returns the backup with its children in the API groups of `entries` in its index. It reads metadata only. */
export async function withChildren(client: Client, backup: Backup, entries: readonly IndexEntry[]): Promise<Backup> {
  const { uids } = await ownersIn(backup, entries);
  if (uids.size === 0) return backup;
  const unread: string[] = [];
  const recordingFailure =
    (what: string) =>
    (error: unknown): never[] => {
      if (!isRequestError(error)) throw error;
      unread.push(`${what}: ${describeRequestError(error)}`);
      return [];
    };
  const groups = entries.map(({ name }) => groupOfCrdName(name));
  const names = await crdNamesIn(client, groups).catch(recordingFailure("the other CRDs of their API group"));
  const others = new Map<string, KubeObject[]>();
  for (const name of names.filter((one) => !backup.index.crds.some((entry) => entry.name === one)))
    others.set(name, await metadataOf(client, name).catch(recordingFailure(name)));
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
