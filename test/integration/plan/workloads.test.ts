/** What a plan says of migrations, of Redkeys that have no servers, and of the installs that would act. */
import { describe, expect, test } from "vitest";
import { endMigration, migrate, startMigration } from "../../support/cluster/fake-kubelet.ts";
import { underChartRole } from "../../support/cluster/operator-under-role.ts";
import { App } from "../../support/migrations/app.ts";
import { detailsOf, outline, PlanFixture, stepsOf } from "../../support/plan/fixture.ts";
import { deployment, redkey, secret } from "../../support/plan/manifests.ts";

const web = (version, more = {}) =>
  deployment("web", { image: `app:${version}`, migration: { enabled: "true", args: '["migrate", "up"]', ...more } });
const worker = (version) =>
  deployment("worker", { image: `app:${version}`, migration: { "wait-for": "deployment/web" } });
const last = (plan) => stepsOf(plan).findLast(({ reason }) => reason.startsWith("Migration"));

describe.concurrent("keelson plan, for workloads", () => {
  test("it follows a workload's migrations: run, behind another, skipped, rolled back, approved and failed", async (t) => {
    const { namespace } = await underChartRole(t);
    const [f, app] = [new PlanFixture(t, namespace), new App(namespace, "web")];
    const planned = async (...objects) => last(await f.plan(objects));
    await f.apply([web(1), worker(1)]);
    await startMigration(app);
    await app.reaches("JobRunning");
    expect(await planned(web(2))).toMatchObject({
      reason: "MigrationRuns",
      details: expect.arrayContaining([expect.stringMatching(/migrating to 1; the release of 2 waits/)]),
    });
    await endMigration(app);
    await app.migratedTo("1");

    const release = await f.plan([web(2), worker(2)]);
    expect(outline(release)).toEqual([
      "Changed Deployment web",
      "  MigrationRuns Deployment web",
      "Changed Deployment worker",
      "  Held Deployment worker",
    ]);
    expect(detailsOf(release, "MigrationRuns")).toEqual([
      "Image: app:2",
      "Command: (the image's entrypoint) migrate up",
      "Held until it succeeds: its own new pods, deployment/worker",
      expect.stringMatching(/^The last ones took: \d+s \(1\)$/),
    ]);
    expect((await planned({ ...web(1), spec: { ...web(1).spec, minReadySeconds: 1 } })).reason).toBe(
      "MigrationSkipped",
    );
    expect((await planned(web(2, { approval: "required" }))).reason).toBe("MigrationNeedsApproval");

    await f.apply([web(2)]);
    await migrate(app, "2");
    expect(await planned(web(1))).toMatchObject({
      reason: "MigrationSkipped",
      details: [expect.stringContaining("the schema stays as 2 left it")],
    });

    await f.apply([web(3)]);
    await app.reaches("JobStarting", /to 3$/);
    await endMigration(app, 1);
    await app.reaches("AttemptsExhausted");
    expect((await planned(web(4))).reason).toBe("MigrationRuns");
    const retouched = deployment("web", {
      image: "app:3",
      migration: { enabled: "true", args: '["migrate", "up"]' },
      container: { stdin: true },
    });
    expect(await planned(retouched)).toMatchObject({
      severity: "Refused",
      summary: expect.stringContaining("AttemptsExhausted"),
    });
  });

  test.for([
    ["an annotation that cannot be read", { enabled: "true", args: "migrate" }, /migration-args/],
    ["a misspelt opt-in", { enabeld: "true" }, /did you mean/],
    [
      "a wait for a workload that does not exist",
      { enabled: "true", image: "tool:1", "wait-for": "deployment/absent" },
      /does not exist/,
    ],
    [
      "a Job that the server would refuse",
      { enabled: "true", image: "tool:1", "volume-mounts": '[{"name": "none", "mountPath": "/x"}]' },
      /volumeMounts|none/,
    ],
  ])("%s is refused", async ([, migration, message], t) => {
    const plan = await (await PlanFixture.create(t)).plan([deployment("web", { migration })]);

    expect([plan.verdict, detailsOf(plan, "MigrationBlocked")[0]]).toEqual(["Unsafe", expect.stringMatching(message)]);
  });

  test("deleting a workload that another waits for, or its opt-in, is reported", async (t) => {
    const f = await PlanFixture.create(t);
    await f.apply([web(1), worker(1)]);

    expect(outline(await f.plan([worker(1)], { base: [web(1)] }))).toEqual([
      "Deleted Deployment web",
      "  MigrationBlocked Deployment worker",
    ]);
    expect(outline(await f.plan([deployment("web")]))).toContain("  MigrationOff Deployment web");
  });

  test("a Redkey needs its Secret, and loses its keys when it is deleted unless its claims keep them", async (t) => {
    const f = await PlanFixture.create(t);
    const [cache, password] = [
      redkey("cache", { primaries: 3, auth: { secret: "password" } }),
      secret("password", { password: "one" }),
    ];
    const stored = redkey("stored", { primaries: 3, storage: "1Gi", ephemeral: false });
    expect(detailsOf(await f.plan([cache]), "RedkeyRefused")).toContainEqual(
      expect.stringContaining("there is no Secret password"),
    );
    const first = await f.plan([cache, password]);
    expect([first.verdict, stepsOf(first, "RedkeySteps")[0].summary]).toEqual([
      "Safe",
      `Redkey ${f.namespace}/cache starts its servers`,
    ]);
    await f.apply([cache, password, stored]);

    expect(outline(await f.plan([], { base: [cache, stored] }))).toEqual([
      ...["Deleted Redkey cache", "  KeysLost Redkey cache"],
      ...["Deleted Redkey stored", "  RedkeyStops Redkey stored"],
    ]);
    expect(outline(await f.plan([secret("password", { password: "two" })]))).toEqual([
      "Changed Secret password",
      "  RedkeySteps Redkey cache",
    ]);
    expect(outline(await f.plan([], { base: [password] }))).toEqual([
      "Deleted Secret password",
      "  RedkeyRefused Redkey cache",
    ]);
  });

  test("it decides with the flags of the install that runs, and says if there is none for the module", async (t) => {
    const f = await PlanFixture.create(t);
    expect(stepsOf(await f.plan([web(1)]), "NotRunning")).toHaveLength(1);
    const args = ["run", "--modules=migrations", "--migration-gate=false"];
    const install = deployment("keelson", { image: "keelson:1", replicas: 1, container: { args } });

    const plan = await f.plan([install, web(1), redkey("cache", { primaries: 3 })]);

    expect(detailsOf(plan, "MigrationRuns")).toContain(
      "Its new pods are not held: the gate is off in this install of Keelson",
    );
    expect(outline(plan).slice(0, 2)).toEqual(["Created Redkey cache", "  NotServed"]);
    expect(stepsOf(plan, "NotRunning")).toEqual([]);
  });
});
