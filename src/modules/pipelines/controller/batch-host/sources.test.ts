/** Controllers over caches that keep only what is read, with objects in memory. */
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fuzzing } from "../../../../../test/support/common/fuzzing.ts";
import { pick } from "../../../../../test/support/pipelines/pipeline-inputs.ts";
import { KnownKinds } from "../../../../kube/objects/known-kinds.ts";
import { MemoryCluster } from "../../cluster/memory-cluster.ts";
import { Simulation } from "../../preview/simulation.ts";

const kilobytes = (count) => "x".repeat(count * 1000);
const of = (kind, more) => ({ apiGroup: "", kind, ...more });
const named = (name) => ({ namespace: "default", name });
const suffixed = (path, suffix) => named({ "@concat": [path, suffix] });
const object = (kind, name, data, metadata) => ({
  apiVersion: "v1",
  kind,
  metadata: { ...named(name), ...metadata },
  data,
});
const chosen = { "@select": { "@eq": ["$.metadata.labels.chosen", "yes"] } };
const project = (metadata, data) => ({ "@project": { metadata, data } });

function running(settings) {
  const cluster = new MemoryCluster(new KnownKinds([]), (one) => one);
  const simulation = new Simulation([], { startMs: 0, scope: "all", clusterFor: () => cluster, ...settings });
  const { host } = simulation;
  const counts = { lists: 0 };
  const list = cluster.list.bind(cluster);
  cluster.list = (...args) => {
    counts.lists += 1;
    return list(...args);
  };
  return {
    cluster,
    simulation,
    counts,
    set: (name, controllers) => host.set({ name, digestKey: name, controllers, onChange() {}, recordEvent() {} }),
    errors: (name) => host.controllerStates(name).flatMap(({ errors }) => errors),
    settle: () => simulation.advance(3000).then(() => simulation.settle()),
    all: (kind) => cluster.all({ apiVersion: "v1", kind }),
  };
}

const predicate = pick(undefined, "GenerationChanged", "LabelChanged", "AnnotationChanged", { Not: "LabelChanged" });
const labelSelector = pick(undefined, undefined, { matchLabels: { tier: "a" } });
const filtering = fc.oneof(fc.constant({}), fc.record({ predicate, labelSelector }, { noNullPrototype: true }));
const read = pick("$.data.a", "$.data.b", "$.metadata.annotations.note", "$.metadata.labels", "$.data");
const text = (path) => ({ "@hash": path });

/** Each writes objects of its own, so that no result depends on who comes first. */
const controllers = {
  join: (how, path) => ({
    sources: [of("Service"), of("ConfigMap", how)],
    pipeline: [
      { "@join": { "@eq": ["$.Service.metadata.labels.tier", "$.ConfigMap.metadata.name"] } },
      project(suffixed("$.Service.metadata.name", "-join"), { v: text(path.replace("$", "$.ConfigMap")) }),
    ],
    target: of("Pod"),
  }),
  names: (how) => ({
    sources: [of("ConfigMap", how)],
    pipeline: [project(suffixed("$.metadata.name", "-name"), { v: text("$.metadata.labels") })],
    target: of("Pod"),
  }),
  own: (how, path) => ({
    sources: [of("ConfigMap", how)],
    pipeline: [
      chosen,
      project(named("$.metadata.name"), { a: "$.data.a", v: text(path === "$.data" ? "$.data.b" : path) }),
    ],
    target: of("ConfigMap", { type: "Patcher" }),
  }),
  toView: (how, path) => ({
    sources: [of("Secret", how)],
    pipeline: [chosen, project(named("$.metadata.name"), { a: "$.data.a", v: text(path) })],
    target: { kind: "V" },
  }),
  fromView: () => ({
    sources: [{ kind: "V" }],
    pipeline: [project(suffixed("$.metadata.name", "-copy"), { a: "$.data.a", b: { "@concat": ["$.data.a", "!"] } })],
    target: of("Secret"),
  }),
};
const controller = (name) => fc.tuple(filtering, read).map((args) => ({ name, ...controllers[name](...args) }));
const spec = fc.tuple(...Object.keys(controllers).map(controller)).chain((all) => fc.shuffledSubarray(all));
const value = pick("one", "two", kilobytes(20));
const change = fc.record({
  kind: pick("ConfigMap", "ConfigMap", "Secret", "Service"),
  name: pick("a", "b", "c"),
  data: fc.option(fc.record({ a: value, b: value, unread: value }), { nil: undefined }),
  labels: fc.record({ chosen: pick("yes", "no"), tier: pick("a", "b") }),
  annotations: fc.record({ note: value, other: value }, { requiredKeys: [] }),
});
const step = fc.oneof(
  { weight: 3, arbitrary: fc.record({ changes: fc.array(change, { minLength: 1, maxLength: 4 }) }) },
  fc.record({ spec }),
);

async function apply({ cluster }, { kind, name, data, labels, annotations }) {
  const live = await cluster.get({ apiVersion: "v1", kind }, named(name));
  if (data === undefined) return live && cluster.remove(live);
  const stored = Object.entries(data).map(([key, one]) => [key, kind === "Secret" ? btoa(one) : one]);
  const ownershipKeys = (map) =>
    Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => key.includes("keelson")));
  const metadata = {
    labels: { ...ownershipKeys(live?.metadata.labels), ...labels },
    annotations: { ...ownershipKeys(live?.metadata.annotations), ...annotations },
  };
  cluster.put(object(kind, name, { ...live?.data, ...Object.fromEntries(stored) }, metadata));
}

const { numRuns, seed } = fuzzing(25);

test("through any changes and edits, the same is written as with whole objects", {
  timeout: 30_000 + 1000 * numRuns,
}, async () => {
  let refills = 0;
  const contents = (world) =>
    ["ConfigMap", "Secret", "Pod"].map((kind) =>
      Object.fromEntries(world.all(kind).map(({ metadata, data }) => [metadata.name, data])),
    );

  const property = fc.asyncProperty(spec, fc.array(step, { minLength: 8, maxLength: 14 }), async (first, steps) => {
    const [whole, lean] = [running({}), running({ keepsWholeObjects: false, memoryBytes: 2 ** 20 })];
    for (const { changes = [], spec } of [{ spec: first }, ...steps]) {
      for (const world of [whole, lean]) {
        for (const one of changes) await apply(world, one);
        if (spec !== undefined) world.set("o", spec);
        await world.settle();
      }
      expect([contents(lean), lean.errors("o"), lean.cluster.writes]).toEqual([
        contents(whole),
        whole.errors("o"),
        whole.cluster.writes,
      ]);
    }
    refills += lean.counts.lists;
    for (const { simulation } of [whole, lean]) simulation.close();
    expect(lean.simulation.host.budget).toMatchObject({ usedBytes: 0, holders: new Set() });
  });

  await fc.assert(property, { numRuns, seed, endOnFailure: true });
  expect(refills).toBeGreaterThan(numRuns / 2);
});

const copying = (path, suffix, more) => ({
  name: "c",
  sources: [of("ConfigMap", more)],
  pipeline: [project(suffixed("$.metadata.name", suffix), { v: text(path) })],
  target: of("Pod"),
});

async function withConfigMaps(t, count, data) {
  const world = running({ keepsWholeObjects: false, memoryBytes: 2 ** 20 });
  t.onTestFinished(() => world.simulation.close());
  for (let index = 0; index < count; index++) world.cluster.put(object("ConfigMap", `n${index}`, data));
  return world;
}

test("an object that is in no row costs a stub, whatever its size", async (t) => {
  const world = await withConfigMaps(t, 300, { a: kilobytes(300) });

  world.set("o", [{ name: "c", ...controllers.join({}, "$.data") }]);
  await world.settle();

  expect(world.errors("o")).toEqual([]);
  expect(world.simulation.host.budget.usedBytes).toBeLessThan(2 ** 20);
});

describe("an exhausted memory budget deletes no target, and stops only", () => {
  const overBudget = [expect.stringMatching(/sources\[0\]: the configmaps that it reads need more/)];
  const data = { a: kilobytes(30), b: kilobytes(25), c: "small" };
  async function withFirst(t) {
    const world = await withConfigMaps(t, 20, data);
    world.set("first", [copying("$.data.a", "-first")]);
    await world.settle();
    const outcome = async () => {
      await world.settle();
      expect(world.all("Pod").filter(({ metadata }) => metadata.name.endsWith("-first"))).toHaveLength(20);
      return [world.errors("first"), world.errors("second")];
    };
    return { ...world, outcome };
  }

  test("a large starting controller, though a running one is larger", async (t) => {
    const { set, outcome } = await withFirst(t);

    set("second", [copying("$.data.b", "-second")]);

    expect(await outcome()).toEqual([[], overBudget]);
  });

  test("the controller whose field has grown", async (t) => {
    const { set, cluster, outcome } = await withFirst(t);
    set("second", [copying("$.data.c", "-second")]);
    expect(await outcome()).toEqual([[], []]);

    cluster.put(object("ConfigMap", "n0", { ...data, c: kilobytes(900) }));

    expect(await outcome()).toEqual([[], overBudget]);
  });

  test("the largest controller, if the starting one is small", async (t) => {
    const { set, cluster, simulation, outcome } = await withFirst(t);
    const { maxBytes, usedBytes } = simulation.host.budget;
    cluster.put(object("ConfigMap", "n0", { ...data, a: data.a + "x".repeat(maxBytes - usedBytes - 1000) }));
    expect(await outcome()).toEqual([[], []]);

    set("second", [copying("$.data.c", "-second")]);

    expect(await outcome()).toEqual([overBudget, []]);
  });
});

test("a source that is over the budget runs again when its objects have shrunk", async (t) => {
  const world = await withConfigMaps(t, 4, { a: kilobytes(300) });
  world.set("o", [copying("$.data", "")]);
  await world.settle();
  expect(world.errors("o")).toHaveLength(1);

  world.cluster.remove(world.all("ConfigMap")[0]);
  await world.simulation.advance(30_000);

  expect([world.errors("o"), world.all("Pod").length]).toEqual([[], 3]);
});

test("while an object cannot be read again, nothing is written from its stub", async (t) => {
  const world = await withConfigMaps(t, 9, { a: kilobytes(20) });
  world.cluster.put(object("Service", "s", {}, { labels: { tier: "n0" } }));
  world.set("o", [{ name: "c", ...controllers.join({}, "$.data") }]);
  await world.settle();
  const [{ list }, written] = [world.cluster, world.all("Pod")];
  world.cluster.list = () => Promise.reject(new Error("no answer"));

  world.cluster.put(object("Service", "s", {}, { labels: { tier: "n8" } }));
  await world.settle();
  expect(world.errors("o")).toEqual(["sources[1]: cannot list configmaps just now"]);
  world.cluster.list = list;
  await world.simulation.advance(30_000);

  expect([world.errors("o"), world.all("Pod"), written.length]).toEqual([[], written, 1]);
});

test.for([
  ["absent", undefined, undefined],
  ["equal", "7", "7"],
  ["lower", "10", "9"],
])("every predicate lets a change through whose version is %s", async ([_, before, after], t) => {
  const world = await withConfigMaps(t, 0);
  const store = (resourceVersion, a) => world.cluster.store(object("ConfigMap", "n", { a }, { resourceVersion }));
  const predicates = ["GenerationChanged", "ResourceVersionChanged", "LabelChanged", "AnnotationChanged"];
  store(before, "old");
  for (const predicate of predicates) {
    const pipeline = [project(named(predicate), "$.data")];
    world.set(predicate.toLowerCase(), [{ ...copying("$.data", "", { predicate }), pipeline }]);
  }
  await world.settle();

  store(after, "new");
  await world.settle();

  expect(world.all("Pod").map(({ data }) => data.a)).toEqual(predicates.map(() => "new"));
});

describe("in a large source, as in a small one", () => {
  const padded = (t) => withConfigMaps(t, 3, { a: kilobytes(20) });
  const dataOf = (world, kind, name) => world.all(kind).find(({ metadata }) => metadata.name === name)?.data;

  test("a Patcher of its own source gives back a value that its pipeline never reads", async (t) => {
    const world = await padded(t);
    const labelled = (value, data) => object("ConfigMap", "x", data, { labels: { chosen: value } });
    world.cluster.put(labelled("yes", { a: "1", v: "theirs" }));
    world.set("o", [{ name: "c", ...controllers.own({}, "$.data.a") }]);
    await world.settle();
    const live = await world.cluster.get({ apiVersion: "v1", kind: "ConfigMap" }, named("x"));
    expect(live.data.v).not.toBe("theirs");

    await world.cluster.patch(live, live, { metadata: { labels: { chosen: "no" } } });
    await world.settle();

    expect(dataOf(world, "ConfigMap", "x")).toEqual({ a: "1", v: "theirs" });
  });

  test("a new row is made from the version that a predicate last let through", async (t) => {
    const world = await padded(t);
    const [join] = controllers.join({}, "$.data").pipeline;
    const pipeline = [join, project(named("out"), "$.ConfigMap.data")];
    world.set("o", [{ name: "c", ...controllers.join({ predicate: "LabelChanged" }, "$.data"), pipeline }]);
    await world.settle();
    world.cluster.put(object("ConfigMap", "n2", { a: "filtered" }));
    await world.settle();

    world.cluster.put(object("Service", "s", {}, { labels: { tier: "n2" } }));
    await world.settle();

    expect(dataOf(world, "Pod", "out").a).toHaveLength(20_000);
  });

  test("text that a source Secret holds under an unread key is written as the same bytes", async (t) => {
    const world = await withConfigMaps(t, 0);
    const metadata = { labels: { chosen: "yes" }, annotations: { copy: "hunter22" } };
    world.cluster.put(object("Secret", "s", { unread: btoa("hunter22") }, metadata));
    const pipeline = [chosen, project(named("out"), { copy: "$.metadata.annotations.copy" })];

    world.set("o", [
      { name: "c", sources: [of("Secret")], pipeline, target: { kind: "V" } },
      {
        name: "d",
        sources: [{ kind: "V" }],
        pipeline: [],
        target: of("Secret"),
      },
    ]);
    await world.settle();

    expect(dataOf(world, "Secret", "out")).toEqual({ copy: btoa("hunter22") });
  });
});
