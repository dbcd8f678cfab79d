import { expect, test, vi } from "vitest";
import { createOperator } from "./pipelines.ts";

const controller = (name, from, to, row) => ({
  name,
  sources: [{ kind: from }],
  pipeline: { "@project": { metadata: "$.metadata", ...row } },
  target: { kind: to },
});
const doubling = { controllers: [controller("double", "In", "Out", { n: { "@double": "$.n" } })] };
const operators = { "@double": (n) => (typeof n === "number" ? n * 2 : n.no.such) };
const named = (name, n) => ({ metadata: { name }, n });

async function started(t, before = () => undefined) {
  const operator = createOperator(doubling, { operators, kubeconfig: "/nonexistent" });
  t.onTestFinished(() => operator.stop());
  const errors = [];
  operator.onError(({ message }) => errors.push(message));
  before(operator);
  await operator.start();
  return { operator, errors, input: operator.view("In"), output: operator.view("Out") };
}

test("views alone need no cluster, and a subscriber hears what is there and then each change", async (t) => {
  const { operator, input, output } = await started(t, (early) => early.view("In").put(named("a", 1)));
  expect(output.get({ name: "a" })).toEqual({
    apiVersion: "operator.view.dcontroller.io/v1alpha1",
    kind: "Out",
    ...named("a", 2),
  });
  const heard = [];
  output.subscribe(({ type, object, previous }) => heard.push([type, object.n, previous?.n]));

  input.put(named("a", 2));
  await vi.waitUntil(() => heard.length === 2);
  input.delete({ name: "a" });
  await vi.waitUntil(() => heard.length === 3);

  expect(heard).toEqual([
    ["added", 2, undefined],
    ["updated", 4, 2],
    ["deleted", 4, undefined],
  ]);
  expect(operator.status()).toEqual([
    { name: "double", reason: "Ready", message: "Controller is up and running", lastErrors: [] },
  ]);
});

test("a failing row and a failing subscriber are each reported once, and stop nothing", async (t) => {
  const { operator, errors, input, output } = await started(t);
  output.subscribe(() => {
    throw new Error("oops");
  });

  input.put(named("bad", "text"));
  await vi.waitUntil(() => errors.length === 1);
  input.put(named("good", 1));
  await vi.waitUntil(() => errors.length === 2);

  expect(errors).toEqual([expect.stringMatching(/@double.*bad/), "a subscriber of Out failed: oops"]);
  expect([output.list().length, operator.status()[0].reason]).toEqual([1, "ReconciliationFailed"]);
});

test("neither side can change the other's objects", async (t) => {
  const { input, output } = await started(t);
  const mine = named("a", 1);
  input.put(mine);
  mine.n = 5;

  const theirs = await vi.waitUntil(() => output.get({ name: "a" }));
  expect(theirs.n).toBe(2);
  expect(() => Object.assign(theirs, { n: 0 })).toThrow(TypeError);
  expect(() => input.put({ metadata: {} })).toThrow("metadata.name");
});

test("controllers can be added while it runs, and ones that do not compile are refused", async (t) => {
  const { operator, input } = await started(t);
  input.put(named("a", 1));

  await expect(
    operator.add({ controllers: [controller("bad", "Out", "Last", { n: { "@nope": 1 } })] }),
  ).rejects.toThrow("@nope");
  await operator.add({ controllers: [controller("again", "Out", "Last", { n: { "@double": "$.n" } })] });

  expect(operator.view("Last").get({ name: "a" }).n).toBe(4);
  expect(operator.status().map(({ name }) => name)).toEqual(["double", "again"]);
});

test.for([
  [doubling, {}, "@double"],
  [doubling, { operators: { ...operators, "@concat": String } }, "@concat"],
  [
    { controllers: [{ ...doubling.controllers[0], sources: [{ apiGroup: "", kind: "Pod" }] }] },
    { operators, kubeconfig: "/nonexistent" },
    "/nonexistent",
  ],
])("starting %# fails with its cause", async ([spec, options, message]) => {
  await expect((async () => createOperator(spec, options).start())()).rejects.toThrow(message);
});
