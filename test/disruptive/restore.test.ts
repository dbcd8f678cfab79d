import { expect, test } from "vitest";
import { ConfigMap } from "../../src/kube/objects/kinds.ts";
import { addRevisions, restoreEtcd, snapshotEtcd } from "../../tools/cluster/etcd.ts";
import { pidOf } from "../../tools/cluster/processes.ts";
import { until } from "../../tools/common/wait.ts";
import { hasModernEtcd } from "../../tools/pinned-programs/versions.ts";
import { access, admin, cluster, newNamespace } from "../support/cluster/cluster.ts";
import { follow, newInformers, putConfigMap } from "../support/runtime/runtime.ts";

const controlPlane = ["kube-apiserver", "kube-controller-manager"];

/** Follows ConfigMaps through changes that come after a snapshot, far enough ahead that the cluster will not catch up. */
async function pastSnapshot(t, options) {
  const namespace = await newNamespace(t);
  await until("the root certificate", () => admin.get(ConfigMap, { namespace, name: "kube-root-ca.crt" }));
  for (const name of ["edited", "deleted"]) await putConfigMap(namespace, name, { at: "snapshot" });
  const { informer } = await follow(newInformers(t, access, options), { ...ConfigMap, namespace });
  const contents = () =>
    Object.fromEntries(
      informer.store.list().flatMap(({ metadata, data }) => (data.at ? [[metadata.name, data.at]] : [])),
    );
  await snapshotEtcd(cluster.folder);
  await addRevisions(cluster.folder, 1000);
  await admin.delete(ConfigMap, { namespace, name: "deleted" });
  for (const name of ["edited", "lost"]) await putConfigMap(namespace, name, { at: "later" });
  await until("the later changes", () => contents().lost);
  const expectCurrent = async () => {
    await until("the API server", () => putConfigMap(namespace, "new", { at: "restored" }));
    await expect
      .poll(contents, { timeout: 90_000 })
      .toEqual({ edited: "snapshot", deleted: "snapshot", new: "restored" });
    await putConfigMap(namespace, "new", { at: "changed" });
    await until("the next change", () => contents().new === "changed");
  };
  return { informer, expectCurrent };
}

test("after etcd is restored from a snapshot, a cache holds what the cluster holds, and follows it", async (t) => {
  const { informer, expectCurrent } = await pastSnapshot(t, { backoff: { minMs: 200, maxMs: 1000 } });
  await restoreEtcd(cluster.folder, controlPlane);
  await expectCurrent();
  expect([informer.isWatching, informer.problem]).toEqual([true, undefined]);
});

test("an API server that was not restarted after a restore is polled, and watched again once it is", async (t) => {
  t.skip(hasModernEtcd, "the API server then answers lists from its stale cache too, so no client can know");
  const { informer, expectCurrent } = await pastSnapshot(t, { pollMs: 200, backoff: { minMs: 200, maxMs: 1000 } });
  await restoreEtcd(cluster.folder, []);
  await expectCurrent();
  expect(informer.isWatching).toBe(false);

  for (const name of controlPlane) process.kill(await pidOf(cluster.folder, name), "SIGKILL");
  await until("the watch", () => informer.isWatching);
});
