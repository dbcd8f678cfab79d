import { describe, expect, test } from "vitest";
import { ConfigMap, Deployment, Pod } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, cluster, migration } from "../../support/cluster/cluster.ts";
import { endMigration, migrate } from "../../support/cluster/fake-kubelet.ts";
import { laggingWatches } from "../../support/cluster/fault-proxy.ts";
import { underChartRole } from "../../support/cluster/operator-under-role.ts";
import { startOperator } from "../../support/common/processes.ts";
import { App } from "../../support/migrations/app.ts";

const [ours, theirs] = [{ name: "keelson.dev/migration" }, { name: "example.com/quota" }];
const cleared = async (app) => JSON.parse((await app.state()).clearedRevisions ?? "null");
const revisionOf = async (app, version) =>
  (await app.pods()).find(({ spec }) => spec.containers[0].image.endsWith(`:${version}`)).metadata.labels[
    "pod-template-hash"
  ];

/** No webhook here: the gate is written in the template. With no node, a pod that is released stays "waiting". */
async function setUp(t, appOptions = {}) {
  const running = await underChartRole(
    t,
    ["--migration-gate", "--backoff-limit=0"],
    "migrations.gate.enabled=true,migrations.gate.webhook=false",
  );
  const spec = { strategy: { rollingUpdate: { maxUnavailable: 0, maxSurge: 5 } } };
  return {
    ...running,
    app: new App(running.namespace, "app", {
      profile: "generic",
      replicas: 1,
      spec,
      pod: { schedulingGates: [ours] },
      ...appOptions,
    }),
  };
}

async function markReady(app, version) {
  const { metadata } = (await app.pods()).find(({ spec }) => spec.containers[0].image.endsWith(`:${version}`));
  await admin.patch(
    Pod,
    metadata,
    "merge",
    { status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] } },
    { subresource: "status" },
  );
}

async function withFailedSecondVersion(t, appOptions?) {
  const running = await setUp(t, appOptions);
  const { app } = running;
  await app.apply();
  await app.hasPods("1 held");
  await migrate(app, "1");
  await app.hasPods("1 waiting");
  await markReady(app, "1");
  await app.apply({ version: "2" });
  await endMigration(app, 1);
  await until("the failure", async () => (await app.state()).phase === "Failed");
  await app.hasPods("1 ready", "2 held");
  return running;
}

describe.concurrent("the gate", () => {
  // With no rollingUpdate block, Kubernetes may make a deleted pod anew at the revision that it had.
  test("a StatefulSet whose first migration failed gets the pod of its corrected version", async (t) => {
    const { app } = await setUp(t, { kind: "StatefulSet", spec: { updateStrategy: { type: "RollingUpdate" } } });
    await app.apply();
    await app.hasPods("1 held");
    await endMigration(app, 1);
    await app.reaches("AttemptsExhausted");

    await app.apply({ version: "2" });
    await migrate(app, "2");

    await app.hasPods("2 waiting");
  });

  test.for(["generic", "openfga"])(
    "%s: when a later version succeeds, the failed one's pods stay held, and others' gates stay",
    async (profile, t) => {
      const { app, proxy } = await withFailedSecondVersion(t, { profile });
      const [failedRevision, heldPod] = [
        await revisionOf(app, "2"),
        (await app.pods()).find(({ spec }) => spec.schedulingGates).metadata.name,
      ];

      await app.apply({ version: "3", pod: { schedulingGates: [theirs, ours] } });
      await migrate(app, "3");

      const released = await until("the release", async () =>
        (await app.pods()).find(
          ({ spec }) => spec.containers[0].image.endsWith(":3") && spec.schedulingGates.length === 1,
        ),
      );
      expect(released.spec.schedulingGates).toEqual([theirs]);
      expect(await cleared(app)).toEqual([await revisionOf(app, "1"), await revisionOf(app, "3")].sort());
      expect(
        proxy.seen.filter(
          ({ isWrite, path, body }) => isWrite && (path.endsWith(heldPod) || body.includes(failedRevision)),
        ),
      ).toEqual([]);
    },
  );

  test("paused and set back to the old version, the workload is up to date and the failed one's pods are not released", async (t) => {
    const { app, settled, writes } = await withFailedSecondVersion(t);
    const podWrites = () => writes().filter(({ path }) => path.includes("/pods/"));
    const before = podWrites();

    await admin.patch(Deployment, app.ref(""), "merge", { spec: { paused: true } });
    await app.apply({ version: "1" });
    await app.migratedTo("1");
    await settled();

    expect(await cleared(app)).toEqual([await revisionOf(app, "1")]);
    expect(podWrites()).toEqual(before);
  });

  test("release clears the current revision by hand, and the history says who did", async (t) => {
    const { namespace, app } = await withFailedSecondVersion(t);

    expect(await migration(namespace, "release", "deploy/app")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(await revisionOf(app, "2")),
    });

    await app.hasPods("1 ready", "2 waiting");
    expect((await migration(namespace, "history", "deploy/app")).stdout).toMatch(
      /2 +Failed +1 .*\n.* 2 +Released +- +Revision \w+ was released by admin\n$/,
    );
    expect((await migration(namespace, "release", "deploy/app")).stdout).toContain("cleared already");
    expect(await app.record()).toMatchObject({ version: "1" });
  });

  test("a revision that is serving when the gate is first used is cleared, and a new trigger alone holds nothing", async (t) => {
    const { app, operator, start } = await setUp(t, { profile: "openfga", pod: {}, gate: "strict" });
    await operator.kill("SIGTERM");
    await app.apply();
    await app.hasPods("1 waiting");
    await markReady(app, "1");

    await start();
    await app.reaches("JobStarting");
    expect(await until("the list", () => cleared(app))).toEqual([await revisionOf(app, "1")]);
    await migrate(app, "1");
    await app.apply({ annotations: { "migration-trigger": "new" } });
    await app.reaches("JobStarting");

    expect(await cleared(app)).toEqual([await revisionOf(app, "1")]);
  });

  test("pods that no migration will clear are released: a bare one, and those of a workload that opts out", async (t) => {
    const { namespace, app } = await setUp(t, { profile: "openfga" });
    await app.apply();
    await app.reaches("JobStarting");
    await app.hasPods("1 held");
    const bare = { namespace, name: "bare" };

    await admin.create(Pod, {
      metadata: bare,
      spec: { schedulingGates: [ours], containers: [{ name: "a", image: "a" }] },
    });
    await app.apply({ profile: "none" });

    await app.hasPods("1 waiting");
    expect(
      await until("the bare pod", async () => (await admin.get(Pod, bare)).spec.schedulingGates === undefined),
    ).toBe(true);
  });

  test("a cache that has not seen a pod's owner yet does not release it", async (t) => {
    const { app, proxy, operator, start } = await setUp(t);
    await operator.kill("SIGTERM");
    proxy.rule = laggingWatches(3000, /replicasets|deployments/);
    await start();

    await app.apply();
    await app.reaches("JobStarting");

    await app.hasPods("1 held");
    expect(proxy.seen.filter(({ isWrite, path }) => isWrite && path.includes("/pods/"))).toEqual([]);
  });

  test("pods are released though an install without the gate leads the migrations", async (t) => {
    const { namespace, app, operator, start } = await setUp(t);
    await operator.kill("SIGTERM");
    const gateless = startOperator(cluster.kubeconfig, namespace, "--leader-elect");
    t.onTestFinished(() => gateless.kill());
    await gateless.logged("leading");
    const gated = await start();

    await app.apply();
    await migrate(app, "1");

    await app.hasPods("1 waiting");
    expect(gated.lines("leading").map(({ module }) => module)).toEqual(["migration-gate"]);
  });

  test("a damaged list holds pods, and is not overwritten", async (t) => {
    const { app } = await withFailedSecondVersion(t);

    await admin.patch(ConfigMap, app.ref("-migration-state"), "merge", { data: { clearedRevisions: "{" } });

    expect(await app.event("MigrationJobConflict")).toContain('damaged "clearedRevisions"');
    expect((await app.state()).clearedRevisions).toBe("{");
    await app.hasPods("1 ready", "2 held");
  });
});
