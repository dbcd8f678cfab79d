import { expect, test } from "vitest";
import { crdWith, integer, kept, ruled, text, version } from "../api/crd.test-support.ts";
import { diffCrd } from "../diff/diff.ts";
import { checkObjects } from "./objects.ts";

const field = (schema) => crdWith([version("v1", { a: schema })]);
const widget = (a) => ({ metadata: { name: "w" }, spec: { a } });

/** With no client, so any request but the list would throw. */
async function checked(old, next, a, options) {
  const listed = [];
  const list = async function* (name) {
    listed.push(name);
    yield { first: true, items: [widget(a)] };
  };
  const [live, to] = [field(old), field(next)];
  const report = await checkObjects(undefined, live, to, diffCrd(live, to), { progress() {}, ...options }, list);
  return { listed, findings: report.findings.map(({ severity, rule }) => `${severity} ${rule}`) };
}

test("a cosmetic change lists nothing", async () => {
  expect(await checked(text, { ...text, description: "a" }, "x")).toEqual({ listed: [], findings: ["info cosmetic"] });
});

test("a search for losses lists nothing if the change cannot prune, and leaves other findings as diff gave them", async () => {
  expect(await checked(integer, ruled(integer, "self > 1"), 1, { lossesOnly: true })).toEqual({
    listed: [],
    findings: ["error cel-changed"],
  });
});

test.for([[null], [{ c: 1 }]])("a kept field that gets a scalar type loses %j", async ([b]) => {
  const next = { ...kept, properties: { b: text } };
  expect(await checked(kept, next, { b }, { lossesOnly: true })).toEqual({
    listed: ["v1"],
    findings: ["loss preserve-narrowed"],
  });
});
