import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { run } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import { cluster, kubectl, migration, newNamespace, scratchFolder } from "../../support/cluster/cluster.ts";
import { endMigration, migrate, startMigration } from "../../support/cluster/fake-kubelet.ts";
import { underChartRole } from "../../support/cluster/operator-under-role.ts";
import { keelson } from "../../support/common/processes.ts";
import { App } from "../../support/migrations/app.ts";

const json = async (...args) => JSON.parse((await migration(...args, "-o", "json")).stdout);

describe.concurrent("keelson migration", () => {
  test("status, wait and retry follow a migration from start to success", async (t) => {
    const { namespace, app } = await underChartRole(t);
    await app.apply();
    await startMigration(app);
    await app.reaches("JobRunning");

    expect(await json(namespace, "status", "deployment/app")).toMatchObject({ phase: "Running", version: "1" });
    expect(await migration(namespace, "wait", "deployment/app", "--timeout=1s")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/keelson: timed out .* is migrating to 1\n$/),
    });
    expect(await migration(namespace, "retry", "deployment/app")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("has not failed"),
    });
    expect((await app.job()).metadata.deletionTimestamp).toBeUndefined();
    const waiting = migration(namespace, "wait", "deployment/app");
    await endMigration(app);

    expect(await waiting).toMatchObject({ code: 0, stdout: "Succeeded: Migrated to 1\n" });
    expect((await migration(namespace, "status")).stdout).toMatch(
      /^WORKLOAD +PHASE.*\ndeployment\/app +Succeeded +MigrationSucceeded +1 +1\n$/,
    );
  });

  test("wait is not fooled by the last version's success while the operator is down", async (t) => {
    const { namespace, app, operator } = await underChartRole(t);
    await app.apply();
    await migrate(app, "1");
    await operator.kill("SIGTERM");

    await app.apply({ version: "2" });

    expect(await migration(namespace, "wait", "deployment/app", "--timeout=0")).toMatchObject({ code: 2, stdout: "" });
  });

  test.for([
    ["container-name", "absent"],
    ["migration-service-account", "keelson"],
  ])("wait exits 1 when %s blocks the workload", async ([key, value], t) => {
    const { namespace, app } = await underChartRole(t);
    await app.apply({ annotations: { [key]: value } });

    expect(await migration(namespace, "wait", "deployment/app")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`Blocked: annotation openfga.dev/${key}`),
    });
  });

  test("going back to a version that was migrated before starts no Job", async (t) => {
    const { namespace, seen } = await underChartRole(t);
    const app = new App(namespace, "app", { profile: "generic" });
    for (const version of ["1", "2"]) await app.apply({ version }).then(() => migrate(app, version));

    await app.apply({ version: "1" });
    await app.reaches("RollbackSkipped");

    expect(seen.jobs).toEqual(["app-migrate 1", "app-migrate 2"]);
    expect(await migration(namespace, "wait", "deployment/app")).toMatchObject({ code: 0 });
  });

  test("after max-attempts there is no further Job until retry, and the history shows the failure without its password", async (t) => {
    const { namespace, app, seen } = await underChartRole(t, ["--backoff-limit=0", "--migration-log-tail"]);
    await app.apply({ extras: { "migration-max-attempts": "2" } });
    const fail = () => endMigration(app, 3, "dial mysql://root:hunter2@db/app: \u001b[2Jrefused");
    await fail();
    await app.reaches("MigrationJobFailed");
    expect(await migration(namespace, "retry", "deployment/app")).toMatchObject({ code: 0 });
    await fail();
    await app.reaches("AttemptsExhausted");
    const failedMs = Date.now();

    await until("the time for a retry to pass", () => Date.now() - failedMs > 63_000, { everyMs: 1000 });
    expect(seen.jobs).toHaveLength(2);
    const message = expect.stringMatching(
      /attempt 2.*exited with code 3.* It ends: dial mysql:\/\/\*\*\*@db\/app: \\u001b\[2Jrefused$/,
    );
    expect(await json(namespace, "history", "deployment/app")).toMatchObject([
      { outcome: "Failed", attempts: 2, message, imageID: "sha256:simulated" },
    ]);

    await migration(namespace, "retry", "deployment/app");
    await migrate(app, "1");
    expect(seen.jobs).toHaveLength(3);
  });

  test("render prints the very Job that the operator makes", async (t) => {
    const { namespace, app } = await underChartRole(t);
    await app.apply({ container: { env: [{ name: "A", value: "yes" }] } });
    await app.reaches("JobStarting");

    const rendered = parse((await migration(namespace, "render", "deployment/app")).stdout, { version: "1.1" });

    expect(await app.job()).toMatchObject(rendered);
  });

  test.for(["golang-migrate", "alembic", "prisma", "flyway", "rails", "pg-dump"])(
    "the %s recipe and its Job pass a strict dry run",
    async (tool, t) => {
      const [namespace, file] = [await newNamespace(t), `examples/${tool}/deployment.yaml`];
      const { stdout: input } = await migration(namespace, "render", "-f", file);

      expect(
        await kubectl(["apply", "-n", namespace, "--dry-run=server", "--validate=strict", "-f", file, "-f", "-"], {
          input,
        }),
      ).toContain(`job.batch/${tool}-app-migrate`);
    },
  );

  test("the flags that choose a cluster may come before the command", async (t) => {
    const app = new App(await newNamespace(t));
    await app.apply();

    const output = await run(keelson[0], [
      keelson[1],
      "-n",
      app.namespace,
      `--kubeconfig=${cluster.kubeconfig}`,
      "migration",
      "status",
    ]);

    expect(output).toMatch(/deployment\/app +Pending +AwaitingOperator/);
  });

  test("render reads a manifest however it was saved", async (t) => {
    const [folder, manifest] = [await scratchFolder(t), new App("shop").manifest()];
    const yaml = stringify(manifest);
    const savings = [
      yaml,
      yaml.replaceAll("\n", "\r"),
      `\ufeff${yaml.replaceAll("\n", "\r\n")}`,
      Buffer.from(`\ufeff${yaml}`, "utf16le"),
      `---\n# nothing\n---\n${yaml}---\n`,
      JSON.stringify({ kind: "List", items: [manifest] }, null, "\t"),
    ];
    const outputs = new Set();
    for (const [index, content] of savings.entries()) {
      await writeFile(join(folder, `${index}.yaml`), content);
      outputs.add((await migration("shop", "render", "-f", join(folder, `${index}.yaml`))).stdout);
    }

    expect([...outputs]).toEqual([expect.stringContaining("name: app-migrate")]);
  });

  test.for([
    [["status", "app"], "Use deployment/NAME"],
    [["status", "deployment/absent"], "there is no Deployment"],
    [["wait", "deployment/plain"], "has not opted in"],
    [["wait", "deployment/app", "--timeout=5"], "such as 90s"],
    [["release", "deployment/app"], "does not use the gate"],
    [["render", "-f", "README.md"], "README.md:"],
    [["render", "-f", "absent.yaml"], "cannot read absent.yaml"],
  ])("%j is one message and exit 2", async ([args, message], t) => {
    const namespace = await newNamespace(t);
    await Promise.all([new App(namespace).apply(), new App(namespace, "plain").apply({ profile: "none" })]);

    const { code, stderr } = await migration(namespace, ...args);

    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringMatching(/^keelson: [^\n]+\n$/) });
    expect(stderr).toContain(message);
  });
});
