import { afterAll, describe, expect, test } from "vitest";
import { ConfigMap, Deployment, Event, ReplicaSet } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin, grant, kind } from "../../support/cluster/cluster.ts";
import { status } from "../../support/cluster/fault-proxy.ts";
import { allVerbs, namedAfterSource, OperatorFixture } from "../../support/pipelines/pipelines.ts";
import { newWidgetKind } from "../../support/runtime/runtime.ts";

const release = await installChartRbac(afterAll, { pipelines: { enabled: true } });
const newFixture = (t, options?) => OperatorFixture.create(t, release, options);
const configMaps = { apiGroup: "", kind: "ConfigMap" };
const patcher = { ...configMaps, type: "Patcher", retractDelay: "0" };
const isOwnerKey = (key) => key.startsWith("pipeline.keelson.dev/");

const copier = (fixture, more = {}) => ({
  name: "copy",
  sources: [fixture.source("from")],
  pipeline: [{ "@project": { metadata: namedAfterSource(), data: "$.data" } }],
  target: configMaps,
  ...more,
});
/** Each source adds its data to the ConfigMap "shared". */
const contributor = (fixture, target = patcher) =>
  copier(fixture, {
    pipeline: { "@project": { metadata: { namespace: "$.metadata.namespace", name: "shared" }, data: "$.data" } },
    target,
  });

/** Puts the version of the ConfigMap "settings" on the pod template of the Deployment that a link names. */
async function withRestarter(t, { target = {}, annotations = undefined } = {}) {
  const fixture = await newFixture(t);
  const same = (left, right) => ({ "@eq": [left, right] });
  const controller = {
    name: "restart",
    sources: [
      fixture.source("config"),
      fixture.source("link", { as: "Link" }),
      { apiGroup: "apps", kind: "deployments", namespace: fixture.namespace },
    ],
    pipeline: [
      {
        "@join": {
          "@and": [
            same("$.ConfigMap.metadata.name", "$.Link.data.config"),
            same("$.Deployment.metadata.name", "$.Link.data.deployment"),
          ],
        },
      },
      {
        "@project": {
          metadata: { namespace: "$.Deployment.metadata.namespace", name: "$.Deployment.metadata.name" },
          spec: { template: { metadata: { annotations: { version: "$.ConfigMap.metadata.resourceVersion" } } } },
        },
      },
    ],
    target: { apiGroup: "apps", kind: "Deployment", type: "Patcher", ...target },
  };
  const config = await fixture.put("settings", "config", { v: "1" });
  await fixture.put("link", "link", { config: "settings", deployment: "web" });
  await fixture.putDeployment("web", annotations?.(config));
  const web = () => admin.get(Deployment, { namespace: fixture.namespace, name: "web" });
  const tracks = (object) =>
    until(
      "the version",
      async () => (await web()).spec.template.metadata.annotations?.version === object?.metadata.resourceVersion,
      { everyMs: 30 },
    );
  await fixture.apply("o", [controller]);
  await tracks(config);
  await fixture.waitForReason("o", "Ready");
  return { fixture, web, tracks };
}

describe.concurrent("a Patcher of pod templates", () => {
  test("it writes once for each change, and takes its annotation away with the ConfigMap", async (t) => {
    const { fixture, web, tracks } = await withRestarter(t);
    for (const v of ["2", "3"]) await tracks(await fixture.put("settings", "config", { v }));
    expect(await fixture.rollouts()).toHaveLength(3);
    expect((await fixture.waitForReason("o", "Ready")).controllers).toMatchObject([
      {
        name: "restart",
        conditions: [
          {
            type: "Ready",
            status: "True",
            reason: "Ready",
            message: "Controller is up and running",
            observedGeneration: 1,
          },
        ],
      },
    ]);

    await fixture.remove("settings");
    await tracks(undefined);
    const { metadata, spec } = await web();
    // Before 1.34, the server adds a null creationTimestamp.
    expect({ ...spec.template.metadata, creationTimestamp: undefined }).toEqual({ labels: { app: "web" } });
    expect(Object.keys({ ...metadata.labels, ...metadata.annotations }).filter(isOwnerKey)).toEqual([]);
    await until("four writes", async () => (await fixture.metric("writes_total", 'controller="restart"')) >= 4);
    expect(await fixture.metric("probes_total")).toBeGreaterThan(0);
  });

  test("a restart with one source listing slowly writes nothing, not even a status", async (t) => {
    const { fixture } = await withRestarter(t, { target: { retractDelay: "0" } });
    await fixture.stop();
    fixture.proxy.rule = ({ query }) => (query.get("labelSelector") === "role=config" ? { delayMs: 2500 } : undefined);

    await fixture.start();
    await fixture.skipped(1);
    await fixture.apply("later", [copier(fixture)]);
    await fixture.waitForReason("later", "Ready");

    expect(fixture.proxy.seen.filter(({ isWrite, path }) => isWrite && !path.includes("-later/"))).toEqual([]);
  });

  test("taking over from another operator leaves the template alone, and gives it back as it was found", async (t) => {
    const { fixture, web, tracks } = await withRestarter(t, {
      annotations: ({ metadata }) => ({ version: metadata.resourceVersion }),
    });
    expect(await fixture.rollouts()).toEqual([]);
    expect(await admin.list(ReplicaSet, { namespace: fixture.namespace })).toHaveLength(1);

    const resourceVersion = (await web()).spec.template.metadata.annotations.version;
    await tracks(await fixture.put("settings", "config", { v: "2" }));
    await fixture.remove("settings");
    await tracks({ metadata: { resourceVersion } });
  });

  test("a ConfigMap that is deleted and made again within the delay costs one write", async (t) => {
    const { fixture, tracks } = await withRestarter(t, { target: { retractDelay: "10m" } });
    const rows = await fixture.metric("rows");
    await fixture.remove("settings");
    await until("the row to go", async () => (await fixture.metric("rows")) < rows);

    await tracks(await fixture.put("settings", "config", { v: "2" }));

    expect(await fixture.rollouts()).toHaveLength(2);
  });
});

describe.concurrent("targets", () => {
  test("an Updater creates, rewrites, repairs and deletes its own objects, and gives back one that it took over", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("b-copy", undefined, { theirs: "x" });
    await fixture.edit("b-copy", { metadata: { labels: { theirs: "x" } } });
    await fixture.apply("o", [copier(fixture, { target: { ...configMaps, takeOver: true } })]);
    for (const name of ["a", "b"]) await fixture.put(name, "from", { k: "1", dropped: "x" });
    await fixture.has("a-copy", { k: "1", dropped: "x" });
    await fixture.has("b-copy", { k: "1", dropped: "x", theirs: "x" });
    await fixture.put("a", "from", { k: "2" });
    await fixture.has("a-copy", { k: "2" });

    await fixture.edit("a-copy", { data: { k: "drifted" } });
    await fixture.has("a-copy", { k: "2" });
    await fixture.edit("a-copy", { data: { k: "unmarked" }, metadata: { labels: null } });
    await fixture.has("a-copy", { k: "2" });
    await fixture.remove("a-copy");
    await fixture.has("a-copy", { k: "2" });

    for (const name of ["a", "b"]) await fixture.remove(name);
    await fixture.has("a-copy", undefined);
    await until("the release", async () => (await fixture.read("b-copy")).metadata.annotations === undefined);
    expect((await fixture.read("b-copy")).metadata.labels).toEqual({ theirs: "x" });
    await fixture.has("b-copy", { theirs: "x" });
  });

  test("a Patcher waits for its object, keeps others' fields, and removes only what still holds its value", async (t) => {
    const fixture = await newFixture(t);
    await fixture.apply("o", [contributor(fixture)]);
    await fixture.put("a", "from", { one: "ours", two: "ours", three: "ours" });
    await fixture.skipped(1);
    expect(await fixture.read("shared")).toBeUndefined();

    await fixture.put("shared", undefined, { theirs: "x" });
    await fixture.has("shared", { theirs: "x", one: "ours", two: "ours", three: "ours" });
    await fixture.edit("shared", { data: { one: null, later: "x" } });
    await fixture.put("a", "from", { one: "ours", two: "ours" });
    await fixture.has("shared", { theirs: "x", later: "x", one: "ours", two: "ours" });

    await fixture.stop();
    await fixture.edit("shared", { data: { two: "theirs now" } });
    await fixture.remove("a");
    await fixture.start();
    await fixture.has("shared", { theirs: "x", later: "x", two: "theirs now" });
  });

  test("what lost its source during downtime goes; an object with a copied annotation, or none, stays", async (t) => {
    const fixture = await newFixture(t);
    await fixture.apply("o", [copier(fixture)]);
    for (const name of ["gone", "replaced", "changed"]) await fixture.put(name, "from", { k: "1" });
    await until("the UIDs", async () => {
      const copies = await Promise.all(
        ["gone-copy", "replaced-copy", "changed-copy"].map((name) => fixture.read(name)),
      );
      return copies.every(({ metadata }) => Object.values(metadata.annotations)[0].includes(metadata.uid));
    });
    await fixture.stop();
    const { labels, annotations } = (await fixture.read("replaced-copy")).metadata;
    for (const name of ["gone", "replaced", "replaced-copy"]) await fixture.remove(name);
    for (const name of ["replaced-copy", "clone"])
      await admin.create(ConfigMap, { metadata: { namespace: fixture.namespace, name, labels, annotations } });
    await fixture.put("unrelated-copy", undefined);
    await fixture.put("changed", "from", { k: "2" });

    await fixture.start();

    await fixture.has("gone-copy", undefined);
    await fixture.has("changed-copy", { k: "2" });
    await fixture.skipped(3);
    for (const name of ["replaced-copy", "clone", "unrelated-copy"])
      expect(await fixture.read(name), name).toBeDefined();
  });

  test.for(["Updater", "Patcher"])(
    "%s: of two rows the last to change wins, a restart keeps it, and either keeps the target",
    async (type, t) => {
      const fixture = await newFixture(t);
      if (type === "Patcher") await fixture.put("shared", undefined);
      await fixture.apply("o", [contributor(fixture, { ...patcher, type })]);
      for (const [name, k] of [
        ["a", "1"],
        ["b", "2"],
        ["a", "3"],
        ["b", "4"],
      ]) {
        await fixture.put(name, "from", { k });
        await fixture.has("shared", { k });
      }
      await until("the warning", async () =>
        (await admin.list(Event, { namespace: "default" })).some(
          ({ involvedObject, reason }) => reason === "RowsClash" && involvedObject.name === fixture.nameOf("o"),
        ),
      );
      await fixture.stop();
      await fixture.start();
      await fixture.skipped(1);
      expect(fixture.writes()).toEqual([]);

      await fixture.remove("b");
      await fixture.has("shared", { k: "3" });
    },
  );

  test("server defaults, its spellings, stringData and others' status cause no loop, and a restart no write", async (t) => {
    const fixture = await newFixture(t);
    const account = await fixture.account("a", [
      { group: "", resource: "configmaps", verbs: ["list", "watch"] },
      { group: "", resource: "secrets", verbs: allVerbs },
      { group: "apps", resource: "deployments", verbs: allVerbs },
    ]);
    const container = { name: "app", image: "$.data.image", stdin: false, resources: { requests: { cpu: 0.5 } } };
    const spec = {
      replicas: 0,
      paused: false,
      selector: { matchLabels: { app: "x" } },
      template: { metadata: { labels: { app: "x" } }, spec: { containers: [container] } },
    };
    const making = (name, row, target) =>
      copier(fixture, { name, pipeline: { "@project": { metadata: namedAfterSource(), ...row } }, target });
    await fixture.apply(
      "o",
      [
        making("deployment", { spec }, { apiGroup: "apps", kind: "Deployment" }),
        making("secret", { stringData: "$.data" }, { apiGroup: "", kind: "Secret" }),
      ],
      account,
    );
    await fixture.put("a", "from", { image: "app:1" });
    const ref = { namespace: fixture.namespace, name: "a-copy" };
    await until("the rollout", async () => {
      const { metadata, status } = await admin.get(Deployment, ref);
      return (
        status.observedGeneration === metadata.generation && JSON.stringify(metadata.annotations).includes(metadata.uid)
      );
    });
    await until("the Secret's UID", async () => {
      const { metadata } = await admin.get(kind("v1", "Secret"), ref);
      return JSON.stringify(metadata.annotations).includes(metadata.uid);
    });
    await fixture.waitForReason("o", "Ready");
    expect(
      fixture
        .writes()
        .map(({ method }) => method)
        .sort(),
    ).toEqual(["PATCH", "PATCH", "POST", "POST"]);

    await fixture.stop();
    await fixture.start();
    await fixture.skipped(2);
    expect(fixture.writes()).toEqual([]);
    expect((await admin.get(kind("v1", "Secret"), ref)).data).toEqual({ image: btoa("app:1") });
  });

  test("a row's status goes to the subresource, and a missing CRD stops its own controller until it comes", async (t) => {
    const fixture = await newFixture(t);
    const { Widget, install } = newWidgetKind();
    const group = Widget.apiVersion.split("/")[0];
    const account = await fixture.account("a", [
      { group: "", resource: "configmaps", verbs: allVerbs },
      { group, resource: "widgets", verbs: allVerbs },
      { group, resource: "widgets/status", verbs: ["patch"] },
    ]);
    const row = { metadata: namedAfterSource(), spec: { big: 9007199254740993n }, status: { seen: "$.data.k" } };
    const widgets = copier(fixture, {
      name: "widgets",
      pipeline: { "@project": row },
      target: { apiGroup: group, kind: "widgets" },
    });
    const broken = copier(fixture, {
      name: "broken",
      pipeline: [{ "@select": true }, { "@project": { metadata: { name: { "@concta": ["a"] } } } }],
    });
    await fixture.put("a", "from", { k: "1" });
    await fixture.apply("o", [copier(fixture), widgets, broken], account);

    const { controllers } = await fixture.waitForReason(
      "o",
      "NotReady",
      /serves no kind widgets/,
      (all) => all[0] === "Ready",
    );
    expect(controllers.map(({ conditions: [{ status, reason }] }) => `${status} ${reason}`)).toEqual([
      "True Ready",
      "False NotReady",
      "False NotReady",
    ]);
    expect(controllers[2].lastErrors).toEqual([
      expect.stringMatching(/broken.*pipeline\[1\]\.@project\.metadata\.name.*@concta.*@concat/),
    ]);
    await fixture.has("a-copy", { k: "1" });

    await install();
    const widget = () => admin.get(Widget, { namespace: fixture.namespace, name: "a-copy" });
    await until("the status", async () => (await widget()).status.seen === "1");
    await fixture.put("a", "from", { k: "2" });
    await until("the new status", async () => (await widget()).status.seen === "2");
    expect((await widget()).spec).toEqual({ big: 9007199254740993n });
    await fixture.waitForReason("o", "NotReady", /@concta/);
  });

  test("a Patcher that copies its own target owns only what it adds", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("a", "self", { theirs: "x" });
    const pipeline = { "@project": [{ "$.": "$." }, { metadata: { annotations: { at: "@now" } } }] };
    await fixture.apply("o", [{ name: "stamp", sources: [fixture.source("self")], pipeline, target: patcher }]);
    await until("the stamp", async () => (await fixture.read("a")).metadata.annotations.at);

    await fixture.edit("a", { metadata: { labels: { role: "other" } } });

    await until("the retraction", async () => (await fixture.read("a")).metadata.annotations === undefined);
    expect(await fixture.read("a")).toMatchObject({ data: { theirs: "x" }, metadata: { labels: { role: "other" } } });
  });

  test.for([409, 500])("a write that is refused with %i lands later, with no new event", async (code, t) => {
    const fixture = await newFixture(t);
    await fixture.apply("o", [copier(fixture)]);
    await fixture.put("a", "from", { k: "1" });
    await fixture.has("a-copy", { k: "1" });
    await fixture.skipped(1);
    fixture.proxy.rule = ({ isWrite, as }) => (isWrite && as ? { status: code, body: status(code) } : undefined);
    await fixture.put("a", "from", { k: "2" });
    await until("several refusals", () => fixture.writes().filter((seen) => seen.status === code).length > 3);
    if (code === 500)
      await fixture.waitForReason(
        "o",
        "ReconciliationFailed",
        /cannot patch ConfigMap .*a-copy: the server answered 500/,
      );

    fixture.proxy.rule = () => undefined;

    await fixture.has("a-copy", { k: "2" });
    expect((await fixture.waitForReason("o", "Ready")).lastErrors).toBeUndefined();
  });

  test("an ownership annotation in an unknown format blocks its object alone", async (t) => {
    const fixture = await newFixture(t);
    await fixture.apply("o", [copier(fixture)]);
    await fixture.put("a", "from", { k: "1" });
    await fixture.has("a-copy", { k: "1" });
    await fixture.stop();
    const [key] = Object.keys((await fixture.read("a-copy")).metadata.annotations);
    await fixture.edit("a-copy", { metadata: { annotations: { [key]: '{"version":3}' } } });
    for (const name of ["a", "b"]) await fixture.put(name, "from", { k: "2" });

    await fixture.start();

    await fixture.waitForReason("o", "ReconciliationFailed", /a-copy: .*is in format 3/);
    await fixture.has("b-copy", { k: "2" });
    await fixture.has("a-copy", { k: "1" });
  });

  test("a row of thousands of fields keeps its annotation small, and is still retracted", async (t) => {
    const fixture = await newFixture(t);
    const many = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`key-${index}`, "x"]));
    await fixture.put("shared", undefined, { theirs: "x" });
    await fixture.apply("o", [contributor(fixture)]);
    await fixture.put("a", "from", many(3000));
    await fixture.has("shared", { theirs: "x", ...many(3000) });
    expect(Object.values((await fixture.read("shared")).metadata.annotations)[0].length).toBeLessThanOrEqual(32 * 1024);

    await fixture.put("a", "from", many(2000));
    await fixture.has("shared", { theirs: "x", ...many(2000) });
    await fixture.stop();
    await fixture.remove("a");
    await fixture.start();
    await fixture.has("shared", { theirs: "x" });
  });
});

describe.concurrent("sources and rows", () => {
  test("an object that loses its label is retracted, and a predicate holds back updates only", async (t) => {
    const fixture = await newFixture(t);
    const plain = copier(fixture, {
      name: "plain",
      pipeline: { "@project": { metadata: namedAfterSource("-plain"), data: "$.data" } },
    });
    await fixture.apply("o", [
      copier(fixture, { sources: [fixture.source("from", { predicate: { or: ["LabelsChanged"] } })] }),
      plain,
    ]);
    await fixture.put("a", "from", { k: "1" });
    await fixture.has("a-copy", { k: "1" });
    await fixture.put("a", "from", { k: "2" });
    await fixture.has("a-plain", { k: "2" });
    await fixture.put("b", "from");
    await fixture.has("b-copy", {});
    await fixture.has("a-copy", { k: "1" });

    await fixture.edit("a", { metadata: { labels: { more: "x" } } });
    await fixture.has("a-copy", { k: "2" });
    await fixture.edit("a", { metadata: { labels: { role: null } } });
    await fixture.has("a-copy", undefined);
  });

  test("a failing row keeps its target, across a restart too, is named, and recovers", async (t) => {
    const fixture = await newFixture(t);
    const pipeline = {
      "@project": { metadata: namedAfterSource(), data: { n: { "@string": { "@int": "$.data.n" } } } },
    };
    await fixture.apply("o", [copier(fixture, { pipeline })]);
    for (const name of ["a", "b"]) await fixture.put(name, "from", { n: "1" });
    await fixture.has("a-copy", { n: "1" });

    await fixture.put("a", "from", { n: "many" });
    const failed = await fixture.waitForReason("o", "ReconciliationFailed");
    expect([failed.conditions[0].status, failed.controllers[0].conditions[0].status]).toEqual(["False", "Unknown"]);
    expect(failed.controllers[0].lastErrors).toEqual([
      expect.stringMatching(new RegExp(`(?=.*@int)(?=.*${fixture.namespace}/a)`)),
    ]);
    await fixture.stop();
    await fixture.start();
    await fixture.put("b", "from", { n: "2" });
    await fixture.has("b-copy", { n: "2" });
    await fixture.has("a-copy", { n: "1" });

    await fixture.put("a", "from", { n: "3" });
    await fixture.has("a-copy", { n: "3" });
    expect((await fixture.waitForReason("o", "Ready")).controllers[0].lastErrors).toBeUndefined();
  });

  test("a self-feeding time is written once, and not again after a restart; a counter is held back and reported", async (t) => {
    const fixture = await newFixture(t);
    await Promise.all([fixture.put("time", "time"), fixture.put("count", "count", { n: "0" })]);
    const feeding = (name, pipeline) => ({ name, sources: [fixture.source(name)], pipeline, target: patcher });
    const time = feeding("time", {
      "@project": [{ "$.": "$." }, { data: { at: "@now", chance: { "@string": { "@rnd": [0, 1_000_000_000] } } } }],
    });
    const count = feeding("count", {
      "@project": { metadata: namedAfterSource(""), data: { n: { "@string": { "@add": ["$.data.n", 1] } } } },
    });
    await fixture.apply("o", [time, count]);

    const { controllers } = await fixture.waitForReason("o", "ReconciliationFailed", /count: over 20 writes in 10 s/);
    expect(controllers[0].conditions[0].reason).toBe("Ready");
    await until("a hold", async () => Number((await fixture.read("count")).data.n) % 21 === 0);
    expect(fixture.writes().filter(({ path }) => path.endsWith("/time"))).toHaveLength(1);

    await fixture.stop();
    await fixture.apply("o", [time]);
    await fixture.start();
    await fixture.skipped(1);
    expect(fixture.writes()).toEqual([]);
  });

  test.for(["classic", "successor"])(
    "%s: OneShot makes its object once, and Periodic refreshes each period",
    async (dialect, t) => {
      const fixture = await newFixture(t);
      const to = dialect === "classic" ? { target: configMaps } : { targets: [configMaps] };
      const making = (name, data) => ({ "@project": { metadata: { namespace: fixture.namespace, name }, data } });
      const once = {
        name: "once",
        sources: [{ kind: "Start", type: "OneShot" }],
        pipeline: making("once", { by: dialect === "classic" ? "$.metadata.name" : "$.name" }),
        ...to,
      };
      const tick = { kind: "Tick", type: "Periodic", parameters: { period: "1s" } };
      const periodic = {
        name: "periodic",
        sources: dialect === "classic" ? [fixture.source("from"), tick] : [tick],
        pipeline: making("clock", { at: dialect === "classic" ? "@now" : "$.triggeredAt" }),
        ...to,
      };
      await fixture.put("a", "from");
      await fixture.apply("o", [once, periodic]);

      const times = new Set();
      await until("three times", async () => times.add((await fixture.read("clock")).data.at).size === 3);
      await fixture.has("once", { by: "one-shot-trigger" });
      expect(fixture.writes().filter(({ method, body }) => method === "POST" && body.includes('"once"'))).toHaveLength(
        1,
      );
      await fixture.stop();
      await fixture.start();
      await until("a fourth", async () => times.add((await fixture.read("clock")).data.at).size > 4);
      expect(fixture.writes().filter(({ method }) => method !== "PATCH")).toEqual([]);
    },
  );

  test("values that look like expressions are copied as they are", async (t) => {
    const fixture = await newFixture(t);
    const data = { path: "$.metadata.name", now: "@now", stage: '{"@now": null}' };
    const viaView = copier(fixture, { name: "first", target: { kind: "Middle" } });
    await fixture.apply("o", [viaView, copier(fixture, { sources: [{ kind: "Middle" }] })]);
    await fixture.put("a", "from", data);
    await fixture.has("a-copy-copy", data);
    expect(Object.keys((await fixture.read("a-copy-copy")).metadata.labels).filter(isOwnerKey)).toHaveLength(1);
  });

  test("an oversized range fails its row, and an oversized product or a cycle its controller, while others run", async (t) => {
    const fixture = await newFixture(t, { limits: { rowsPerController: 2000 } });
    await Promise.all(Array.from({ length: 20 }, (_, index) => fixture.put(`m${index}`, "many")));
    const toView = (name, sources, pipeline, kind = name) => ({ name, sources, pipeline, target: { kind } });
    const range = toView("range", [fixture.source("from")], {
      "@project": { metadata: "$.metadata", all: { "@range": [0, 1_000_000_000] } },
    });
    const thrice = ["A", "B", "C"].map((as) => fixture.source("many", { as }));
    const product = toView("product", thrice, [{ "@join": true }, { "@project": { metadata: "$.A.metadata" } }]);
    const seed = toView("seed", [fixture.source("from")], { "@project": { metadata: { name: "n" }, n: 0 } }, "Loop");
    const cycle = toView(
      "cycle",
      [{ kind: "Loop" }],
      { "@project": { metadata: { name: { "@concat": ["$.metadata.name", "n"] } } } },
      "Loop",
    );
    await fixture.put("a", "from", { k: "1" });

    await fixture.apply("o", [range, product, seed, cycle, copier(fixture)]);

    const wanted = "ReconciliationFailed,NotReady,Ready,ReconciliationFailed,Ready";
    const { controllers } = await fixture.waitForReason("o", "NotReady", /2,?000/, (all) => all.join() === wanted);
    expect(controllers.map(({ conditions: [{ reason, message }] }) => [reason, message])).toEqual([
      ["ReconciliationFailed", expect.stringMatching(/@range.*100,?000/)],
      ["NotReady", expect.stringMatching(/2,?000/)],
      ["Ready", expect.anything()],
      ["ReconciliationFailed", expect.stringContaining("after 100 rounds")],
      ["Ready", expect.anything()],
    ]);
    await fixture.put("a", "from", { k: "2" });
    await fixture.has("a-copy", { k: "2" });
  });
});

describe.concurrent("edits and deletion", () => {
  test("an edit recompiles its own controller, one that does not compile touches nothing, and suspending stops writes", async (t) => {
    const fixture = await newFixture(t);
    const other = copier(fixture, { name: "other", sources: [fixture.source("other")] });
    const adding = (value) =>
      copier(fixture, { pipeline: { "@project": { metadata: namedAfterSource(), data: { k: value } } } });
    await fixture.put("a", "from", { k: "1" });
    await fixture.apply("o", [copier(fixture), other]);
    await fixture.waitForReason("o", "Ready");
    const watchesOfOther = () =>
      fixture.proxy.seen.filter(({ query }) => query.get("labelSelector") === "role=other").length;
    const watches = watchesOfOther();

    await fixture.apply("o", [adding("edited"), other]);
    await fixture.has("a-copy", { k: "edited" });
    await fixture.apply("o", [adding({ "@nope": 1 }), other]);
    await fixture.waitForReason("o", "NotReady", /@nope/);
    expect(watchesOfOther()).toBe(watches);
    await fixture.apply("o", [adding("suspended"), other], { suspend: true });
    await fixture.waitForReason("o", "NotReady", /suspend/);
    await fixture.has("a-copy", { k: "edited" });

    await fixture.apply("o", [adding("resumed"), other]);
    await fixture.has("a-copy", { k: "resumed" });
    await fixture.delete("o");
    await until("the watches to close", () => !fixture.proxy.seen.some(({ open, as }) => open && as));
    await fixture.has("a-copy", { k: "resumed" });
  });

  test("under Delete, a removed controller retracts, even after downtime, and so does a deleted Operator", async (t) => {
    const fixture = await newFixture(t);
    const policy = { deletionPolicy: "Delete" };
    const patching = { ...contributor(fixture), name: "patch" };
    await Promise.all([fixture.put("a", "from", { k: "1" }), fixture.put("shared", undefined, { theirs: "x" })]);
    await fixture.apply("o", [copier(fixture), patching], policy);
    await fixture.waitForReason("o", "Ready");
    await fixture.apply("o", [copier(fixture), { ...patching, target: { ...patcher, kind: "configmaps" } }], policy);
    await fixture.waitForReason("o", "Ready");
    expect(fixture.writes().filter(({ path }) => path.endsWith("/shared"))).toHaveLength(1);

    await fixture.stop();
    await fixture.apply("o", [patching], policy);
    await fixture.start();
    await fixture.has("a-copy", undefined);
    await until("the status to let go", async () => (await fixture.get("o")).status.written.length === 1);
    await fixture.has("shared", { theirs: "x", k: "1" });

    await fixture.delete("o");
    expect((await fixture.read("shared")).data).toEqual({ theirs: "x" });
  });

  test.for(["Updater", "Patcher"])(
    "%s: under Delete, a renamed controller inherits its objects untouched",
    async (type, t) => {
      const fixture = await newFixture(t);
      if (type === "Patcher") await fixture.put("shared", undefined);
      await fixture.put("a", "from", { k: "1" });
      const named = (name) =>
        fixture.apply("o", [{ ...contributor(fixture, { ...patcher, type }), name }], { deletionPolicy: "Delete" });
      await named("old");
      await fixture.waitForReason("o", "Ready");
      fixture.proxy.seen.length = 0;

      await named("new");

      await until(
        "the old name to go",
        async () => (await fixture.get("o")).status.written.map(({ controller }) => controller).join() === "new",
      );
      expect(
        fixture.writes().filter(({ method, body }) => method !== "PATCH" || JSON.parse(body).data !== undefined),
      ).toEqual([]);
      await fixture.delete("o");
      await fixture.has("shared", type === "Patcher" ? {} : undefined);
    },
  );

  test("a retraction that is denied holds the Operator, until the right comes", async (t) => {
    const fixture = await newFixture(t);
    const account = await fixture.account("a", [
      { group: "", resource: "configmaps", verbs: allVerbs.filter((verb) => verb !== "delete") },
    ]);
    await fixture.put("a", "from");
    await fixture.apply("o", [copier(fixture)], { ...account, deletionPolicy: "Delete" });
    await fixture.waitForReason("o", "Ready");

    const deleted = fixture.delete("o");
    await fixture.waitForReason("o", "NotReady", /needs the rule .*"verbs":\["delete"\]/);
    await grant(fixture.namespace, "a", [{ group: "", resource: "configmaps", verbs: ["delete"] }]);

    await deleted;
    expect(await fixture.read("a-copy")).toBeUndefined();
  });
});
