import { expect, test, vi } from "vitest";
import { ApiError } from "../../../../kube/errors.ts";
import { createLog } from "../../../../runtime/log.ts";
import { Metrics } from "../../../../runtime/metrics/metrics.ts";
import { ownerKey } from "../../api/ownership-annotation.ts";
import { realClock } from "../../observe/clock.ts";
import { Sandbox } from "../../preview/sandbox.ts";
import { registerMetrics } from "../../status/metrics.ts";
import { Views, viewGroup } from "../../views/store.ts";
import { Host } from "./host.ts";

const configMaps = { apiGroup: "", kind: "ConfigMap" };
const labelled = (role, more) => ({ ...configMaps, labelSelector: { matchLabels: { role } }, ...more });
const configMap = (name, data, role) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, labels: role && { role } },
  data,
});
const making = (name, source, row, target) => ({ name, sources: [source], pipeline: { "@project": row }, target });
const kindRef = (name) => ({ namespace: "$.metadata.namespace", name });
const writer = making(
  "writer",
  labelled("from"),
  { metadata: kindRef("$.metadata.name"), n: { "@int": "$.data.n" } },
  { kind: "V" },
);
const reader = (source = { kind: "V" }) => making("reader", source, { metadata: kindRef("out") }, configMaps);
const nothing = () => undefined;

async function started(t, operators, ...objects) {
  const sandbox = await Sandbox.start(
    Object.entries(operators).map(([name, controllers]) => ({ name, spec: { controllers } })),
    [],
  );
  t.onTestFinished(() => sandbox.close());
  const apply = async (...all) => {
    for (const object of all) await sandbox.apply(object);
    await sandbox.settle();
  };
  const set = async (name, controllers, more) => {
    sandbox.host.set({ name, digestKey: name, controllers, onChange: nothing, recordEvent: nothing, ...more });
    await sandbox.settle();
  };
  await apply(...objects);
  return { sandbox, apply, set, find: (name) => sandbox.find(configMap(name)) };
}

test.for([
  ["removed", []],
  ["given another target", [{ ...writer, target: { kind: "W" } }]],
  ["broken", [{ ...writer, target: undefined }]],
])("when a view's writer is %s, its reader deletes nothing", async ([_, writers], t) => {
  const { set, find } = await started(t, { o: [writer, reader()] }, configMap("a", { n: "1" }, "from"));
  await set("o", [...writers, reader()]);
  expect(await find("out")).toBeDefined();
});

test("a reader deletes nothing when the writer's Operator comes back with a failing row", async (t) => {
  const operators = { p: [writer], c: [reader({ apiGroup: viewGroup("p"), kind: "V" })] };
  const { sandbox, apply, set, find } = await started(t, operators, configMap("a", { n: "1" }, "from"));
  sandbox.host.remove("p");
  await apply(configMap("a", { n: "many" }, "from"));

  await set("p", [writer]);
  expect(await find("out")).toBeDefined();

  await apply(configMap("a", {}, "other"));
  expect(await find("out")).toBeUndefined();
});

test("a change of account empties the Operator's views", async (t) => {
  const { sandbox, set } = await started(t, { o: [writer] }, configMap("a", { n: "1" }, "from"));
  expect(sandbox.list({ kind: "V" })).toHaveLength(1);
  await set("o", [{ ...writer, sources: [{ kind: "Input" }] }], { account: { user: "weak", isOwn: true } });
  expect(sandbox.list({ kind: "V" })).toEqual([]);
});

const stamping = [{ "$.": "$." }, { data: { stamp: "ours" } }];
const patcher = { ...configMaps, type: "Patcher" };

test.for([
  ["behind a predicate", [making("c", labelled("self", { predicate: "LabelChanged" }), stamping, patcher)]],
  [
    "through a view",
    [making("v", labelled("self"), "$.", { kind: "V" }), making("c", { kind: "V" }, stamping, patcher)],
  ],
])(
  "a Patcher that copies its target %s neither reverts nor removes the owner's fields",
  async ([_, controllers], t) => {
    const { apply, find } = await started(t, { o: controllers }, configMap("a", { theirs: "1" }, "self"));
    await apply(configMap("a", { theirs: "2" }, "self"));
    expect((await find("a")).data).toEqual({ theirs: "2", stamp: "ours" });

    await apply(configMap("a", { theirs: "2" }, "other"));
    expect(await find("a")).toMatchObject({ metadata: { labels: { role: "other" } } });
    expect((await find("a")).data).toEqual({ theirs: "2" });
  },
);

test("a view's object that is named after a Secret's value is not named in an error", async (t) => {
  const naming = making("v", { apiGroup: "", kind: "Secret" }, { metadata: { name: "$.data.k" } }, { kind: "V" });
  const failing = [
    making("a", { kind: "V" }, { metadata: { name: { "@int": "$.metadata.name" } } }, { kind: "W" }),
    making("b", { kind: "V" }, "$.", configMaps),
  ];
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData: { k: "hunter2" } };
  const { sandbox } = await started(t, { o: [naming, ...failing] }, secret);

  const errors = sandbox.controllerStates().flatMap((state) => state.errors);
  expect(errors).toHaveLength(2);
  expect(errors.join()).not.toContain("hunter2");
});

test("an object that is made and deleted without end is held back", async (t) => {
  const flapping = {
    name: "c",
    sources: [labelled("from", { as: "From" }), { kind: "Made" }],
    pipeline: [
      { "@join": [true, { soft: ["Made"] }] },
      { "@select": { "@isnil": "$.Made" } },
      { "@project": { metadata: { namespace: "default", name: "out", labels: { role: "made" } } } },
    ],
    target: configMaps,
  };
  const { sandbox } = await started(
    t,
    { o: [flapping, making("seen", labelled("made"), "$.", { kind: "Made" })] },
    configMap("a", {}, "from"),
  );

  expect(sandbox.cluster.writes).toBe(21);
  expect(sandbox.controllerStates()[0].errors).toEqual([expect.stringContaining("over 20 writes")]);
});

test.for([
  ["Patcher", "labels", ["a"]],
  ["Patcher", "annotations", "a"],
  ["Updater", "labels", "a"],
])("%s: a row whose %s are no map fails, and wipes none", async ([type, field, value], t) => {
  const row = { metadata: { ...kindRef("out"), [field]: value } };
  const out = { ...configMap("out"), metadata: { name: "out", [field]: { theirs: "1" } } };
  const operators = { o: [making("c", labelled("from"), row, { ...configMaps, type })] };
  const { sandbox, find } = await started(t, operators, out, configMap("a", {}, "from"));

  expect((await find("out")).metadata[field]).toEqual({ theirs: "1" });
  expect(sandbox.controllerStates()[0].errors).toEqual([expect.stringContaining(`metadata.${field} must be a map`)]);
});

test("a view that is only patched is an input view, so a restart deletes nothing", async (t) => {
  const patching = { ...writer, target: { kind: "V", type: "Patcher" } };
  const input = { kind: "V", metadata: { namespace: "default", name: "a" } };
  const { sandbox, find } = await started(t, { o: [patching, reader()] }, input);

  await sandbox.restart();
  await sandbox.settle();

  expect(await find("out")).toBeDefined();
});

const counting = (name, type) =>
  making(
    name,
    labelled("from"),
    { metadata: kindRef("out"), data: { "$.": "$.data", n: { "@string": { "@int": "$.data.n" } } } },
    { ...configMaps, type },
  );

test.for(["Updater", "Patcher"])("%s: a row that recovers loses nothing while its batch runs", async (type, t) => {
  const sources = [configMap("a", { n: "1", a: "1" }, "from")];
  if (type === "Patcher") sources.push(configMap("out"), configMap("b", { n: "1" }, "from"));
  const { sandbox, find } = await started(t, { o: [counting("c", type)] }, ...sources);
  await sandbox.restart(() => sandbox.apply(configMap("a", { n: "many" }, "from")));
  await sandbox.settle();
  const [before, [controller]] = [await find("out"), sandbox.host.controllers];

  await sandbox.apply(sources[0]);
  Array.from(controller.instance.round(true));
  await sandbox.host.work(`${controller.serial}`, "0 default/out");

  expect(before.data).toEqual({ n: "1", a: "1" });
  expect(await find("out")).toEqual(before);
});

test.for(["its row fails", "its write is refused"])(
  "under Delete, a renamed controller's object stays while %s",
  async (cause, t) => {
    const { sandbox, apply, set, find } = await started(t, { o: [] }, configMap("a", { n: "1" }, "from"));
    await set("o", [counting("old")], { deletes: true });
    const { uid } = (await find("out")).metadata;
    const patch = vi.spyOn(sandbox.cluster, "patch");
    const review = async () => {
      sandbox.controllerStates();
      await sandbox.settle();
      return sandbox.controllerStates();
    };

    if (cause === "its row fails") await apply(configMap("a", { n: "many" }, "from"));
    else patch.mockRejectedValue(new ApiError("patch", 500, "try later"));
    await set("o", [counting("new")], { deletes: true });
    const [, retiring] = await review();
    expect(await find("out")).toMatchObject({ metadata: { uid } });
    expect(retiring.errors).toEqual([expect.stringContaining("waiting for controller new")]);

    patch.mockRestore();
    await apply(configMap("a", { n: "2" }, "from"));
    expect(await review()).toMatchObject([{ name: "new", notReady: undefined }]);
    expect(await find("out")).toMatchObject({ metadata: { uid }, data: { n: "2" } });
  },
);

test("a removed controller waits until its replacement has written a row that recovered", async (t) => {
  const { sandbox, set } = await started(t, { o: [] }, configMap("a", { n: "1" }, "from"));
  await set("o", [counting("old")], { deletes: true });
  await sandbox.apply(configMap("a", { n: "many" }, "from"));
  await set("o", [counting("new")], { deletes: true });
  const isHeld = () => sandbox.host.pausedBy(sandbox.host.controllers[1]) !== undefined;

  await sandbox.apply(configMap("a", { n: "2" }, "from"));
  await sandbox.host.batches.idle();
  expect(isHeld()).toBe(true);

  await sandbox.settle();
  expect(isHeld()).toBe(false);
});

test("a pipeline that is too deep to walk stops its own controller only", async (t) => {
  const { sandbox, set, find } = await started(t, { o: [] }, configMap("a", { n: "1" }, "from"));
  const pipeline = JSON.parse(`${"[".repeat(9000)}${"]".repeat(9000)}`);

  await set("o", [{ ...counting("deep"), pipeline }, writer, reader()]);

  expect(sandbox.controllerStates()[0].errors).toEqual([expect.stringContaining("nested more than")]);
  expect(await find("out")).toBeDefined();
});

test("objects of a view are told apart though a name holds a slash", async (t) => {
  const copying = making("c", { kind: "V" }, "$.", { kind: "W" });
  const objects = [{ name: "a/b" }, { namespace: "a", name: "b" }].map((metadata) => ({ kind: "V", metadata }));
  const { sandbox } = await started(t, { o: [copying] }, ...objects);

  expect(sandbox.list({ kind: "W" })).toHaveLength(2);
});

const hostOn = (sandbox, more) =>
  new Host({
    scope: "all",
    views: new Views(),
    clock: realClock,
    log: createLog("error"),
    clusterFor: () => sandbox.cluster,
    controllerMetrics: registerMetrics(new Metrics().registry),
    enqueue: nothing,
    ...more,
  });

test("a source in a namespace that is not watched stops its controller, and never reads as empty", async (t) => {
  const { sandbox } = await started(t, { o: [] });
  sandbox.host = hostOn(sandbox, { scope: ["default"] });
  const controllers = [{ ...counting("c"), sources: [labelled("from", { namespace: "other" })] }];

  sandbox.host.set({ name: "o", digestKey: "o", controllers, onChange: nothing, recordEvent: nothing });
  await sandbox.settle();

  expect(sandbox.controllerStates()).toMatchObject([
    { notReady: { is: "stopped", message: "sources[0]: namespace other is not among those that Keelson watches" } },
  ]);
});

const passing = (name, from, to) => making(name, { kind: from }, "$.", { kind: to });
const joining = (soft) => ({
  name: "joining",
  sources: [labelled("from"), { kind: "V" }],
  pipeline: [{ "@join": [true, { soft }] }, { "@project": { metadata: { namespace: "default", name: "a" } } }],
  target: { kind: "V" },
});

test.for([
  ["from itself", [passing("self", "V", "V")]],
  ["from a view that it feeds", [passing("there", "V", "W"), passing("back", "W", "V")]],
  ["from a join that needs it", [joining([])]],
])("a view that is only written %s is an input view, so a restart deletes nothing", async ([_, writers], t) => {
  const input = { kind: "V", metadata: { namespace: "default", name: "a" } };
  const { sandbox, find } = await started(t, { o: [...writers, reader()] }, input, configMap("a", {}, "from"));

  await sandbox.restart();
  await sandbox.settle();

  expect(await find("out")).toBeDefined();
});

test.for([
  ["another writer", [passing("self", "V", "V"), writer]],
  ["a join in which it is soft", [joining(["V"])]],
])("a view that feeds itself but is filled by %s lets its readers sweep", async ([_, writers], t) => {
  const source = configMap("a", { n: "1" }, "from");
  const { sandbox, find } = await started(t, { o: [...writers, reader()] }, source);
  expect(await find("out")).toBeDefined();

  await sandbox.restart(() => sandbox.delete(source));
  await sandbox.settle();

  expect(await find("out")).toBeUndefined();
});

const secrets = { apiGroup: "", kind: "Secret" };
const namingAfter = (source, target) => making("c", source, { metadata: kindRef("$.data.k") }, target);
const throughView = (source) => [namingAfter(source, { kind: "V" }), making("d", { kind: "V" }, "$.", configMaps)];

test.for([
  ["its controller is removed", [namingAfter(secrets, configMaps)], []],
  ["an edit drops the Secret", [namingAfter(secrets, configMaps)], [namingAfter(labelled("from"), configMaps)]],
  ["an edit drops it from the writer of a view", throughView(secrets), throughView(labelled("from"))],
])("a target named after a Secret's value stays unnamed when %s", async ([_, before, after], t) => {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData: { k: "hunter2" } };
  const { sandbox, set } = await started(t, { o: [] }, secret);
  await set("o", before, { deletes: true });
  vi.spyOn(sandbox.cluster, "delete").mockRejectedValue(new ApiError("delete", 500, "try later"));

  await set("o", after, { deletes: true });

  const errors = sandbox.controllerStates().flatMap((state) => state.errors);
  expect(errors).toEqual([
    expect.stringContaining(`has no row, among those labelled ${ownerKey("o", before.at(-1).name)}`),
  ]);
  expect(errors.join()).not.toContain("hunter2");
});

test("a target that loses its row is named, where no Secret feeds the controller", async (t) => {
  const source = configMap("a", { k: "out" }, "from");
  const { sandbox } = await started(t, { o: [namingAfter(labelled("from"), configMaps)] }, source);
  vi.spyOn(sandbox.cluster, "delete").mockRejectedValue(new ApiError("delete", 500, "try later"));

  await sandbox.delete(source);
  await sandbox.settle();

  expect(sandbox.controllerStates()[0].errors).toEqual([
    expect.stringContaining("cannot delete ConfigMap default/out"),
  ]);
});

test("the gauge of rows falls to zero while an Operator is suspended", async (t) => {
  const { sandbox, set } = await started(t, { o: [] }, configMap("a", { n: "1" }, "from"));
  const { registry } = new Metrics();
  sandbox.host = hostOn(sandbox, { controllerMetrics: registerMetrics(registry) });
  const rows = async () => (await registry.getSingleMetric("keelson_pipeline_rows").get()).values[0].value;
  await set("o", [writer]);
  const running = await rows();

  await set("o", [writer], { blockedBy: { is: "stopped", message: "suspended" } });
  const suspended = await rows();
  await set("o", [writer]);

  expect(running).toBeGreaterThan(0);
  expect([suspended, await rows()]).toEqual([0, running]);
});

test("a removed controller waits through the batch in which its replacement's trigger first fires", async (t) => {
  const ticking = (name) => ({
    name,
    sources: [{ kind: "Tick", type: "Periodic", parameters: { period: "1m" } }],
    pipeline: [{ "@project": { metadata: { namespace: "default", name: "out" } } }],
    targets: [configMaps],
  });
  const { sandbox, set, find } = await started(t, { o: [] });
  await set("o", [ticking("old")], { deletes: true });
  await sandbox.advance(60_000);
  const { uid } = (await find("out")).metadata;
  await set("o", [ticking("new")], { deletes: true });
  const [{ instance }, retiring] = sandbox.host.controllers;
  const [endBatch, held] = [instance.endBatch.bind(instance), []];
  vi.spyOn(instance, "endBatch").mockImplementation(() => {
    held.push(sandbox.host.pausedBy(retiring) !== undefined);
    return endBatch();
  });

  await sandbox.advance(60_000);
  expect(held).toEqual([true]);

  sandbox.controllerStates();
  await sandbox.settle();
  expect(sandbox.controllerStates()).toMatchObject([{ name: "new", notReady: undefined }]);
  expect(await find("out")).toMatchObject({ metadata: { uid } });
});

test.for(["data", "stringData"])("a random password in a Secret's %s survives a restart", async (field, t) => {
  const password = { "@string": { "@rnd": [1000, 9999] } };
  const operators = {
    o: [making("c", labelled("from"), { metadata: kindRef("out"), [field]: { password } }, secrets)],
  };
  const { sandbox } = await started(t, operators, configMap("a", {}, "from"));
  const before = sandbox.list({ apiVersion: "v1", kind: "Secret" });

  await sandbox.restart();
  await sandbox.settle();

  expect([before.length, sandbox.list({ apiVersion: "v1", kind: "Secret" })]).toEqual([1, before]);
});
