/** Pipelines change only what they wrote, destroy only what they made, and give back what they found. */
import { afterAll, describe, expect, test } from "vitest";
import { ConfigMap, Deployment, Job, Secret } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin, kind, kubectl } from "../../support/cluster/cluster.ts";
import { helmApp } from "../../support/cluster/helm-app.ts";
import { allVerbs, namedAfterSource, OperatorFixture } from "../../support/pipelines/pipelines.ts";

const release = await installChartRbac(afterAll, { pipelines: { enabled: true } });
const [Service, PersistentVolumeClaim] = [kind("v1", "Service"), kind("v1", "PersistentVolumeClaim")];
const configMaps = { apiGroup: "", kind: "ConfigMap" };
const deployments = { apiGroup: "apps", kind: "Deployment" };
const patching = (target) => ({ ...target, type: "Patcher", retractDelay: "0" });
const dialects = ["classic", "legacy", "successor"];
const rules = [
  ...["configmaps", "secrets", "services", "services/status", "persistentvolumeclaims", "pods"].map((resource) => [
    "",
    resource,
  ]),
  ["apps", "deployments"],
  ["batch", "jobs"],
  ["networking.k8s.io", "networkpolicies"],
].map(([group, resource]) => ({ group, resource, verbs: allVerbs }));

async function scenario(t) {
  const fixture = await OperatorFixture.create(t, release);
  const account = await fixture.account("a", rules);
  const controller = (row, target, { dialect = "classic", name = "c", source = fixture.source("from") } = {}) => {
    const stages = [{ "@project": { ...row, metadata: { ...namedAfterSource(), ...row.metadata } } }];
    const pipeline = dialect === "legacy" ? { "@aggregate": stages } : stages;
    return { name, sources: [source], pipeline, ...(dialect === "successor" ? { targets: [target] } : { target }) };
  };
  const ref = (name = "a-copy") => ({ namespace: fixture.namespace, name });
  const get = (what, name) => admin.get(what, ref(name));
  const becomes = (what, check, name) =>
    until(`the ${what.kind}`, async () => check(await get(what, name)), { everyMs: 30 });
  const run = (controllers, more) => fixture.apply("o", controllers, { ...account, ...more });
  return { fixture, controller, ref, get, becomes, run };
}

const workload = (...containers) => ({
  selector: { matchLabels: { app: "x" } },
  template: { metadata: { labels: { app: "x" } }, spec: { containers } },
});
const containersOf = ({ spec }) => spec.template.spec.containers;
const isUnowned = ({ metadata }) => !JSON.stringify(metadata.labels ?? {}).includes("pipeline.keelson.dev");

describe.concurrent("an Updater and an object that it did not create", () => {
  test("it leaves the object alone, fails that row only, and creates it once the name is free", async (t) => {
    const { fixture, controller, run } = await scenario(t);
    const theirs = await fixture.put("a-copy", undefined, { db: "prod" });
    for (const name of ["a", "b"]) await fixture.put(name, "from", { k: "1" });

    await run([controller({ data: "$.data" }, configMaps)]);

    await fixture.has("b-copy", { k: "1" });
    await fixture.waitForReason("o", "ReconciliationFailed", /AlreadyExists: ConfigMap \S+a-copy/);
    expect(await fixture.read("a-copy")).toEqual(theirs);
    await fixture.remove("a-copy");
    await fixture.has("a-copy", { k: "1" });
    await fixture.waitForReason("o", "Ready");
  });

  test.for([
    ["with takeOver", { takeOver: true }, "legacy:9"],
    ["one that agrees with the row", {}, "app:1"],
  ])("%s, it gets no owner, follows the row, and is given back", async ([_, option, image], t) => {
    const { fixture, controller, ref, becomes, run } = await scenario(t);
    const container = { name: "app", image, env: [{ name: "A", value: "b" }], resources: { limits: { cpu: "500m" } } };
    const theirs = await admin.create(Deployment, { metadata: ref(), spec: { replicas: 0, ...workload(container) } });
    await fixture.put("a", "from", { image: "app:1" });
    const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "$.metadata.name", uid: "$.metadata.uid" }];
    const spec = workload({ name: "app", image: "$.data.image", resources: { limits: { cpu: 0.5 } } });
    await run([
      controller({ metadata: { ownerReferences }, spec }, { ...deployments, ...option }, { dialect: "successor" }),
    ]);
    await fixture.waitForReason("o", "Ready");

    await fixture.put("a", "from", { image: "app:2" });
    await becomes(Deployment, (found) => containersOf(found)[0].image === "app:2");
    const written = await admin.get(Deployment, ref());
    expect([written.metadata.ownerReferences, containersOf(written)[0].env]).toEqual([undefined, container.env]);
    await fixture.stop();
    await fixture.remove("a");
    await fixture.start();

    await becomes(Deployment, isUnowned);
    expect(await admin.get(Deployment, ref())).toMatchObject({ metadata: { uid: theirs.metadata.uid } });
    expect((await admin.get(Deployment, ref())).spec).toEqual(theirs.spec);
  });
});

describe.concurrent("an Updater and its own object", () => {
  test("it keeps others' fields, and takes its own away with the server's defaults", async (t) => {
    const { fixture, controller, ref, get, becomes, run } = await scenario(t);
    const app = { name: "app", image: "$.data.image" };
    const probed = { ...app, livenessProbe: { httpGet: { port: 80 } }, env: [{ name: "OLD", value: "1" }] };
    await fixture.put("a", "from", { image: "app:1" });
    await run([
      controller({ spec: { paused: true, ...workload(probed, { name: "sidecar", image: "s" }) } }, deployments),
    ]);
    await fixture.waitForReason("o", "Ready");
    const added = { containers: [{ name: "app", env: [{ name: "THEIRS", value: "1" }] }] };
    await admin.patch(Deployment, ref(), "strategic", { spec: { replicas: 6, template: { spec: added } } });

    await fixture.put("a", "from", { image: "app:2" });
    await becomes(Deployment, (found) => containersOf(found)[0].image === "app:2");
    expect((await get(Deployment)).spec.replicas).toBe(6);
    await run([controller({ spec: { paused: true, strategy: { type: "Recreate" }, ...workload(app) } }, deployments)]);
    await fixture.waitForReason("o", "Ready");

    const { spec } = await get(Deployment);
    expect([spec.replicas, spec.strategy]).toEqual([6, { type: "Recreate" }]);
    expect(containersOf({ spec }).map(({ name, env, livenessProbe }) => [name, env, livenessProbe])).toEqual([
      ["app", added.containers[0].env, undefined],
    ]);
  });

  test("a Job's labels change in place; an immutable field is named, and recreate makes the Job anew", async (t) => {
    const { fixture, controller, get, becomes, run } = await scenario(t);
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "a", image: "$.data.image" }] } };
    const row = { metadata: { labels: { v: "$.data.v" } }, spec: { suspend: true, template } };
    const jobs = { apiGroup: "batch", kind: "Job" };
    await fixture.put("a", "from", { v: "1", image: "a:1" });
    await run([controller(row, jobs)]);
    await fixture.waitForReason("o", "Ready");
    const { uid } = (await get(Job)).metadata;

    await fixture.put("a", "from", { v: "2", image: "a:1" });
    await becomes(Job, ({ metadata }) => metadata.labels.v === "2");
    await fixture.put("a", "from", { v: "2", image: "a:2" });
    await fixture.waitForReason(
      "o",
      "ReconciliationFailed",
      /immutable: spec\.template\.spec\.containers\[name=a\]\.image; recreate/,
    );
    await fixture.put("a", "from", { v: "2", image: "" });
    await run([controller(row, { ...jobs, recreate: true })]);
    await fixture.waitForReason("o", "ReconciliationFailed");
    expect((await get(Job)).metadata.uid, "a Job that could not be made again").toBe(uid);

    await fixture.put("a", "from", { v: "2", image: "a:2" });
    await becomes(Job, (found) => found.metadata.uid !== uid && containersOf(found)[0].image === "a:2");
    await fixture.waitForReason("o", "Ready");
  });

  test("a PersistentVolumeClaim keeps the volume that it was bound to, and outlives its row unless retain is false", async (t) => {
    const { fixture, controller, ref, get, becomes, run } = await scenario(t);
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const row = { metadata: { labels: { v: "$.data.v" } }, spec };
    const claims = { apiGroup: "", kind: "PersistentVolumeClaim" };
    await fixture.put("a", "from", { v: "1" });
    await run(
      [
        controller(row, claims),
        controller(
          { ...row, metadata: namedAfterSource("-scratch") },
          { ...claims, retain: false },
          { name: "scratch" },
        ),
        controller({ data: "$.data" }, { ...configMaps, retain: true }, { name: "kept" }),
      ],
      { deletionPolicy: "Delete" },
    );
    await fixture.waitForReason("o", "Ready");
    await admin.patch(PersistentVolumeClaim, ref(), "merge", { spec: { volumeName: "volume" } });
    await fixture.put("a", "from", { v: "2" });
    await becomes(
      PersistentVolumeClaim,
      ({ metadata, spec }) => metadata.labels.v === "2" && spec.volumeName === "volume",
    );

    await fixture.remove("a");
    await becomes(
      PersistentVolumeClaim,
      (found) => found === undefined || found.metadata.deletionTimestamp !== undefined,
      "a-scratch",
    );
    await until("the count", async () => (await fixture.get("o")).status.orphaned === 2);
    await fixture.delete("o");

    expect((await get(PersistentVolumeClaim)).metadata.deletionTimestamp).toBeUndefined();
    expect(await get(ConfigMap)).toBeDefined();
  });

  test("createWhen delays creation, and deletes nothing when it stops holding", async (t) => {
    const { fixture, controller, get, becomes, run } = await scenario(t);
    const row = { metadata: { labels: { n: "$.data.n" } }, ready: "$.data.ready", spec: { ports: [{ port: 80 }] } };
    await fixture.put("a", "from", { n: "1" });
    await run([controller(row, { apiGroup: "", kind: "Service", createWhen: { "@eq": ["$.ready", "yes"] } })]);
    const { controllers } = await fixture.waitForReason("o", "Ready");
    expect([await get(Service), controllers[0].conditions[0].message]).toEqual([
      undefined,
      expect.stringContaining("createWhen: 1"),
    ]);

    await fixture.put("a", "from", { n: "2", ready: "yes" });
    await becomes(Service, (found) => found !== undefined);
    const { uid } = (await get(Service)).metadata;
    await fixture.put("a", "from", { n: "3", ready: "no" });

    await becomes(Service, ({ metadata }) => metadata.labels.n === "3" && metadata.uid === uid);
    await fixture.stop();
    await fixture.start();
    await fixture.skipped(1);
    expect([fixture.writes(), (await fixture.get("o")).status.lastErrors]).toEqual([[], undefined]);
  });

  test("a misspelt field is reported, after a restart too", async (t) => {
    const { fixture, controller, run } = await scenario(t);
    await fixture.put("a", "from");
    await run([
      controller({ spec: { replcas: 2, paused: true, ...workload({ name: "a", image: "a" }) } }, deployments),
    ]);

    await fixture.waitForReason("o", "ReconciliationFailed", /does not store spec\.replcas/);
    await fixture.stop();
    await fixture.start();
    await fixture.skipped(1);
    expect(fixture.proxy.seen.filter(({ isWrite }) => isWrite)).toEqual([]);
  });
});

describe.concurrent("a Patcher", () => {
  test("it restores what it found, across a restart, and keeps those values out of its annotation", async (t) => {
    const { fixture, controller, ref, get, becomes, run } = await scenario(t);
    const found = { level: "information", url: "same", edited: "old", dropped: "was-there" };
    await fixture.put("a-copy", undefined, found);
    await admin.create(Deployment, {
      metadata: ref(),
      spec: { replicas: 5, paused: true, ...workload({ name: "a", image: "a" }) },
    });
    await fixture.put("a", "from");
    const data = { level: "debug", url: "same", edited: "ours", dropped: { "@nil": null }, added: "x" };
    await run([
      controller({ data }, patching(configMaps)),
      controller({ spec: { replicas: 8 } }, patching(deployments), { name: "replicas" }),
    ]);
    await fixture.has("a-copy", { level: "debug", url: "same", edited: "ours", added: "x" });
    await fixture.waitForReason("o", "Ready");
    expect(JSON.stringify((await get(ConfigMap)).metadata.annotations)).not.toMatch(/information|was-there/);

    await fixture.stop();
    await fixture.edit("a-copy", { data: { edited: "theirs" } });
    await fixture.remove("a");
    await fixture.start();

    await fixture.has("a-copy", { ...found, edited: "theirs" });
    await becomes(Deployment, ({ spec }) => spec.replicas === 5);
    await until("the records to go", async () => (await fixture.records("o")).length === 0);
  });

  test("a path that is missing deletes nothing", async (t) => {
    const { fixture, controller, run } = await scenario(t);
    await fixture.put("a-copy", undefined, { theirs: "x" });
    await fixture.put("a", "from");

    await run([controller({ metadata: { labels: { seen: "yes" } }, data: "$.data" }, patching(configMaps))]);

    await fixture.waitForReason("o", "Ready");
    expect((await fixture.read("a-copy")).data).toEqual({ theirs: "x" });
  });

  test.for(dialects)("%s: lists merge by their keys, and are given back", async (dialect, t) => {
    const { fixture, controller, ref, get, becomes, run } = await scenario(t);
    const app = { name: "app", image: "app:1", env: [{ name: "DB_URL", value: "prod" }] };
    const theirs = await admin.create(Deployment, { metadata: ref(), spec: { replicas: 0, ...workload(app) } });
    await fixture.put("a", "from");
    const containers = [
      { name: "app", env: [{ name: "TRACE", value: "1" }] },
      { name: "sidecar", image: "proxy:1" },
    ];
    await run([controller({ spec: { template: { spec: { containers } } } }, patching(deployments), { dialect })]);

    await becomes(Deployment, (found) => JSON.stringify(found.spec).includes("TRACE"));
    expect(containersOf(await get(Deployment))).toMatchObject([
      { ...app, env: [...app.env, ...containers[0].env] },
      containers[1],
    ]);
    await fixture.waitForReason("o", "Ready");
    await fixture.remove("a");

    await becomes(Deployment, isUnowned);
    expect((await get(Deployment)).spec).toEqual(theirs.spec);
  });

  test("Helm upgrades without force during it and after it, and gets its newest value back", async (t) => {
    const { fixture, controller, becomes, run } = await scenario(t);
    const upgrade = await helmApp(t, fixture.namespace, "a-copy");
    const hasImage = (image) => becomes(Deployment, (found) => containersOf(found)[0].image === image);
    const handedBack = () =>
      becomes(Deployment, (found) =>
        found.metadata.managedFields.every(({ manager }) => manager !== "keelson-pipelines"),
      );
    await fixture.put("a", "from");
    const containers = [{ name: "app", image: "app:hotfix", resources: { limits: { cpu: "1" } } }];
    await run([controller({ spec: { template: { spec: { containers } } } }, patching(deployments))]);
    await hasImage("app:hotfix");
    await fixture.waitForReason("o", "Ready");

    await upgrade("app:2");
    await hasImage("app:hotfix");
    await fixture.remove("a");
    await hasImage("app:2");
    await handedBack();
    await becomes(Deployment, (found) => containersOf(found)[0].resources.limits === undefined);

    await upgrade("app:3");
    await hasImage("app:3");
  });
});

describe.concurrent("sources", () => {
  const secrets = { apiGroup: "", kind: "Secret" };

  test.for(dialects)(
    "%s: a Secret's bytes arrive unchanged, by either field and through a view",
    async (dialect, t) => {
      const { fixture, controller, ref, get, run } = await scenario(t);
      const binary = Buffer.from([0xfe, 0xed, 0, 0x80, 0xff]).toString("base64");
      const data = { text: btoa("hunter22"), binary, looksEncoded: btoa(binary), empty: "" };
      await admin.create(Secret, { metadata: { ...ref("a"), labels: { role: "from" } }, data });
      const source = fixture.source("from", secrets);
      const copier = (name, row, target = secrets, from = source) =>
        controller({ metadata: namedAfterSource(`-${name}`), ...row }, target, { dialect, name, source: from });

      await run([
        copier("data", { data: "$.data" }),
        copier("string", { stringData: "$.data" }),
        copier("view", { values: "$.data" }, { kind: "V" }),
        copier("out", { stringData: "$.values" }, secrets, { kind: "V" }),
        copier("mixed", { data: { literal: btoa("x"), renamed: "$.data.text" }, stringData: { plain: "y" } }),
      ]);

      await fixture.waitForReason("o", "Ready");
      for (const name of ["a-data", "a-string", "a-view-out"])
        expect((await get(Secret, name))?.data, name).toEqual(data);
      expect((await get(Secret, "a-mixed")).data).toEqual({ literal: btoa("x"), renamed: data.text, plain: btoa("y") });
    },
  );

  test("a copy is no source of its controller, so it goes with the original", async (t) => {
    const { fixture, controller, run } = await scenario(t);
    await fixture.put("a", "from", { k: "1" });
    await run([controller({ metadata: { name: "copy", labels: "$.metadata.labels" }, data: "$.data" }, configMaps)]);
    await fixture.has("copy", { k: "1" });
    await fixture.waitForReason("o", "Ready");

    await fixture.remove("a");

    await fixture.has("copy", undefined);
  });

  test("two controllers that keep creating from each other's objects are stopped, and stay so after a restart", async (t) => {
    const { fixture, controller, run } = await scenario(t);
    const step = (from, to) => {
      const metadata = { name: { "@concat": ["c-", { "@hash": "$.metadata.name" }] }, labels: { role: to } };
      return controller({ metadata }, configMaps, { name: from, source: fixture.source(from) });
    };
    const count = async () => (await admin.list(ConfigMap, { namespace: fixture.namespace })).length;
    await fixture.put("seed", "ping");

    await run([step("ping", "pong"), step("pong", "ping")]);

    await fixture.waitForReason("o", "ReconciliationFailed", /a cycle of controllers keeps creating/);
    const made = await count();
    await fixture.stop();
    await fixture.start();
    await fixture.skipped(10);
    expect([made < 15, await count()]).toEqual([true, made]);
  });
});

describe.concurrent("the cluster's own doings", () => {
  const services = patching({ apiGroup: "", kind: "Service" });

  test("a Job for each pod, whose Jobs make pods, is stopped", async (t) => {
    const { fixture, controller, ref, run } = await scenario(t);
    const spec = { restartPolicy: "Never", containers: [{ name: "a", image: "a" }] };
    await until("a pod", () => admin.create(kind("v1", "Pod"), { metadata: ref("seed"), spec }));
    const row = {
      metadata: { name: { "@concat": ["j-", { "@hash": "$.metadata.name" }] } },
      spec: { template: { spec } },
    };
    const source = { apiGroup: "", kind: "Pod", namespace: fixture.namespace };

    await run([controller(row, { apiGroup: "batch", kind: "Job" }, { source })]);

    await fixture.waitForReason("o", "ReconciliationFailed", /keeps creating/);
    expect((await admin.list(Job, { namespace: fixture.namespace })).length).toBeLessThan(30);
  });

  test("a port and an address go again, with what the server has added to them", async (t) => {
    const { fixture, controller, ref, get, becomes, run } = await scenario(t);
    await admin.create(Service, { metadata: ref(), spec: { ports: [{ name: "web", port: 80 }] } });
    await admin.create(Service, { metadata: ref("a-lb"), spec: { type: "LoadBalancer", ports: [{ port: 80 }] } });
    await fixture.put("a", "from");
    const status = { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } };
    await run([
      controller({ spec: { ports: [{ name: "debug", port: 81 }] } }, services),
      controller({ metadata: namedAfterSource("-lb"), status }, services, { name: "address" }),
    ]);
    await fixture.waitForReason("o", "Ready");
    await admin.patch(Service, ref(), "merge", { spec: { type: "NodePort" } });

    await fixture.remove("a");

    for (const name of ["a-copy", "a-lb"]) await becomes(Service, isUnowned, name);
    expect((await get(Service)).spec.ports.map(({ name }) => name)).toEqual(["web"]);
    expect((await get(Service, "a-lb")).status.loadBalancer.ingress).toBeUndefined();
  });

  test("a misspelt field inside a list is reported", async (t) => {
    const { fixture, controller, run } = await scenario(t);
    await fixture.put("a", "from");
    const spec = { podSelector: {}, ingress: [{ form: [{ ipBlock: { cidr: "192.0.2.0/24" } }] }] };

    await run([controller({ spec }, { apiGroup: "networking.k8s.io", kind: "NetworkPolicy" })]);

    await fixture.waitForReason("o", "ReconciliationFailed", /does not store spec\.ingress\[0\]\.form/);
  });

  test("a rollback, which rewinds a Deployment's annotations, loses no saved value", async (t) => {
    const { fixture, controller, ref, becomes, run } = await scenario(t);
    const hasRevision = (n) =>
      becomes(Deployment, ({ metadata }) => metadata.annotations["deployment.kubernetes.io/revision"] === n);
    for (const revision of ["1", "2"]) {
      await admin.apply(Deployment, {
        metadata: ref(),
        spec: { replicas: 0, revisionHistoryLimit: 5, ...workload({ name: "a", image: revision }) },
      });
      await hasRevision(revision);
    }
    await fixture.put("a", "from");
    await run([controller({ spec: { revisionHistoryLimit: 8 } }, patching(deployments))]);
    await fixture.waitForReason("o", "Ready");

    await kubectl(["rollout", "undo", "deployment/a-copy", "-n", fixture.namespace]);
    await hasRevision("3");
    await fixture.remove("a");

    await becomes(Deployment, isUnowned);
    expect((await admin.get(Deployment, ref())).spec.revisionHistoryLimit).toBe(5);
  });

  test("an Operator that is deleted and made again still gives a Secret's value back", async (t) => {
    const { fixture, controller, ref, becomes, run } = await scenario(t);
    const controllers = [controller({ stringData: { p: "ours" } }, patching({ apiGroup: "", kind: "Secret" }))];
    await admin.create(Secret, { metadata: ref(), data: { p: btoa("theirs") } });
    await fixture.put("a", "from");
    await run(controllers);
    await fixture.waitForReason("o", "Ready");
    await fixture.delete("o");
    await fixture.remove("a");

    await run(controllers);

    await becomes(Secret, isUnowned);
    expect((await admin.get(Secret, ref())).data).toEqual({ p: btoa("theirs") });
  });
});
