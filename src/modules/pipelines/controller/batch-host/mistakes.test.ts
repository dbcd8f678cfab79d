/** Ordinary mistakes and changes of mind, with the real controllers over objects in memory. */
import { expect, test } from "vitest";
import { Sandbox } from "../../preview/sandbox.ts";

const configMaps = { apiGroup: "", kind: "ConfigMap" };
const patcher = { ...configMaps, type: "Patcher", retractDelay: "0" };
const object = (kind, name, data, role) => ({
  apiVersion: "v1",
  kind,
  metadata: { name, labels: role && { role } },
  data,
});
const configMap = (...args) => object("ConfigMap", ...args);
const making = (name, role, row, target = configMaps, kind = "ConfigMap") => ({
  name,
  sources: [{ apiGroup: "", kind, labelSelector: { matchLabels: { role } } }],
  pipeline: { "@project": { ...row, metadata: { namespace: "default", name: "out", ...row.metadata } } },
  target,
});

async function started(t, ...objects) {
  const sandbox = await Sandbox.start([{ name: "o", spec: { controllers: [] } }], []);
  t.onTestFinished(() => sandbox.close());
  const settle = async () => {
    for (const _ of [1, 2]) await sandbox.settle().then(() => sandbox.controllerStates());
  };
  const set = (controllers, more) => {
    sandbox.host.set({ name: "o", digestKey: "o", controllers, onChange() {}, recordEvent() {}, ...more });
    return settle();
  };
  for (const one of objects) await sandbox.apply(one);
  return {
    sandbox,
    set,
    apply: (one) => sandbox.apply(one).then(settle),
    remove: (name) => sandbox.delete(configMap(name)).then(settle),
    data: async (name = "out", kind = "ConfigMap") => (await sandbox.find(object(kind, name)))?.data,
    errors: () => sandbox.controllerStates().flatMap((state) => state.errors),
  };
}

test("an Updater whose map was empty leaves the keys that others put in it", async (t) => {
  const { set, apply, data } = await started(t, configMap("a", {}, "from"));
  await set([making("c", "from", { data: { k: "$.data.k" } }, { apiGroup: "", kind: "Secret" })]);
  await apply(object("Secret", "out", { theirs: "MQ==" }));

  await apply(configMap("a", { k: "Mg==" }, "from"));

  expect(await data("out", "Secret")).toEqual({ theirs: "MQ==", k: "Mg==" });
});

test.for([
  ["is empty through a typo", { data: "$.dta" }],
  ["agrees only in another field", { data: { same: "1" } }],
])("a row that at first %s does not come to overwrite another's value", async ([_, row], t) => {
  const theirs = { db: "prod", same: "1" };
  const { set, data, errors } = await started(t, configMap("out", theirs), configMap("a", { db: "test" }, "from"));
  await set([making("c", "from", row)]);

  await set([making("c", "from", { data: "$.data" })]);

  expect([await data(), errors()]).toEqual([theirs, [expect.stringContaining("AlreadyExists")]]);
});

test("retain protects an orphan, though it was set after the object lost its row", async (t) => {
  const { set, data } = await started(t, configMap("a", { k: "1" }, "from"));
  await set([making("c", "from", { data: "$.data" })]);
  const retaining = [making("c", "typo", { data: "$.data" }, { ...configMaps, retain: true })];
  await set(retaining);

  await set(retaining, { deletes: true, isDeleting: true });

  expect(await data()).toEqual({ k: "1" });
});

test("a typo deletes nothing that a second controller made from the first one's objects", async (t) => {
  const { set, remove, data } = await started(t, configMap("a", { k: "1" }, "from"));
  const chain = (role) => [
    making("first", "from", { metadata: { name: "between", labels: { role } }, data: "$.data" }),
    making("second", "made", { data: "$.data" }),
  ];
  await set(chain("made"));

  await set(chain("mdae"));
  expect(await data()).toEqual({ k: "1" });
  await set(chain("made"));
  await remove("a");

  expect(await data()).toBeUndefined();
});

test("an Updater that becomes a Patcher leaves what it wrote", async (t) => {
  const { set, data } = await started(t, configMap("a", { k: "1" }, "from"));
  await set([making("c", "from", { data: "$.data" })]);

  await set([making("c", "from", { metadata: { labels: { seen: "yes" } } }, patcher)]);

  expect(await data()).toEqual({ k: "1" });
});

test("a second Patcher of one field waits for the first, and the start comes back", async (t) => {
  const sources = ["a", "b"].map((name) => configMap(name, { level: name }, name));
  const { set, apply, remove, data, errors } = await started(t, configMap("out", { level: "info" }), sources[0]);
  await set(["a", "b"].map((name) => making(name, name, { data: "$.data" }, patcher)));

  await apply(sources[1]);
  expect([await data(), errors()]).toEqual([
    { level: "a" },
    [expect.stringMatching(/another controller has written data/)],
  ]);
  await remove("a");
  expect([await data(), errors()]).toEqual([{ level: "b" }, []]);
  await remove("b");

  expect(await data()).toEqual({ level: "info" });
});

test("a Secret's values that are joined stay text, though the result could be base64", async (t) => {
  const { set, data } = await started(t, object("Secret", "s", { u: btoa("user"), p: btoa("pass") }, "from"));

  await set([
    making(
      "c",
      "from",
      { data: { both: { "@concat": ["$.data.u", "$.data.p"] } } },
      { apiGroup: "", kind: "Secret" },
      "Secret",
    ),
  ]);

  expect(await data("out", "Secret")).toEqual({ both: btoa("userpass") });
});

test("a pull secret is added beside a ServiceAccount's own", async (t) => {
  const account = (...names) => ({
    ...object("ServiceAccount", "out"),
    imagePullSecrets: names.map((name) => ({ name })),
  });
  const { sandbox, set } = await started(t, account("own"), configMap("a", {}, "from"));

  await set([making("c", "from", { imagePullSecrets: [{ name: "ours" }] }, { ...patcher, kind: "ServiceAccount" })]);

  expect((await sandbox.find(account())).imagePullSecrets).toEqual(account("own", "ours").imagePullSecrets);
});

test("a controller renamed and renamed back, with no rows, does not take the saved values of its interim name", async (t) => {
  const objects = [
    configMap("out", { k: "theirs" }),
    configMap("taken", { k: "theirs" }),
    configMap("a", { n: "1" }, "from"),
  ];
  const { set, apply, data } = await started(t, ...objects);
  // The failing controller keeps the old name from ever retracting.
  const named = (name, role) => [
    making(name, role, { data: "$.data" }, { ...configMaps, takeOver: true }),
    making("failing", role, { metadata: { name: "taken" }, data: "$.data" }),
  ];
  await set(named("first", "from"));
  await set(named("second", "from"));
  await apply(configMap("a", { n: "1", k: "ours" }, "from"));
  await set(named("first", "typo"));

  await set(named("first", "typo"), { deletes: true, isDeleting: true });

  expect(await data()).toEqual({ k: "theirs" });
});
