/** Many workloads of one namespace are released together. */

import { describe, expect, test } from "vitest";
import { ConfigMap } from "../../../src/kube/objects/kinds.ts";
import { controlledBy } from "../../../src/kube/objects/object.ts";
import { KeyedMutex } from "../../../src/modules/migrations/act/keyed-mutex.ts";
import { placeholderSettings } from "../../../src/modules/migrations/api/settings.ts";
import { Burst } from "../../../src/modules/migrations/controller/burst.ts";
import { migrationController } from "../../../src/modules/migrations/controller/controller.ts";
import { UncachedJobs } from "../../../src/modules/migrations/controller/uncached-jobs.ts";
import { StartEvents } from "../../../src/modules/migrations/observe/start-events.ts";
import { Deployments } from "../../../src/modules/migrations/observe/watched.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, newNamespace } from "../../support/cluster/cluster.ts";
import { laggingWatches } from "../../support/cluster/fault-proxy.ts";
import { App, upstreamLabels, watchJobs } from "../../support/migrations/app.ts";
import { newProxy, runModule } from "../../support/runtime/runtime.ts";

const reports = (app, reason) =>
  until(`${app.name} to show ${reason}`, async () =>
    (await app.deployment()).status.conditions?.some((condition) => condition.reason === reason),
  );

/** Workloads that are migrated to version 1, each with a database of its own. */
async function setUp(t, count) {
  const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
  const apps = Array.from({ length: count }, (_, at) => {
    const name = `app${at}x`;
    return new App(namespace, name, { annotations: { "migration-trigger": name } });
  });
  const labels = { ...upstreamLabels, "keelson.dev/migration-profile": "openfga" };
  for (const app of apps) {
    const metadata = { ...app.ref("-migration-status"), labels, ownerReferences: [controlledBy(await app.apply())] };
    await admin.create(ConfigMap, { metadata, data: { version: "1", trigger: app.name } });
  }
  // One verified start lasts for the whole test, so that nothing depends on the machine's speed.
  const start = () => {
    const burst = new Burst({ trustMs: 600_000, renewMs: 600_000 });
    const shared = { locks: new KeyedMutex(), uncached: new UncachedJobs(), events: new StartEvents(), burst };
    const controllers = [migrationController("migration", Deployments, placeholderSettings, shared)];
    return runModule(t, namespace, () => ({ controllers }), { access: proxy.access });
  };
  const operator = await start();
  await Promise.all(apps.map((app) => reports(app, "MigrationSucceeded")));
  return { apps, proxy, operator, start };
}

async function release(app) {
  await app.apply({ version: "2" });
  await Promise.all([reports(app, "JobStarting"), app.event("MigrationStarted")]);
}

describe.concurrent("a burst of releases", () => {
  test("the first Job follows five reads and two dry runs, and a later Job is created with no read first", async (t) => {
    const { apps, proxy } = await setUp(t, 3);
    proxy.seen.length = 0;

    for (const app of apps) await release(app);

    const [first, , last] = apps.map(({ name }) =>
      proxy.seen
        .filter(({ path, query, body }) => `${path} ${query} ${body}`.includes(name))
        .map(({ method, path }) => `${method} ${/namespaces\/[^/]+\/(\w+)/.exec(path)[1]}`),
    );
    const afterwards = ["PATCH deployments", "POST events", "PUT configmaps"];
    expect([first.indexOf("POST jobs"), first.slice(8).sort()]).toEqual([7, afterwards]);
    expect([last[0], last.slice(1).sort()]).toEqual(["POST jobs", afterwards]);
  });

  test("a Job whose start the operator never reported is kept, and reported by the next operator", async (t) => {
    const { apps, proxy, operator, start } = await setUp(t, 3);
    const seen = await watchJobs(t, apps[0].namespace);
    const last = apps.pop();
    for (const app of apps) await release(app);
    const created = new Promise((resolve) => {
      proxy.rule = ({ isWrite, path }) =>
        !isWrite ? undefined : path.endsWith("/jobs") ? { insteadOfAnswer: () => resolve(0) } : { status: 503 };
    });

    await last.apply({ version: "2" });
    await created;
    await operator.stop();
    expect(await last.state()).toMatchObject({ reason: "MigrationSucceeded" });
    proxy.rule = () => undefined;
    await start();

    await Promise.all([reports(last, "JobStarting"), last.event("MigrationStarted")]);
    expect(seen.jobs).toEqual([...apps, last].map(({ name }) => `${name}-migrate 2`));
  });

  test("two operators that both take themselves for the leader start each migration once", async (t) => {
    const { apps, start } = await setUp(t, 6);
    const seen = await watchJobs(t, apps[0].namespace);
    await start();

    await Promise.all(apps.slice(0, 3).map(release));
    await Promise.all(apps.slice(3).map(release));

    await until("the Jobs", () => seen.jobs.length >= apps.length);
    expect(seen.jobs.toSorted()).toEqual(apps.map(({ name }) => `${name}-migrate 2`));
  });

  test("no Job is started from a cache whose watch has stalled", async (t) => {
    const { apps, proxy, operator, start } = await setUp(t, 3);
    await operator.stop();
    proxy.rule = laggingWatches(600_000, /configmaps$/);
    await start();
    const migrated = apps.pop();
    await admin.patch(ConfigMap, migrated.ref("-migration-status"), "merge", { data: { version: "2" } });
    for (const app of apps) await release(app);

    await migrated.apply({ version: "2" });

    await migrated.migratedTo("2");
    expect(proxy.seen.filter(({ path, body }) => path.endsWith("/jobs") && body.includes(migrated.name))).toEqual([]);
  });
});
