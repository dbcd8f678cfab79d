import { describe, expect, test } from "vitest";
import { deepFreeze } from "../../../formats/json.ts";
import { clusterLabel, componentLabel, Redkey } from "../api/kind.ts";
import { revisionSpecOf } from "../api/revision-spec.ts";
import { configMapOf, pdbOf, statefulSetOf } from "./manifests.ts";
import { podTemplateOf } from "./pod-template.ts";
import { serviceOf } from "./services.ts";

const { apiVersion, kind } = Redkey;
const owner = {
  apiVersion,
  kind,
  metadata: { namespace: "shop", name: "cache", uid: "u" },
  spec: { accessModes: ["ReadWriteMany"] },
};
const base = { [clusterLabel]: "cache", [componentLabel]: "redis" };
const persistent = { ephemeral: false, storage: "1Gi", purgeKeysOnRebalance: false };
const specOf = (spec) => deepFreeze(revisionSpecOf({ primaries: 3, ...spec }, 1));

function setOf(fields, live) {
  const spec = specOf(fields);
  return statefulSetOf(owner, spec, podTemplateOf("cache", spec, { defaultImage: "r", isOpenShift: false }), 6, live);
}

test("every object is the Redkey's, with its labels and annotations", () => {
  const fields = { labels: { team: "a", [componentLabel]: "x" }, annotations: { note: "b" }, pdb: { enabled: true } };
  const spec = specOf(fields);
  const named = (name) => ({
    name,
    namespace: "shop",
    labels: { team: "a", ...base },
    annotations: { note: "b" },
    ownerReferences: [{ apiVersion, kind, name: "cache", uid: "u", controller: true }],
  });

  const objects = [setOf(fields), serviceOf(owner, spec), configMapOf(owner, spec, ""), pdbOf(owner, spec)];

  expect(objects.map(({ metadata }) => metadata)).toEqual(["cache", "cache", "cache", "cache-pdb"].map(named));
});

describe("the StatefulSet", () => {
  const overriding = (spec) => ({ ...persistent, override: { statefulSet: { spec } } });

  test("has no PVC templates if ephemeral", () => {
    expect(setOf({}).spec).toEqual({
      replicas: 6,
      serviceName: "cache",
      selector: { matchLabels: base },
      podManagementPolicy: "Parallel",
      updateStrategy: { type: "OnDelete" },
      template: expect.anything(),
    });
  });

  test.for([
    [{}, undefined],
    [{ deletePVC: true, storageClassName: "fast" }, "fast"],
  ])("has a PVC template under %j", ([fields, storageClassName]) => {
    const { spec } = setOf({ ...persistent, ...fields });

    expect(spec.persistentVolumeClaimRetentionPolicy).toEqual({ whenDeleted: "Retain", whenScaled: "Retain" });
    expect(spec.volumeClaimTemplates).toEqual([
      {
        metadata: { name: "data", labels: base, annotations: {} },
        spec: { accessModes: ["ReadWriteMany"], resources: { requests: { storage: "1Gi" } }, storageClassName },
      },
    ]);
  });

  test("keeps its guarded fields", () => {
    const statefulSet = {
      kind: "Deployment",
      metadata: { name: "other", namespace: "other", ownerReferences: [], finalizers: ["stay"] },
      spec: {
        replicas: 1,
        serviceName: "other",
        selector: { matchLabels: { a: "b" } },
        updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 1 } },
        ordinals: { start: 5 },
        volumeClaimTemplates: [],
        minReadySeconds: 3,
      },
    };
    const plain = setOf(persistent);

    expect(setOf({ ...persistent, override: { statefulSet } })).toEqual({
      ...plain,
      spec: { ...plain.spec, minReadySeconds: 3 },
    });
  });

  test("keeps what the live one cannot change", () => {
    const spec = { podManagementPolicy: "OrderedReady", volumeClaimTemplates: [{ metadata: { name: "old" } }] };
    expect(setOf(overriding({ podManagementPolicy: "Parallel" }), { spec }).spec).toMatchObject(spec);
  });

  test.for([
    ["data", "/data", ["data"]],
    ["mine", "/data", ["mine"]],
    ["logs", "/logs", ["data", "logs"]],
  ])("with the PVC template %s mounted at %s has the PVC templates %j", ([name, mountPath, names]) => {
    const pvc = { metadata: { name }, spec: { volumeMode: "Filesystem" } };
    const template = { spec: { containers: [{ name: "redis", volumeMounts: [{ name, mountPath }] }] } };

    const pvcs = setOf(overriding({ volumeClaimTemplates: [pvc], template })).spec.volumeClaimTemplates;

    expect(pvcs.map(({ metadata }) => metadata.name)).toEqual(names);
    expect(pvcs).toContainEqual(pvc);
  });
});

describe("the Service", () => {
  const serviceWith = (service) => serviceOf(owner, specOf({ labels: { team: "a" }, override: { service } }));

  test.for([
    {},
    { type: "LoadBalancer", clusterIP: "10.0.0.1", clusterIPs: ["10.0.0.1"], selector: { a: "b" } },
    { ports: null },
    {
      ports: [
        { port: 6379, targetPort: 1 },
        { port: 16379, $patch: "delete" },
        { name: "gossip", port: 1 },
      ],
    },
  ])("is headless with both ports under %j", (spec) => {
    expect(serviceWith({ spec }).spec).toEqual({
      clusterIP: "None",
      publishNotReadyAddresses: true,
      selector: base,
      ports: [
        { name: "client", port: 6379, targetPort: 6379, protocol: "TCP" },
        { name: "gossip", port: 16379, targetPort: 16379, protocol: "TCP" },
      ],
    });
  });

  test("takes further ports and its own labels", () => {
    const { metadata, spec } = serviceWith({
      metadata: { labels: { a: "b" } },
      spec: { ports: [{ name: "m", port: 9121 }] },
    });
    expect(metadata.labels).toEqual({ a: "b", ...base });
    expect(spec.ports.map(({ name }) => name)).toEqual(["client", "gossip", "m"]);
  });

  test("names the field of a bad override", () => {
    expect(() => serviceWith({ spec: { ports: [{ name: "m" }] } })).toThrow(/^spec.override.service .*ports/);
  });
});

test("a standalone server's Service selects only the pod that holds its keys", () => {
  const { spec } = serviceOf(owner, specOf({ mode: "standalone", primaries: 1 }), 1);
  expect(spec.selector).toEqual({ ...base, "statefulset.kubernetes.io/pod-name": "cache-1" });
});

test("the PodDisruptionBudget lets only labelled pods be evicted", () => {
  const matchExpressions = [{ key: "keelson.dev/evictable", operator: "DoesNotExist" }];
  expect(pdbOf(owner, specOf({ primaries: 1 })).spec).toEqual({
    maxUnavailable: 0,
    selector: { matchLabels: base, matchExpressions },
  });
});
