import { afterAll, beforeAll, describe, test } from "vitest";
import { Pod } from "../../../src/kube/objects/kinds.ts";
import type { HistoryEntry } from "../../../src/modules/migrations/api/stored.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, migration, newNamespace } from "../../support/cluster/cluster.ts";
import { sharedPostgres } from "../../support/cluster/installed.ts";
import { installPrevious, upgradeToCurrent } from "../../support/cluster/upgrades.ts";
import {
  isReady,
  notesApp,
  podOf,
  readyOnOwnSchema,
  runningMigration,
  versionOf,
  watchRollouts,
} from "../../support/migrations/rollouts.ts";

const postgres = await sharedPostgres(afterAll);
const cleanUps = [];
const wholeFile = { onTestFinished: (cleanUp) => cleanUps.push(cleanUp) };
afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

const historyOf = async (app) => JSON.parse((await app.state()).history);

/** Each pod that is Ready, in a form that changes if it is replaced or restarted. */
async function servingPods(apps) {
  const pods = (await Promise.all(apps.map((app) => app.pods()))).flat();
  return pods
    .filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp)
    .map(({ metadata, status }) => `${metadata.name} ${status.containerStatuses[0].containerID}`);
}

/** A namespace in which the previous release has left a workload in every state. */
async function usePreviousRelease(hasGate, values) {
  const namespace = await newNamespace(wholeFile);
  const seen = await watchRollouts(wholeFile, namespace);
  // One pod retry fails a Job in seconds, and still makes it differ from a Job of the new release.
  await installPrevious(wholeFile, namespace, "migrations.job.backoffLimit=1", ...values);
  const gate = hasGate ? "strict" : undefined;
  if (hasGate) {
    // The Service's route to the webhook may come a moment after its pod is Ready.
    const probe = {
      metadata: { namespace, name: "probe", labels: { "keelson.dev/migration-gate": gate } },
      spec: { containers: [{ name: "a", image: "a" }] },
    };
    await until("the webhook", async () => (await admin.create(Pod, probe, { dryRun: true })).spec.schedulingGates);
  }

  const serving = async (name, version, shape) => {
    const database = await postgres.newDatabase();
    const app = notesApp(namespace, name, database, shape);
    await app.apply({ version });
    await app.migratedTo(version);
    await app.hasPods(`${version} ready`);
    return { app, database };
  };
  const migrating = async (name, shape, ...pods) => {
    const { app, database } = await serving(name, "1", shape);
    const letGo = await database.hold();
    await app.apply({ version: "2" });
    const job = await runningMigration(app, "2");
    await app.hasPods(...pods);
    return { app, database, job, letGo };
  };
  const failing = async (name, reason, annotations) => {
    const { app, database } = await serving(name, "2", { container: readyOnOwnSchema, annotations });
    await app.apply({ version: "3" });
    await app.reaches(reason);
    await app.hasPods("2 ready", "3 waiting");
    return { app, database };
  };
  const [migrated, running, failed, exhausted, held] = await Promise.all([
    serving("migrated", "2", { gate }),
    migrating("running", {}, "2 ready"),
    failing("failed", "MigrationJobFailed"),
    failing("exhausted", "AttemptsExhausted", { "migration-max-attempts": "1" }),
    hasGate ? migrating("held", { gate }, "1 ready", "2 held") : undefined,
  ]);
  const apps = [migrated, running, failed, exhausted, held].flatMap((one) => (one ? [one.app] : []));
  return { namespace, seen, apps, migrated, running, failed, exhausted, held };
}

// The tests of one release follow each other, and the two releases run side by side.
describe.concurrent.each([
  { name: "its default, the gate off", hasGate: false, values: [] },
  { name: "the gate on", hasGate: true, values: ["migrations.gate.enabled=true"] },
])("migrations after an upgrade from a release with $name", ({ hasGate, values }) => {
  const inOrder = { concurrent: false };
  let left: Awaited<ReturnType<typeof usePreviousRelease>>;
  let before: { pods: string[]; record: object; histories: HistoryEntry[][] };
  let takeoverMs: number;
  const jobsSinceUpgrade = () =>
    left.seen.jobs
      .filter(({ metadata }) => Date.parse(metadata.creationTimestamp) >= takeoverMs)
      .map(({ metadata }) => metadata.name);

  beforeAll(async () => {
    left = await usePreviousRelease(hasGate, values);
    before = {
      pods: await servingPods(left.apps),
      record: await left.migrated.app.record(),
      histories: await Promise.all(left.apps.map(historyOf)),
    };
    ({ takeoverMs } = await upgradeToCurrent(left.namespace, ...values));
  });

  test("a failed migration is not tried again, whether or not it had attempts left", inOrder, async ({ expect }) => {
    for (const { app } of [left.exhausted, left.failed]) {
      // The previous release would replace the Job within a minute, which also ends this wait.
      const hasRunAgain = () => jobsSinceUpgrade().includes(`${app.name}-migrate`);
      const isSettled = async () => hasRunAgain() || (await app.state()).reason === "AttemptsExhausted";
      await until(`${app.name} to have no attempts left`, isSettled, { everyMs: 300 });

      expect(jobsSinceUpgrade()).toEqual([]);
      expect(await app.state()).toMatchObject({ phase: "Failed", reason: "AttemptsExhausted" });
    }
  });

  test("no serving pod is restarted, replaced or held", inOrder, async ({ expect }) => {
    expect(before.pods).toHaveLength(left.apps.length);
    expect(await servingPods(left.apps)).toEqual(before.pods);
  });

  test(
    "a deleted serving pod is replaced by a running one, also beside a release that failed or is held",
    inOrder,
    async ({ expect }) => {
      const replace = async ({ app }) => {
        const pod = (await app.pods()).find(isReady);
        await admin.delete(Pod, pod.metadata);
        const isReplacement = (other) => other.metadata.uid !== pod.metadata.uid && isReady(other);
        const replacement = await until(
          `a new pod of ${app.name} to be Ready`,
          async () => (await app.pods()).find(isReplacement),
          { everyMs: 300 },
        );
        expect(versionOf(replacement)).toBe(versionOf(pod));
      };

      await Promise.all([left.migrated, left.failed, left.exhausted, left.held].filter(Boolean).map(replace));
    },
  );

  test("the migration that was running is recorded under its Job's UID", inOrder, async ({ expect }) => {
    const { app, database, job, letGo } = left.running;

    await letGo();

    await app.migratedTo("2");
    expect(await app.record()).toMatchObject({ version: "2", jobUid: job.metadata.uid });
    expect([await app.history(), await database.schemaVersion()]).toEqual([["Succeeded 1", "Succeeded 2"], 2]);
  });

  if (hasGate) {
    test("a held revision stays held until its migration succeeds", inOrder, async ({ expect }) => {
      const { app, job, letGo } = left.held;
      // The previous release held the first pod. The new one must hold its replacement.
      await admin.delete(Pod, (await podOf(app, "2")).metadata);
      await app.hasPods("1 ready", "2 held");

      await letGo();

      await app.hasPods("2 ready");
      expect(await app.record()).toMatchObject({ version: "2", jobUid: job.metadata.uid });
      expect([...left.seen.scheduledEarly]).not.toContain("held 2");
    });
  }

  test("no migration has run again, and the records and histories are intact", inOrder, async ({ expect }) => {
    expect.soft(jobsSinceUpgrade()).toEqual([]);
    expect.soft(await left.migrated.app.record()).toMatchObject(before.record);
    for (const [index, app] of left.apps.entries()) {
      // The previous release may have retried after the copy was taken, and failures in a row share an entry.
      const mayHaveGrown = ({ outcome }) => app === left.failed.app && outcome === "Failed";
      const expected = before.histories[index].map((entry) =>
        mayHaveGrown(entry) ? { id: entry.id, version: entry.version, outcome: entry.outcome } : entry,
      );
      expect.soft((await historyOf(app)).slice(0, expected.length), app.name).toMatchObject(expected);
    }
  });

  test("`migration retry` runs a migration that failed under the previous release", inOrder, async ({ expect }) => {
    for (const { app, database } of [left.exhausted, left.failed]) {
      await postgres.sql(database.name, "DELETE FROM notes");

      expect(await migration(left.namespace, "retry", `deployment/${app.name}`)).toMatchObject({ code: 0 });

      await app.migratedTo("3");
      await app.hasPods("3 ready");
    }
  });
});
