import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { crdOf } from "../../src/kube/objects/custom-kind-crd.ts";
import { ConfigMap, CustomResourceDefinition, Deployment, Pod, ServiceAccount } from "../../src/kube/objects/kinds.ts";
import { loadOperator } from "../../src/library/pipelines.ts";
import { operatorKind } from "../../src/modules/pipelines/api/crd.ts";
import { Operator } from "../../src/modules/pipelines/api/kind.ts";
import { until } from "../../tools/common/wait.ts";
import { installChartRbac } from "../support/cluster/chart-rbac.ts";
import { admin, cli, cluster, kind } from "../support/cluster/cluster.ts";
import { fieldsOf, upstream, upstreamPath } from "../support/cluster/upstream.ts";
import { OperatorFixture } from "../support/pipelines/pipelines.ts";

const release = await installChartRbac(afterAll, { pipelines: { enabled: true }, accountPolicy: "Deny" });
const read = (path) => upstream(`dcontroller/${path}`);
const Service = kind("v1", "Service");
const ConfigDeployment = kind("dcontroller.io/v1alpha1", "ConfigDeployment");

const [crd] = await read("examples/configmap-deployment-controller/configdeployment-crd.yaml");
await admin.create(CustomResourceDefinition, crd);
await until("the CRD", () => admin.list(ConfigDeployment));

/** Applies an Operator as it is, but for a label that tells this scenario's operator to serve it. */
async function running(t, path) {
  const fixture = await OperatorFixture.create(t, release, { isScoped: true });
  const [manifest] = await read(path);
  const { metadata } = await admin.create(
    Operator,
    { ...manifest, metadata: { ...manifest.metadata, labels: { scenario: fixture.namespace } } },
    { strict: true },
  );
  t.onTestFinished(() => admin.delete(Operator, metadata));
  await until("the Operator to be Ready", async () => {
    const [ready] = (await admin.get(Operator, metadata)).status.conditions;
    if (ready.status !== "True") throw new Error(ready.message);
    return true;
  });
  return fixture;
}

test.for(["crd", "successor/crd"])("our CRD has every field of %s, with the same type", async (folder) => {
  const theirs = fieldsOf((await read(`${folder}/dcontroller.io_operators.yaml`))[0]);
  expect(theirs.length).toBeGreaterThan(40);
  expect(fieldsOf(crdOf(operatorKind))).toEqual(expect.arrayContaining(theirs));
});

describe.for(["examples", "v0.1.1/examples", "successor/examples"])("%s", (examples) => {
  test("the pod template tracks its ConfigMap, one write for each change, under the chart's default rights", async (t) => {
    const fixture = await running(t, `${examples}/configmap-deployment-controller/configdeployment-operator.yaml`);
    const { metadata } = await fixture.putDeployment("web");
    await admin.create(ConfigDeployment, {
      metadata: { namespace: fixture.namespace, name: "link" },
      spec: { configMap: "settings", deployment: "web" },
    });
    const tracks = (version) =>
      until(
        "the version",
        async () =>
          (await admin.get(Deployment, metadata)).spec.template.metadata.annotations?.[
            "dcontroller.io/configmap-version"
          ] === version,
      );

    for (const v of ["1", "2", "3"])
      await tracks((await fixture.put("settings", undefined, { v })).metadata.resourceVersion);
    expect(await fixture.rollouts()).toHaveLength(3);
    await admin.delete(ConfigMap, { namespace: fixture.namespace, name: "settings" });
    await tracks(undefined);
    expect(await fixture.rollouts()).toHaveLength(4);
  });

  test("a Service counts its ready pods, forgets one that loses its label, and loses the count with the last", async (t) => {
    const { namespace } = await running(t, `${examples}/service-health-monitor/svc-health-operator.yaml`);
    const [deployment, service] = await read("examples/service-health-monitor/web-app.yaml");
    const { metadata } = await admin.create(Service, { ...service, metadata: { ...service.metadata, namespace } });
    await until("the default account", () => admin.get(ServiceAccount, { namespace, name: "default" }));
    const { template } = deployment.spec;
    const setReady = (name, status) =>
      admin.patch(
        Pod,
        { namespace, name },
        "merge",
        { status: { conditions: [{ type: "Ready", status }] } },
        { subresource: "status" },
      );
    const add = async (name, status) => {
      await admin.create(Pod, { ...template, metadata: { ...template.metadata, namespace, name } });
      await setReady(name, status);
    };
    const count = async () => (await admin.get(Service, metadata)).metadata.annotations?.["dcontroller.io/pod-ready"];
    const reads = (wanted) => expect.poll(count, { timeout: 60_000 }).toBe(wanted);

    for (const name of ["a", "b"]) await add(name, "True");
    await reads("2/2");
    await add("c", "False");
    await reads("2/3");
    await setReady("c", "True");
    await reads("3/3");
    await admin.patch(Pod, { namespace, name: "c" }, "merge", {
      metadata: { labels: { "dcontroller.io/health-monitor": null } },
    });
    await reads("2/2");
    for (const name of ["a", "b"]) await admin.delete(Pod, { namespace, name });
    await reads(undefined);
  });

  test("two ports and two ready addresses give four EndpointViews, or two when gathered, until the annotation goes", async (t) => {
    const { namespace } = await running(t, `${examples}/endpointslice-controller/endpointslice-operator.yaml`);
    const views = [];
    for (const file of [
      "endpointslice-operator.yaml",
      "endpointslice-controller-spec.yaml",
      "endpointslice-controller-gather-spec.yaml",
    ]) {
      const operator = await loadOperator(upstreamPath(`dcontroller/${examples}/endpointslice-controller/${file}`), {
        kubeconfig: cluster.kubeconfig,
      });
      t.onTestFinished(() => operator.stop());
      await operator.start();
      views.push(() =>
        operator
          .view("EndpointView")
          .list()
          .filter(({ metadata }) => metadata.namespace === namespace),
      );
    }
    const counts = (wanted) =>
      expect.poll(() => views.map((list) => list().length), { timeout: 60_000 }).toEqual(wanted);
    const ports = [
      { name: "tcp", protocol: "TCP", port: 80, targetPort: 80 },
      { name: "udp", protocol: "UDP", port: 3478, targetPort: 33478 },
    ];
    const annotations = { "dcontroller.io/endpointslice-controller-enabled": "true" };
    const { metadata } = await admin.create(Service, {
      metadata: { namespace, name: "testsvc", annotations },
      spec: { ports },
    });
    await admin.create(kind("discovery.k8s.io/v1", "EndpointSlice"), {
      metadata: { namespace, name: "testsvc-1", labels: { "kubernetes.io/service-name": "testsvc" } },
      addressType: "IPv4",
      endpoints: [
        ["10.244.1.69", true],
        ["10.244.1.70", true],
        ["10.244.1.71", false],
      ].map(([address, ready]) => ({ addresses: [address], conditions: { ready } })),
    });

    await counts([4, 4, 2]);
    const names = views[0]().map((view) => view.metadata.name);
    if (examples.startsWith("successor"))
      expect(names).toEqual(Array(4).fill(expect.stringMatching(/^testsvc-[0-9a-f]{16}$/)));
    else expect(names).toContain("testsvc-b9p5tj");
    expect(views[2]().map(({ spec }) => spec.addresses)).toEqual(Array(2).fill(["10.244.1.69", "10.244.1.70"]));
    await admin.patch(Service, metadata, "merge", { metadata: { annotations: null } });
    await counts([0, 0, 0]);
  });
});

test("test, explain and graph handle every Operator file, with no cluster", async () => {
  const all = await readdir(upstreamPath("dcontroller"), { recursive: true });
  const files = all.filter((path) => /examples\/.*(operator(-test)?|spec)\.yaml$/.test(path));
  expect(files.length).toBeGreaterThanOrEqual(16);
  for (const file of files) {
    const dialect = file.startsWith("successor") ? "successor" : file.startsWith("v0") ? "legacy" : "classic";
    const results = await Promise.all(
      ["test", "explain", "graph"].map((command) =>
        cli(["pipeline", command, join(upstreamPath("dcontroller"), file)]),
      ),
    );
    expect(results, file).toEqual(
      [/compiles?;/, new RegExp(`in the ${dialect} dialect`), /^flowchart LR/].map((pattern) => ({
        code: 0,
        stderr: "",
        stdout: expect.stringMatching(pattern),
      })),
    );
    expect(results[1].stdout, file).not.toContain("warning:");
  }
});
