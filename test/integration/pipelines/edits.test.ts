/** What an edit of an Operator may do, what `pipeline diff` says of it, and what `pipeline prune` removes. */
import { afterAll, describe, expect, test } from "vitest";
import { stringifyJson } from "../../../src/formats/json.ts";
import { ConfigMap, Deployment, Pod, Secret } from "../../../src/kube/objects/kinds.ts";
import { createOperator } from "../../../src/library/pipelines.ts";
import { Operator } from "../../../src/modules/pipelines/api/kind.ts";
import { createDigest } from "../../../src/modules/pipelines/api/ownership-annotation.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin, cli, cluster, kind, kubectl, newNamespace } from "../../support/cluster/cluster.ts";
import { allVerbs, namedAfterSource, OperatorFixture } from "../../support/pipelines/pipelines.ts";

const release = await installChartRbac(afterAll, { pipelines: { enabled: true } });
const PersistentVolumeClaim = kind("v1", "PersistentVolumeClaim");
const [configMaps, secrets] = ["ConfigMap", "Secret"].map((name) => ({ apiGroup: "", kind: name }));
const rules = ["configmaps", "secrets", "persistentvolumeclaims"].map((resource) => ({
  group: "",
  resource,
  verbs: allVerbs,
}));

async function scenario(t) {
  const fixture = await OperatorFixture.create(t, release);
  const account = await fixture.account("a", rules);
  const copier = ({ key = "k", name = "copy", row = { data: "$.data" }, ...more } = {}) => ({
    name,
    sources: [fixture.source("from")],
    pipeline: [{ "@select": { "@exists": `$.data.${key}` } }, { "@project": { metadata: namedAfterSource(), ...row } }],
    target: configMaps,
    ...more,
  });
  const run = async (controllers, more) => {
    await fixture.apply("o", controllers, { ...account, ...more });
    await fixture.waitForReason("o", "Ready");
  };
  const orphans = (count) => until(`${count} orphans`, async () => (await fixture.get("o")).status.orphaned === count);
  const prune = (...flags) => cli(["pipeline", "prune", fixture.nameOf("o"), ...flags]);
  const diff = (controllers, more = {}, ...flags) => {
    const operator = {
      ...Operator,
      metadata: { name: fixture.nameOf("o") },
      spec: { controllers, ...account, ...more },
    };
    return cli(["pipeline", "diff", "-f", "-", ...flags], stringifyJson(operator));
  };
  return { fixture, copier, run, orphans, prune, diff };
}

describe.concurrent("an edit under Orphan", () => {
  test("a typo deletes nothing, after a restart either; the objects are counted, and come back into use", async (t) => {
    const { fixture, copier, run, orphans } = await scenario(t);
    for (const name of ["a", "b"]) await fixture.put(name, "from", { k: "1" });
    await run([copier()]);
    const { uid } = (await fixture.read("a-copy")).metadata;

    await run([copier({ key: "typo" })]);
    expect(await fixture.read("a-copy")).toBeDefined();
    await orphans(2);
    await fixture.stop();
    await fixture.start();
    await fixture.skipped(2);
    expect(fixture.proxy.seen.filter(({ isWrite }) => isWrite)).toEqual([]);

    await fixture.remove("b");
    await run([copier()]);
    await orphans(1);
    expect((await fixture.read("a-copy")).metadata.uid).toBe(uid);
    await fixture.remove("a");
    await fixture.has("a-copy", undefined);
    await fixture.has("b-copy", { k: "1" });
  });

  test("a typo in the writer of a view deletes nothing, and a source that goes afterwards is still followed", async (t) => {
    const { fixture, copier, run, orphans } = await scenario(t);
    const through = (key) => [
      copier({ key, name: "view", target: { kind: "V" } }),
      { name: "out", sources: [{ kind: "V" }], pipeline: [], target: configMaps },
    ];
    await fixture.put("a", "from", { k: "1" });
    await fixture.put("b", "from", { k: "1", other: "1" });
    await run(through("k"));

    await run(through("other"));
    await orphans(1);
    await fixture.remove("b");

    await fixture.has("b-copy", undefined);
    await fixture.has("a-copy", { k: "1" });
  });

  test("prune deletes the orphans and gives back a removed Patcher's fields, but keeps a PersistentVolumeClaim", async (t) => {
    const { fixture, copier, run, orphans, prune } = await scenario(t);
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const all = (key) => [
      copier({ key }),
      copier({ key, name: "claim", row: { spec }, target: { apiGroup: "", kind: "PersistentVolumeClaim" } }),
    ];
    const row = { metadata: { namespace: fixture.namespace, name: "theirs" }, data: { level: "debug" } };
    await fixture.put("theirs", undefined, { level: "info" });
    await fixture.put("a", "from", { k: "1" });
    await fixture.put("b", "from", { k: "1", other: "1" });
    await run([...all("k"), copier({ name: "patch", row, target: { ...configMaps, type: "Patcher" } })]);
    await run(all("other"));
    await orphans(3);
    await run(all("other"), { deletionPolicy: "Delete" });

    expect((await prune("--dry-run")).stdout).toMatch(
      /a-copy stays.*\n.*a-copy would be deleted\n.*theirs would be given back/,
    );
    await fixture.has("theirs", { level: "debug" });
    await fixture.has("a-copy", { k: "1" });
    expect(await prune()).toMatchObject({ code: 0, stderr: "" });

    expect([await fixture.read("a-copy"), (await fixture.read("theirs")).data]).toEqual([undefined, { level: "info" }]);
    await fixture.has("b-copy", { k: "1", other: "1" });
    expect(
      (await admin.get(PersistentVolumeClaim, { namespace: fixture.namespace, name: "a-copy" })).metadata
        .deletionTimestamp,
    ).toBeUndefined();
    await orphans(1);
    expect(await fixture.records("o")).toEqual([]);
  });

  test("prune refuses while Keelson has not seen the last edit", async (t) => {
    const { fixture, copier, run, orphans, prune } = await scenario(t);
    await fixture.put("a", "from", { k: "1" });
    await run([copier()]);
    await run([copier({ key: "typo" })]);
    await orphans(1);
    await fixture.stop();
    await fixture.apply("o", [copier()]);

    expect(await prune()).toMatchObject({ code: 2, stderr: expect.stringContaining("last edit") });
    expect(await fixture.read("a-copy")).toBeDefined();
  });

  test("prune refuses while a controller that may inherit the orphans is broken", async (t) => {
    const { fixture, copier, run, orphans, prune } = await scenario(t);
    const other = copier({ name: "other", target: { kind: "V" } });
    await fixture.put("a", "from", { k: "1" });
    await run([other, copier()]);
    await run([other]);
    await orphans(1);
    await fixture.apply("o", [other, copier({ name: "new", row: { data: { "@nope": 1 } } })]);
    await fixture.waitForReason("o", "NotReady", /@nope/);

    expect(await prune()).toMatchObject({ code: 2, stderr: expect.stringContaining("controller new is not Ready") });
    expect(await fixture.read("a-copy")).toBeDefined();
  });

  test("a renamed controller inherits its objects, and the values to give back", async (t) => {
    const { fixture, copier, run } = await scenario(t);
    const named = (name, level) => [
      copier({ name, row: { data: { level } } }),
      copier({
        name: `${name}-patch`,
        row: { metadata: { namespace: fixture.namespace, name: "theirs" }, data: { level } },
        target: { ...configMaps, type: "Patcher", retractDelay: "0" },
      }),
    ];
    await fixture.put("theirs", undefined, { level: "info" });
    await fixture.put("a", "from", { k: "1" });
    await run(named("old", "debug"));

    await run(named("new", "trace"));
    await until("the old names to go", async () => (await fixture.get("o")).status.written.length === 2);
    await fixture.has("a-copy", { level: "trace" });
    await fixture.remove("a");

    await fixture.has("a-copy", undefined);
    await fixture.has("theirs", { level: "info" });
  });
});

describe.concurrent("keelson pipeline diff", () => {
  test("it shows what an Operator and then an edit would do, writes nothing, and agrees with the operator", async (t) => {
    const { fixture, copier, run, diff } = await scenario(t);
    const place = `ConfigMap ${fixture.namespace}`;
    const chained = [
      copier({ row: { metadata: { ...namedAfterSource(), labels: { role: "made" } }, data: "$.data" } }),
      copier({ name: "second", sources: [fixture.source("made")] }),
    ];
    await fixture.put("a", "from", { k: "1" });

    expect(await diff(chained)).toEqual({
      code: 1,
      stderr: "",
      stdout: `${place}/a-copy (create)\n+ metadata.labels.role: made\n+ data.k: "1"\n${place}/a-copy-copy (create)\n+ data.k: "1"\n`,
    });
    expect(await fixture.read("a-copy")).toBeUndefined();
    await run(chained);
    await fixture.has("a-copy-copy", { k: "1" });
    expect(await diff(chained)).toEqual({ code: 0, stderr: "", stdout: "" });

    const before = await admin.list(ConfigMap, { namespace: fixture.namespace });
    const edited = [copier({ row: { data: { k: "2" } } })];
    expect(await diff(edited, { deletionPolicy: "Delete" })).toEqual({
      code: 1,
      stderr: "",
      stdout: `${place}/a-copy (change)\n- metadata.labels.role: made\n- data.k: "1"\n+ data.k: "2"\n${place}/a-copy-copy (delete)\n- data.k: "1"\n`,
    });
    expect((await diff([chained[0], { ...chained[1], sources: [fixture.source("typo")] }])).stdout).toBe(
      `${place}/a-copy-copy (loses its row, and stays)\n`,
    );
    expect(await admin.list(ConfigMap, { namespace: fixture.namespace })).toEqual(before);
  });

  test("it shows the values that a Patcher would give back", async (t) => {
    const { fixture, copier, run, diff } = await scenario(t);
    const target = { ...configMaps, type: "Patcher" };
    await fixture.put("a-copy", undefined, { k: "theirs" });
    await fixture.put("a", "from", { k: "ours" });
    await run([copier({ target })]);

    expect((await diff([copier({ target, key: "typo" })])).stdout).toMatch(
      /\(change\)\n- data.k: ours\n\+ data.k: theirs\n$/,
    );
  });

  test("a name that is taken, a missing right and a pipeline that does not compile are exit 2", async (t) => {
    const { fixture, copier, diff } = await scenario(t);
    await fixture.put("a", "from", { k: "1" });
    await fixture.put("a-copy", undefined, { k: "theirs" });

    const { code, stderr } = await diff([
      copier(),
      copier({ name: "denied", sources: [{ apiGroup: "", kind: "Pod", namespace: fixture.namespace }] }),
      copier({ name: "broken", row: { data: { "@nope": 1 } } }),
    ]);

    expect([code, stderr]).toEqual([2, expect.stringMatching(/AlreadyExists.*\n.*access denied.*pods.*\n.*@nope/)]);
  });

  test("it does not wait for a Periodic source, and exits 3 for the rows of an input view", async (t) => {
    const { fixture, diff } = await scenario(t);
    const pipeline = [{ "@project": { metadata: { namespace: fixture.namespace, name: "out" } } }];
    const from = (source) => diff([{ name: "c", sources: [source], pipeline, targets: [configMaps] }]);

    expect(await from({ kind: "Tick", type: "Periodic" })).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("out (create)"),
    });
    expect(await from({ kind: "Input" })).toMatchObject({ code: 3, stderr: expect.stringContaining("input view") });
  });

  test("it hides a Secret's value in what a second controller makes of the first one's objects", async (t) => {
    const { fixture, copier, diff } = await scenario(t);
    const metadata = { namespace: fixture.namespace, name: "s", labels: { role: "from" } };
    await admin.create(Secret, { metadata, data: { k: btoa("hunter22") } });
    const row = { metadata: { ...namedAfterSource(), labels: { role: "made" } }, data: "$.data" };

    const { stdout } = await diff([
      copier({ row, sources: [fixture.source("from", secrets)] }),
      copier({ name: "second", sources: [fixture.source("made")] }),
    ]);

    expect([stdout.includes("s-copy-copy (create)"), stdout.includes("hunter22")]).toEqual([true, false]);
  });

  test("it hides whatever may come from a Secret, unless it is asked", async (t) => {
    const { fixture, copier, diff } = await scenario(t);
    const metadata = { namespace: fixture.namespace, name: "s", labels: { role: "from" } };
    await admin.create(Secret, { metadata, data: { k: btoa("hunter22") } });
    const row = { metadata: { namespace: fixture.namespace, name: "$.data.k" }, data: { password: "$.data.k" } };
    const controllers = [copier({ row, sources: [fixture.source("from", secrets)] })];

    expect(await diff(controllers)).toEqual({
      code: 1,
      stderr: "",
      stdout: `ConfigMap ${fixture.namespace}/(hidden) (create)\n+ data.password: (hidden)\n`,
    });
    expect((await diff(controllers, {}, "--show-secrets")).stdout).toContain("+ data.password: hunter22");
  });
});

test.concurrent("the library keys its digests with a stored secret, so a restart writes nothing", async (t) => {
  const namespace = await newNamespace(t);
  const row = { metadata: { namespace, name: "out" }, stringData: { pin: "1234" } };
  const controllers = [
    { name: "c", sources: [{ kind: "Start", type: "OneShot" }], pipeline: { "@project": row }, target: secrets },
  ];
  const run = async () => {
    const operator = await createOperator({ controllers }, { name: "pins", namespace, kubeconfig: cluster.kubeconfig });
    await operator.start();
    await operator.stop();
    return admin.get(Secret, row.metadata);
  };

  const written = await run();

  const annotations = JSON.stringify(written.metadata.annotations);
  for (const key of [undefined, "pins"]) expect(annotations).not.toContain(createDigest(key)(btoa("1234")));
  expect([written.data, await run()]).toEqual([{ pin: btoa("1234") }, written]);
});

test.concurrent("the web application's Service comes with its first pod, and keeps its address through a blip", async (t) => {
  const fixture = await OperatorFixture.create(t, release, { isScoped: true });
  const { namespace } = fixture;
  const [WebApp, Service] = [kind("example.com/v1", "WebApp"), kind("v1", "Service")];
  const ref = { namespace, name: "shop" };
  const files = ["crd", "rbac", "operator"].map((name) => `--filename=examples/web-app/${name}.yaml`);
  await kubectl(["apply", ...files]);
  t.onTestFinished(() => kubectl(["delete", "--wait=false", ...files]));
  await kubectl(["label", "operators.dcontroller.io", "web-app", `scenario=${namespace}`]);
  await until("the CRD", () =>
    admin.create(WebApp, { metadata: ref, spec: { image: "shop:1", host: "shop.example.com" } }),
  );
  const pod = await until("the pod", async () => (await admin.list(Pod, { namespace }))[0]);
  const setReady = async (count) => {
    const conditions = [
      { type: "Ready", status: count ? "True" : "False", lastTransitionTime: "2020-01-01T00:00:00Z" },
    ];
    await admin.patch(
      Pod,
      pod.metadata,
      "merge",
      { status: { phase: "Running", conditions } },
      { subresource: "status" },
    );
    await until("the status", async () => (await admin.get(WebApp, ref)).status.availableReplicas === count);
  };

  await setReady(0);
  expect(await admin.get(Service, ref)).toBeUndefined();
  await setReady(1);
  const { metadata } = await until("the Service", () => admin.get(Service, ref));
  await until("the Ingress", () => admin.get(kind("networking.k8s.io/v1", "Ingress"), ref));
  await setReady(0);
  await setReady(1);

  expect((await admin.get(Service, ref)).metadata.uid).toBe(metadata.uid);
  await admin.delete(WebApp, ref);
  await until("all to go", async () => !(await admin.get(Service, ref)) && !(await admin.get(Deployment, ref)));
});
