/** Records the custom objects that a backup's objects own, but whose CRDs are not in the backup. */
import type { Client } from "../../../../kube/client/client.ts";
import type { KubeObject } from "../../../../kube/objects/object.ts";
import { groupOfCrdName } from "../../api/crd.ts";
import { describeRequestError, isRequestError } from "../../api/errors.ts";
import type { Backup, Children, IndexEntry } from "../../backup/format.ts";
import { controllersIn } from "../../observe/controllers.ts";
import { crdNamesIn } from "../../observe/crds.ts";
import { metadataOf } from "../../observe/objects.ts";
import { addOwned, ownersIn } from "./owned.ts";

/**
 * Searches the API groups of `entries`, and returns the backup with the children in its index. It reads metadata only.
 */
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
