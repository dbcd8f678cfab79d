import { afterAll, expect, test } from "vitest";
import { commandsFor } from "../../tools/cluster/commands.ts";
import { startLocalCluster } from "../../tools/cluster/local.ts";
import { cli } from "../support/cluster/cluster.ts";
import { upstream, upstreamPath } from "../support/cluster/upstream.ts";

// The shared cluster has our CRDs already.
const cluster = await startLocalCluster("control-plane");
afterAll(() => cluster.stop());
const { kubectl, helm } = await commandsFor(cluster.kubeconfig);

test("the replaced tools' CRDs are adopted and upgraded by the chart, and their objects stay as they were", async () => {
  for (const folder of ["patch-operator/config/crd/bases", "dcontroller/crd", "redkey/crds"])
    await kubectl(["create", "-f", upstreamPath(folder)]);
  await kubectl(["wait", "--for=condition=Established", "crds", "--all"]);
  for (const path of [
    "patch-operator/test/complex_patch.yaml",
    "patch-operator/test/multiple-namespaced-targets.yaml",
    "dcontroller/examples/service-health-monitor/svc-health-operator.yaml",
    "dcontroller/examples/configmap-deployment-controller/configdeployment-operator.yaml",
    "redkey/samples/storage/redkey_cluster.yaml",
    "redkey/samples/auth/redkey_cluster.yaml",
  ]) {
    const object = (await upstream(path)).find(({ kind }) => ["Patch", "Operator", "Redkey"].includes(kind));
    const input = JSON.stringify({ ...object, metadata: { generateName: "sample-" } });
    await kubectl(["create", "-f", "-"], { input });
  }
  const objects = async () =>
    JSON.parse(await kubectl(["get", "patches,operators,redkeys", "-o=json"])).items.map(({ metadata, spec }) => ({
      uid: metadata.uid,
      spec,
    }));
  const before = await objects();
  const install = () => helm(["install", "keelson-crds", "charts/keelson-crds", "-n", "default"]);
  await expect(install()).rejects.toThrow("cannot be imported");

  const ours = (await cli(["manifests", "crds"])).stdout;
  const adopt = ["crd", "adopt", "-", "--release=keelson-crds", "-n", "default", "--kubeconfig", cluster.kubeconfig];
  expect(await cli(adopt, ours)).toMatchObject({ code: 0 });
  await install();
  // A write stores each object as the new schema prunes it.
  await kubectl(["annotate", "patches,operators,redkeys", "--all", "written=again"]);

  expect(await kubectl(["get", "crd/patches.redhatcop.redhat.io", "-o=json"])).toContain("deletionPolicy");
  expect(before).toHaveLength(6);
  expect(await objects()).toMatchObject(before);
});
