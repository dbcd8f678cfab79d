/** Creates many objects quickly: the API server stores the first, and its bytes are then copied within etcd. */
import { groupOf, type Kind, type KubeObject, type Manifest } from "../../src/kube/objects/object.ts";
import { callEtcd } from "../../tools/cluster/etcd.ts";
import { until } from "../../tools/common/wait.ts";
import type { Environment } from "./environment.ts";

export const nameOf = (index: number): string => `n${String(index).padStart(6, "0")}`;
/** The name of the first object. In each copy, every occurrence of it is replaced with the copy's own name. */
export const firstName = nameOf(0);

/** Stores the first `count` copies again, each with `edit` applied to its bytes. That must keep their length. */
export type Rewrite = (count: number, edit?: (bytes: string) => string) => Promise<void>;

/** etcd takes 1.5 MiB in one request. */
const transactionBytes = 2 ** 20;

export async function bulkCreate(
  { client, folder, signal }: Environment,
  kind: Kind,
  manifest: Manifest<KubeObject> & Readonly<Record<string, unknown>>,
  total: number,
): Promise<Rewrite> {
  const { namespace, name } = (await until(`the first ${kind.kind}`, () => client.create(kind, manifest), { signal }))
    .metadata;
  const { plural } = await client.discovery.resolve(kind);
  const key = `/registry/${groupOf(kind).includes(".") ? `${groupOf(kind)}/` : ""}${plural}/${namespace}/${name}`;
  const original = atob((await callEtcd(folder, "range", { key: btoa(key) })).kvs?.[0]?.value ?? "");
  if (original === "") throw new Error(`etcd has nothing at ${key}`);

  const perTransaction = Math.min(100, Math.floor(transactionBytes / original.length));
  const rewrite: Rewrite = async (count, edit = (bytes) => bytes) => {
    const edited = edit(original);
    const copy = (text: string, index: number): string => {
      const own = nameOf(index);
      return btoa(text.replaceAll(firstName, own).replace(/(-\w{4}-\w{4}-\w{4}-\w{6})\w{6}/g, `$1${own.slice(1)}`));
    };
    for (let start = 0; start < count; start += perTransaction) {
      const indexes = Array.from({ length: Math.min(perTransaction, count - start) }, (_, offset) => start + offset);
      await callEtcd(folder, "txn", {
        success: indexes.map((index) => ({ requestPut: { key: copy(key, index), value: copy(edited, index) } })),
      });
      signal.throwIfAborted();
      // A list waits for the API server's cache, which would otherwise fall behind and drop its watchers.
      if ((start / perTransaction) % 10 === 9 || start + perTransaction >= count)
        await until("the API server's cache", () => client.list(kind, { namespace, name }), { signal });
    }
  };
  await rewrite(total);
  return rewrite;
}
