import { expect, test } from "vitest";
import { planFor } from "./plan.ts";
import { app, fga, settings, wanted, withMeta } from "./situations.test-support.ts";

test.each([
  [
    "openfga.dev",
    fga("v1", { "migration-trigger": "t" }),
    "v1",
    { "app.kubernetes.io/part-of": "openfga", "app.kubernetes.io/managed-by": "openfga-operator" },
  ],
  ["keelson.dev", app("1", { "migration-trigger": "t" }), "1", { "app.kubernetes.io/managed-by": "keelson" }],
])(
  "a %s Job says what it is for, and has none of the app's labels or annotations",
  (prefix, workload, version, own) => {
    const { job, identity } = wanted(workload);
    const { template, ...spec } = job.spec;
    const labels = { ...own, "app.kubernetes.io/component": "migration" };

    expect(job.metadata).toMatchObject({ name: "web-migrate", namespace: "shop", labels });
    expect(job.metadata.ownerReferences).toEqual([
      { apiVersion: "apps/v1", kind: "Deployment", name: "web", uid: "web-uid", controller: true },
    ]);
    expect(job.metadata.annotations).toMatchObject({
      [`${prefix}/desired-version`]: version,
      [`${prefix}/migration-trigger`]: "t",
      [`${prefix}/pod-template-hash`]: expect.stringMatching(/^[0-9a-f]{16}$/),
    });
    expect(job.metadata.annotations?.["keelson.dev/migration-id"]).toBe(
      prefix === "keelson.dev" ? identity.id : undefined,
    );
    expect(spec).toEqual({ backoffLimit: 3, podReplacementPolicy: "Failed" });
    expect(template.metadata).toEqual({
      labels,
      annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true" },
    });
  },
);

test("the generic profile wins when both match", () => {
  expect(wanted(fga("v1", {}, { "migration-enabled": "true", "migration-args": ["up"] })).profile.name).toBe("generic");
});

test("annotations on the workload itself cannot choose what runs", () => {
  const annotations = { "keelson.dev/migration-image": "other:1", "keelson.dev/migration-env": '[{"name":"A"}]' };
  for (const workload of [app(), fga()]) {
    const edited = withMeta(workload, { annotations: { ...workload.metadata.annotations, ...annotations } });
    expect(wanted(edited).job).toEqual(wanted(workload).job);
  }
});

test("extra labels and annotations reach Job and pod, but Keelson's keys win and Helm's are dropped", () => {
  const extra = {
    team: "db",
    "helm.sh/hook": "x",
    "app.kubernetes.io/component": "x",
    "keelson.dev/migration-id": "x",
  };
  const { job } = wanted(app("1", { "migration-labels": extra, "migration-annotations": extra }));
  for (const metadata of [job.metadata, job.spec.template.metadata]) {
    expect(metadata?.labels).toEqual({ ...wanted(app()).job.metadata.labels, team: "db" });
    expect(metadata?.annotations?.team).toBe("db");
    expect(metadata?.annotations?.["helm.sh/hook"]).toBeUndefined();
    expect(metadata?.annotations?.["keelson.dev/migration-id"]).not.toBe("x");
  }
});

test.each([
  [{}, [5, 90]],
  [{ "migration-backoff-limit": "0", "migration-deadline-seconds": "0" }, [0, undefined]],
  [{ "migration-deadline-seconds": "2147483647" }, [5, 2147483647]],
])("the annotations %j override the flags in both profiles", (asks, expected) => {
  for (const workload of [app("1", asks), fga("v1", {}, asks)]) {
    const { spec } = wanted(workload, { backoffLimit: 5, activeDeadlineSeconds: 90 }).job;
    expect([spec.backoffLimit, spec.activeDeadlineSeconds]).toEqual(expected);
  }
});

test.each([
  ["keelson.dev/container-name", app("1", {}, { containers: [{ name: "web" }, { name: "worker" }] })],
  ["openfga.dev/container-name", fga("v1", {}, {}, { containers: [{ name: "server" }] })],
  ["keelson.dev/migration-service-account", app("1", {}, { serviceAccountName: "keelson" })],
  ["openfga.dev/migration-service-account", fga("v1", { "migration-service-account": "keelson" })],
])("no container is guessed and Keelson's account is never borrowed: %s", (key, workload) => {
  expect(planFor(workload, settings)).toMatchObject({ is: "invalid", problem: expect.stringContaining(key) });
});
