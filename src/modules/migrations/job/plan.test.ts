import { expect, test } from "vitest";
import { app, fga, planOf, settings, withMeta } from "../decide/fixtures.test-support.ts";
import { planFor } from "./plan.ts";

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
    const { job, identity } = planOf(workload);
    const { template, ...spec } = job.spec;
    const labels = { ...own, "app.kubernetes.io/component": "migration" };

    expect(job.metadata).toMatchObject({ name: "web-migrate", namespace: "shop", labels });
    expect(job.metadata.ownerReferences).toBeUndefined();
    expect(job.metadata.annotations).toMatchObject({
      "keelson.dev/owner": "deployment/web",
      "keelson.dev/owner-uid": "web-uid",
      [`${prefix}/desired-version`]: version,
      [`${prefix}/migration-trigger`]: "t",
      [`${prefix}/pod-template-hash`]: expect.stringMatching(/^[0-9a-f]{16}$/),
    });
    expect(job.metadata.annotations?.["keelson.dev/migration-id"]).toBe(
      prefix === "keelson.dev" ? identity.id : undefined,
    );
    expect(spec).toEqual({ backoffLimit: prefix === "keelson.dev" ? 0 : 3, podReplacementPolicy: "Failed" });
    expect(template.metadata).toEqual({
      labels,
      annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true" },
    });
  },
);

test("the template's hash does not depend on the operator's flags, which the command line does not know", () => {
  expect(planOf(app(), { logTail: false }).templateHash).toBe(planOf(app(), { logTail: true }).templateHash);
});

test("the generic profile wins when both match", () => {
  expect(planOf(fga("v1", {}, { "migration-enabled": "true", "migration-args": ["up"] })).profile.name).toBe("generic");
});

test("annotations on the workload itself cannot choose what runs", () => {
  const annotations = { "keelson.dev/migration-image": "other:1", "keelson.dev/migration-env": '[{"name":"A"}]' };
  for (const workload of [app(), fga()]) {
    const edited = withMeta(workload, { annotations: { ...workload.metadata.annotations, ...annotations } });
    expect(planOf(edited).job).toEqual(planOf(workload).job);
  }
});

test("extra labels and annotations reach Job and pod, but Keelson's keys win and Helm's are dropped", () => {
  const extra = {
    team: "db",
    "helm.sh/hook": "x",
    "app.kubernetes.io/component": "x",
    "keelson.dev/migration-id": "x",
  };
  const { job, identity } = planOf(app("1", { "migration-labels": extra, "migration-annotations": extra }));
  for (const metadata of [job.metadata, job.spec.template.metadata]) {
    const { "keelson.dev/migration-id": id = identity.id, ...labels } = metadata?.labels ?? {};
    const own = metadata === job.metadata && { "keelson.dev/migration-profile": "generic" };
    expect([id, labels]).toEqual([identity.id, { ...planOf(app()).profile.labels, ...own, team: "db" }]);
    expect(metadata?.annotations?.team).toBe("db");
    expect(metadata?.annotations?.["helm.sh/hook"]).toBeUndefined();
    expect(metadata?.annotations?.["keelson.dev/migration-id"]).not.toBe("x");
  }
});

test.each([
  [{ "migration-backoff-limit": "0", "migration-deadline-seconds": "0" }, [0, undefined]],
  [{ "migration-backoff-limit": "2", "migration-deadline-seconds": "2147483647" }, [2, 2147483647]],
])("the annotations %j override the flags in both profiles", (extraAnnotations, expected) => {
  for (const workload of [app("1", extraAnnotations), fga("v1", {}, extraAnnotations)]) {
    const { spec } = planOf(workload, { backoffLimit: 5, activeDeadlineSeconds: 90 }).job;
    expect([spec.backoffLimit, spec.activeDeadlineSeconds]).toEqual(expected);
  }
});

test("the operator's backoff limit is for OpenFGA alone, and its deadline for both", () => {
  const specs = [app(), fga()].map((one) => planOf(one, { backoffLimit: 5, activeDeadlineSeconds: 90 }).job.spec);
  expect(specs.map(({ backoffLimit, activeDeadlineSeconds }) => [backoffLimit, activeDeadlineSeconds])).toEqual([
    [0, 90],
    [5, 90],
  ]);
});

test.each([
  [{ "migration-after-args": ["drop"] }, [undefined, ["drop"]]],
  [{ "migration-after-command": ["tool"] }, [["tool"], undefined]],
  [{ "migration-command": ["tool"], "migration-after-args": ["drop"] }, [["tool"], ["drop"]]],
  [
    { "migration-command": ["tool", "up"], "migration-args": "", "migration-after-args": ["drop"] },
    [undefined, ["drop"]],
  ],
])(
  "an after-command changes no identity, and its arguments replace the migration's: %j",
  (extraAnnotations, expected) => {
    const { identity, afterRun } = planOf(app("1", extraAnnotations));
    const [container] = afterRun.job.spec.template.spec.containers;
    expect([container.command, container.args]).toEqual(expected);
    expect(identity).toEqual(
      planOf(app("1", { ...extraAnnotations, "migration-after-args": "", "migration-after-command": "" })).identity,
    );
  },
);

test.each([
  ["keelson.dev/container-name", app("1", {}, { containers: [{ name: "web" }, { name: "worker" }] })],
  ["openfga.dev/container-name", fga("v1", {}, {}, { containers: [{ name: "server" }] })],
  ["keelson.dev/migration-service-account", app("1", {}, { serviceAccountName: "keelson" })],
  ["openfga.dev/migration-service-account", fga("v1", { "migration-service-account": "keelson" })],
])("no container is guessed and Keelson's account is never borrowed: %s", (key, workload) => {
  expect(planFor(workload, settings)).toMatchObject({ is: "invalid", problem: expect.stringContaining(key) });
});
