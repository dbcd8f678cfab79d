/** Redkeys under other people's webhooks and quotas. With no node their pods stay pending, so no server runs. */
import { describe, expect, test } from "vitest";
import { Pod, Secret, StatefulSet } from "../../../src/kube/objects/kinds.ts";
import { act } from "../../../src/modules/redkey/act/act.ts";
import { Redkey, RedkeyConfig } from "../../../src/modules/redkey/api/kind.ts";
import { defaultRedisImage, redkey } from "../../../src/modules/redkey/module.ts";
import { PersistentVolumeClaims } from "../../../src/modules/redkey/observe/watched.ts";
import { redkeyHealth } from "../../../src/modules/redkey/status/health.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, kind, newNamespace } from "../../support/cluster/cluster.ts";
import { relabel, stamp, startThirdParty } from "../../support/cluster/mutating-webhook.ts";
import { runModule } from "../../support/runtime/runtime.ts";

const Quota = kind("v1", "ResourceQuota");
const resources = ["secrets", "services", "statefulsets", "poddisruptionbudgets", "networkpolicies", "pods"];

async function setUp(t) {
  const namespace = await newNamespace(t);
  await runModule(t, namespace, redkey({ defaultImage: defaultRedisImage, operator: undefined }).setUp);
  const ref = { namespace, name: "db" };
  const shows = (isIt) =>
    until("the Redkey's health", async () => {
      const health = redkeyHealth(await admin.get(Redkey, ref), Date.now());
      if (!isIt(health)) throw new Error(JSON.stringify(health));
      return health;
    });
  return {
    namespace,
    ref,
    create: (spec) => admin.create(Redkey, { metadata: ref, spec: { primaries: 1, ...spec } }),
    edit: (spec) => admin.patch(Redkey, ref, "merge", { spec }),
    stuck: () => shows(({ state }) => state === "Stuck"),
    waitsForPod: () => shows(({ message }) => message.includes("db-0 to start")),
    async limit(hard) {
      const metadata = { namespace, name: "limits" };
      await admin.apply(Quota, { metadata, spec: { hard } });
      // The quota controller takes up to 30 s to learn of a custom kind.
      const used = Object.fromEntries(Object.keys(hard).map((name) => [name, "0"]));
      await admin.patch(Quota, metadata, "merge", { status: { hard, used } }, { subresource: "status" });
    },
  };
}

let stamps = 0;

function rewritePods(object) {
  const [path, template] = object.kind === "StatefulSet" ? ["/spec/template", object.spec.template] : ["", object];
  if (!template.spec?.containers || (object.kind === "Pod" && object.metadata.uid)) return [];
  const server = template.spec.containers.find(({ name }) => name === "redis");
  const containers = [
    { name: "proxy", image: "mirror.example.com/proxy:1" },
    { ...server, image: "mirror.example.com/redis:8.8.0", resources: { limits: { memory: "64Mi" } } },
  ];
  return [
    { op: "add", path: `${path}/spec/containers`, value: containers },
    { op: "add", path: `${path}/metadata/annotations/injected`, value: String(++stamps) },
  ];
}

const refusing = (isRefused) => (object) => {
  if (isRefused(object)) throw new Error("not on a Friday");
  return [];
};

describe.concurrent("a Redkey", () => {
  test("writes each object once and keeps its pod, whatever a webhook makes of them", async (t) => {
    const { namespace, ref, create, waitsForPod } = await setUp(t);
    const party = await startThirdParty(t, namespace, [relabel, stamp, rewritePods], resources);
    await create({ labels: { "app.kubernetes.io/managed-by": "Helm" } });
    await waitsForPod();
    expect(party.writes.filter((write) => write.startsWith("UPDATE"))).toEqual([]);

    const pod = await admin.get(Pod, { namespace, name: "db-0" });
    await admin.patch(StatefulSet, ref, "merge", { metadata: { annotations: { by: "hand" } } });
    // Keelson has seen the new revision of the template by the time that it misses this.
    await until("the StatefulSet to catch up", async () => {
      const { metadata, status } = await admin.get(StatefulSet, ref);
      return metadata.generation > 2 && status.observedGeneration === metadata.generation;
    });
    const secret = { namespace, name: "db-auth-conf" };
    await admin.delete(Secret, secret);
    await until("the Secret to be back", () => admin.get(Secret, secret));
    expect((await admin.get(Pod, pod.metadata))?.metadata.uid).toBe(pod.metadata.uid);
  });

  test.for(["configmaps", "secrets", "services", "count/statefulsets.apps"])(
    "is stuck with no pod under a quota on %s",
    async (resource, t) => {
      const { namespace, create, limit, stuck } = await setUp(t);
      await limit({ [resource]: "0" });
      await create({});

      expect(await stuck()).toMatchObject({
        message: expect.stringContaining(`exceeded quota: limits, requested: ${resource}=1`),
        fix: expect.stringContaining("quota"),
      });
      expect(await admin.list(Pod, { namespace })).toEqual([]);
    },
  );

  test.for(["pods", "persistentvolumeclaims"])(
    "is stuck with the reason that its StatefulSet was given under a quota on %s",
    async (resource, t) => {
      const { create, limit, stuck } = await setUp(t);
      await limit({ [resource]: "0" });
      await create({ ephemeral: false, storage: "1Gi" });

      expect(await stuck()).toMatchObject({
        reason: "PodRefused",
        message: expect.stringContaining(`exceeded quota: limits, requested: ${resource}=1`),
      });
    },
  );

  test("is still repaired while its new revision is rejected", async (t) => {
    const { namespace, create, edit, stuck, waitsForPod } = await setUp(t);
    const party = await startThirdParty(t, namespace, [], ["redkeyconfigs"]);
    await create({});
    await waitsForPod();
    party.mutations = [refusing(({ kind }) => kind === RedkeyConfig.kind)];
    await edit({ primaries: 2 });
    expect((await stuck()).message).toContain("not on a Friday");

    const secret = { namespace, name: "db-auth-conf" };
    await admin.delete(Secret, secret);
    await until("the Secret to be back", () => admin.get(Secret, secret));
  });

  test("is stuck while a policy refuses the owner reference on its PVCs", async (t) => {
    const { namespace, create, stuck } = await setUp(t);
    const isOwnedPvc = ({ kind, metadata }) => kind === "PersistentVolumeClaim" && metadata.ownerReferences;
    await startThirdParty(t, namespace, [refusing(isOwnedPvc)], ["persistentvolumeclaims"]);
    await create({ ephemeral: false, storage: "1Gi", deletePVC: true });

    expect((await stuck()).message).toMatch(/data-db-0.*not on a Friday/);
  });

  test("keeps its StatefulSet until one with larger PVCs would be admitted", async (t) => {
    const { namespace, ref, create, edit, limit, stuck, waitsForPod } = await setUp(t);
    const sizeOf = ({ spec }) => spec?.volumeClaimTemplates?.[0].spec.resources.requests.storage;
    const party = await startThirdParty(t, namespace, [refusing((object) => sizeOf(object) === "2Gi")], resources);
    await limit({ "count/statefulsets.apps": "1" });
    await create({ ephemeral: false, storage: "1Gi" });
    await waitsForPod();
    // A revision whose pod never starts gives way to the next only once it has failed.
    const pod = { namespace, name: "db-0" };
    const status = {
      conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message: "full" }],
    };
    await admin.patch(Pod, pod, "merge", { status }, { subresource: "status" });
    await edit({ storage: "2Gi" });

    expect((await stuck()).message).toContain("not on a Friday");
    expect((await admin.get(StatefulSet, ref))?.metadata).toMatchObject({ generation: 1 });
    party.mutations = [];
    await admin.patch(Pod, pod, "merge", { metadata: { annotations: { wake: "up" } } });
    await until("the StatefulSet to go, in spite of the full quota", async () => {
      const live = await admin.get(StatefulSet, ref);
      return !live || live.metadata.deletionTimestamp || sizeOf(live) === "2Gi";
    });
  });
});

describe.concurrent("an action", () => {
  const context = { client: admin, signal: new AbortController().signal };

  test("changes no server's config if the ConfigMap would be refused", async (t) => {
    const namespace = await newNamespace(t);
    await startThirdParty(t, namespace, [refusing(() => true)]);
    const manifest = { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace, name: "db" } };
    const file = [{ do: "apply", key: "configMap", manifest }];
    const changed = [];
    const clusterClient = { configSet: async (pod) => changed.push(pod) && { is: "applied" } };

    const reloading = act([{ do: "reload", pods: ["db-0"], pairs: [["hz", "11"]], file }], { context, clusterClient });

    await expect(reloading).rejects.toThrow("not on a Friday");
    expect(changed).toEqual([]);
  });

  test("does not write to a PVC whose size a webhook caps, and reports the cap", async (t) => {
    const namespace = await newNamespace(t);
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const object = await admin.create(PersistentVolumeClaims, { metadata: { namespace, name: "data-db-0" }, spec });
    const cap = ({ spec: asked }) => (asked ? [{ op: "add", path: "/spec/resources", value: spec.resources }] : []);
    const party = await startThirdParty(t, namespace, [stamp, cap], ["persistentvolumeclaims"]);

    const { cannotExpand } = await act([{ do: "expand", object, storage: "2Gi" }], { context });

    expect([cannotExpand, party.writes]).toEqual(["an admission webhook holds claim data-db-0 to 1Gi", []]);
  });
});
